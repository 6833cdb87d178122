"""Values in the notation of `layout-core`, and the `layout` command, which reads that."""

import contextlib
import re
from collections.abc import Iterator

from cute_layouts import _native
from cute_layouts._errors import LayoutError, check_parts

# The command names its options in its messages. In Python they are keywords.
OPTION = re.compile(
    r"--(tensor|operand|thread|element|offset|block|bytes|instruction|memory|rows|columns|tile|multicast)\b"
)


class Drawn:
    """A value that the notation can write, and that draws itself in a notebook."""

    # The call that gave this value, if its picture or its explanation tells more than the value's own.
    _expression: str | None = None
    # Whether this is the layout of one thread's part of a tensor, or of a tensor that is made from such a part.
    _is_of_one_thread = False

    def _notation(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str | None:
        try:
            return command("show", [expression(self)], format="svg")
        except LayoutError:
            # The notebook then prints the value.
            return None


def notation(value: object) -> str:
    """The value in the notation. A string is taken to be in it already."""
    if isinstance(value, Drawn):
        return value._notation()
    if isinstance(value, tuple):
        check_parts(value)
        return f"({','.join(map(notation, value))})"
    return "_" if value is None else str(int(value) if isinstance(value, int) else value)


def expression(value: object) -> str:
    """The call that gave the value, if that was kept, or else the value."""
    kept = value._expression if isinstance(value, Drawn | LayoutError) else None
    return kept or notation(value)


def call_text(name: str, *operands: object) -> str | None:
    """A call in the notation, unless that cannot write an operand."""
    try:
        return f"{name}({', '.join(map(notation, operands))})"
    except LayoutError:
        return None


@contextlib.contextmanager
def noting_refusal(name: str, *operands: object) -> Iterator[None]:
    """Lets `explain` work out a call that is refused within this block."""
    try:
        yield
    except LayoutError as error:
        error._expression = call_text(name, *operands)
        raise


def try_command(subcommand: str, expressions: list[str], **options: object) -> tuple[str, str | None]:
    """What the command prints, and its message if it refuses. An option that is `None` is left out."""
    # A lone `-` would stand for standard input.
    if "-" in [*expressions, *options.values()]:
        raise LayoutError("`-` is not an expression\nhelp: give a layout, a tensor, an atom or a tiling")
    given = {name: value for name, value in options.items() if value is not None}
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
    output, refusal = _native.command([subcommand, *flags, "--", *expressions])

    def with_keywords(text: str) -> str:
        # Only for `owner` is an element a place, and not a type.
        return OPTION.sub(r"\1=", text if subcommand == "owner" else text.replace("--element", "dtype="))

    if refusal is not None:
        # A mistake in the arguments ends with the command's usage.
        refusal = with_keywords(refusal.removeprefix("error: ").partition("\n\n")[0].strip())
        refusal = re.sub(r"= (?=['\d<])", "=", refusal)
    return with_keywords(output), refusal


def command(subcommand: str, expressions: list[str], **options: object) -> str:
    output, refusal = try_command(subcommand, expressions, **options)
    if refusal is not None:
        raise LayoutError(refusal)
    return output
