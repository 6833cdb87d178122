"""Applying an operation of the algebra to a layout, to a composed layout or to a tensor's layout."""

import re
from typing import TypeAlias, TypeVar

from cute_layouts._layout import ComposedLayout, Layout, run
from cute_layouts._notation import call_text, noting_refusal
from cute_layouts._tensor import Tensor

Mapping: TypeAlias = Layout | ComposedLayout | Tensor
# An operation gives the kind of value that it is given.
Same = TypeVar("Same", bound=Mapping)


def changed(function: str, subject: Same, *operands: object) -> Same:
    if not isinstance(subject, Mapping):
        raise TypeError(f"expected a layout or a tensor, not {subject!r}\nhelp: make_layout makes a layout of a shape")
    result: Same = subject._changed(lambda layout: run(function, layout, *operands))
    return result


def derived(function: str, subject: Same, *operands: object) -> Same:
    """`changed`, for an operation that `show` and `explain` work out. The result keeps the call."""
    name = re.sub("(?<=.)(?=[A-Z])", "_", function).lower()
    with noting_refusal(name, subject, *operands):
        result = changed(function, subject, *operands)
    result._expression = call_text(name, subject, *operands)
    return result
