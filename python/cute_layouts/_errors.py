"""The exception of the layout API."""

from collections.abc import Iterable

from cute_layouts import _native


class LayoutError(ValueError):
    """A refusal. Its message names the operation and the numbers at fault, and a line `help: ...` gives a fix.

    `explain(error)` works a refused operation out as far as the step that fails.

    >>> try:
    ...     composition(make_layout((4, 6), stride=(6, 1)), make_layout(4, stride=3))
    ... except LayoutError as error:
    ...     print(explain(error).steps[-1].call)
    composition((4,6):(6,1), 4:3)
    """

    __module__ = "cute_layouts"
    # The refused call, in the notation.
    _expression: str | None = None


def no_kernels(what: str) -> LayoutError:
    """The refusal of something that moves or computes a tensor's data."""
    return LayoutError(
        f"{what} is not run, since this package computes layouts and not a tensor's data\n"
        "help: keep the lines that make layouts and partitions, and run the rest in CuTe's DSL"
    )


def check_parts(tree: object) -> None:
    """Refuses tuples that nest deeper, or have more parts, than an operand may."""
    if isinstance(tree, tuple):
        _native.check_parts(tree)


def check_keywords(given: Iterable[str], known: str) -> None:
    """Refuses a keyword that is not among the words of `known`. Ignoring a misspelt one would change the answer."""
    for keyword in given:
        if keyword not in known.split():
            raise TypeError(f"unexpected keyword argument {keyword!r}")
