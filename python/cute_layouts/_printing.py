"""`printf` and `print_tensor`."""

import contextvars
import re
import sys
from collections.abc import Callable

from cute_layouts._atom import as_tiles
from cute_layouts._errors import LayoutError
from cute_layouts._layout import Layout, Tree, pretty_str
from cute_layouts._modes import idx2crd, product_each, size
from cute_layouts._partitions import require_tensor
from cute_layouts._pointer import Pointer
from cute_layouts._tensor import Tensor
from cute_layouts._tuples import flatten_to_tuple, wrap

# Takes what a traced function prints when it runs, which follows what Python prints while it is traced.
RUN_TIME_OUTPUT: contextvars.ContextVar[Callable[[str], object] | None] = contextvars.ContextVar("output", default=None)

FIELD = re.compile(r"\{(?::(?P<python>[^{}]*))?\}|%(?P<flags>[-+ #0-9.]*)[hlz]*(?P<conversion>[diuxXofFeEgGcs%])")
# How many elements `printf` shows of a tensor, and the most that `print_tensor` shows.
FEW_ELEMENTS = 31
MAX_ELEMENTS = 1 << 16
INDENT = " " * len("tensor(")


def write(text: str) -> None:
    (RUN_TIME_OUTPUT.get() or sys.stdout.write)(text)


def tiler_text(tiler: Tree) -> str:
    return f"[{';'.join(map(tiler_text, tiler))}]" if isinstance(tiler, tuple) else pretty_str(tiler)


def text_of(value: object) -> str:
    match value:
        case int():
            return str(int(value))
        case float():
            return f"{value:f}"
        case Pointer():
            place = f"0x{value.toint():016x}: {value._type_name}, {value.memspace}, align<{value.alignment}>"
            return f"raw_ptr({place}{f', {value._swizzle}' if value._swizzle.num_bits else ''})"
        case Tensor():
            shown = [text_of(value[index]) for index in range(min(size(value), FEW_ELEMENTS))]
            shown += ["[...]"] * (size(value) > FEW_ELEMENTS)
            return f"{text_of(value.iterator)} o {value.layout} = \n  ( {', '.join(shown)} )"
        case tuple() if any(isinstance(leaf, Layout) for leaf in flatten_to_tuple(value)):
            return tiler_text(as_tiles(value))
    return pretty_str(value)


def printf(*args: object, end: str = "\n") -> None:
    """Prints values, or a format whose fields are `{}` or C's.

    >>> printf("{} has %d elements", make_layout((2, 3)), 6)
    (2,3):(1,2) has 6 elements
    """
    if not args or not isinstance(args[0], str):
        return write(", ".join(map(text_of, args)) + end)
    template, values = args[0], list(args[1:])
    wanted = sum(field["conversion"] != "%" for field in FIELD.finditer(template))
    if wanted != len(values):
        raise LayoutError(f"{template!r} has {wanted} fields for {len(values)} values\nhelp: write a {{}} for each")

    def filled(field: re.Match[str]) -> str:
        if field["conversion"] == "%":
            return "%"
        value = values.pop(0)
        if field["conversion"]:
            return f"%{field['flags']}{field['conversion']}" % (value,)
        return format(value, field["python"]) if field["python"] else text_of(value)

    return write(FIELD.sub(filled, template) + end)


def print_tensor(tensor: Tensor, *, verbose: bool = False) -> None:
    """Prints a tensor's elements in rows and columns, or with `verbose` one on each line with its coordinate.

    >>> print_tensor(make_tensor(3, make_layout((2, 2))))
    tensor(3 o (2,2):(1,2), data=
           [[ 3,  5, ],
            [ 4,  6, ]])
    """
    count = size(require_tensor(tensor))
    if not 0 < count <= MAX_ELEMENTS:
        raise LayoutError(f"cannot print {count} elements\nhelp: print a slice of 1 to {MAX_ELEMENTS}")
    texts = [text_of(tensor[index]) for index in range(count)]
    cells = [text if text.startswith("-") else f" {text}" for text in texts]
    heading = f"tensor({text_of(tensor.iterator)} o {tensor.layout}, data="
    if verbose:
        lines = [f"\t{pretty_str(idx2crd(index, tensor.shape))}={cell}\n" for index, cell in enumerate(cells)]
        return write(f"{heading} (\n{''.join(lines)})\n")

    extents = wrap(product_each(tensor.shape))
    rows, per_matrix = extents[0], size(extents[:2])
    # Each level of brackets indents the lines within it by one more.
    levels = min(len(extents), 3) - 1

    def matrix(first: int) -> str:
        lines = ["".join(f"{cell}, " for cell in cells[first + row : first + per_matrix : rows]) for row in range(rows)]
        return f",\n{INDENT}{' ' * levels}".join(f"[{line}]" for line in lines)

    body = f"],\n\n{INDENT} [".join(map(matrix, range(0, count, per_matrix)))
    return write(f"{heading}\n{INDENT}{'[' * levels}{body}{']' * levels})\n")
