"""`show`, `explain`, `owner` and `banks`: the answers of the `layout` command, as objects."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, overload

from cute_layouts import _native
from cute_layouts._answers import (
    Access,
    BankReport,
    ElementOwners,
    Explanation,
    GlobalCounts,
    Holder,
    Picture,
    SharedCounts,
    Step,
    ThreadValues,
    TmaVerdict,
    WgmmaVerdict,
)
from cute_layouts._atom import Atom
from cute_layouts._copy import CopyAtom, ThrCopy
from cute_layouts._elements import Numeric, stored_width
from cute_layouts._errors import LayoutError
from cute_layouts._layout import AnyLayout, Shape, Swizzle, Tree, wrapped
from cute_layouts._mma import MmaAtom, ThrMma
from cute_layouts._modes import rank
from cute_layouts._notation import Drawn, command, expression, notation, try_command
from cute_layouts._pointer import AddressSpace, Pointer
from cute_layouts._tensor import Tensor

# A string is read as the command reads it: as the notation, or as pasted C++ or Python.
Subject: TypeAlias = AnyLayout | Swizzle | Tensor | Atom | str
Tile: TypeAlias = AnyLayout | Tensor | Shape | str
OperandName: TypeAlias = Literal["A", "B", "C", "S", "D"]
MEMORIES = {AddressSpace.smem: "shared", AddressSpace.gmem: "global"}


def as_tuples(data: Any) -> Tree:
    return tuple(map(as_tuples, data)) if isinstance(data, list) else data


def optional(value: object) -> str | None:
    return None if value is None else notation(value)


def window(indices: range | None) -> str | None:
    if indices is not None and indices.step != 1:
        raise LayoutError(f"{indices} skips rows or columns\nhelp: give a range with the step 1")
    return None if indices is None else f"{indices.start}..{indices.stop}"


def own_thread(subject: Subject, thread: int | None) -> int | None:
    return subject.thr_idx if thread is None and isinstance(subject, ThrMma | ThrCopy) else thread


def show(
    subject: Subject,
    *,
    tensor: Tile | None = None,
    operand: OperandName | None = None,
    thread: int | None = None,
    tile: Shape | None = None,
    rows: range | None = None,
    columns: range | None = None,
) -> Picture:
    """Draws offsets and tiles, or threads and values. The keywords are the options of `layout show`.

    >>> show(make_layout((2, 3)))
    (2,3):(1,2)
    Each element shows its offset.
    <BLANKLINE>
    2 x 3
        0 1 2
      +------
    0 | 0 2 4
    1 | 1 3 5
    """
    options = {"tensor": optional(tensor), "operand": operand, "thread": own_thread(subject, thread)}
    options |= {"tile": optional(tile), "rows": window(rows), "columns": window(columns)}
    text, svg = (command("show", [expression(subject)], format=format, **options) for format in ["text", "svg"])
    return Picture(text.rstrip(), svg)


def is_shared_matrix(subject: object) -> bool:
    """Whether this is a matrix in shared memory, whose elements have a width that the command takes."""
    if not isinstance(subject, Tensor) or not isinstance(subject.iterator, Pointer):
        return False
    is_whole = stored_width(subject.element_type).bit_count() == 1
    return is_whole and subject.memspace == AddressSpace.smem and rank(subject) == 2


def explain(
    subject: Subject | LayoutError, *, dtype: type[Numeric] | None = None, multicast: int | None = None
) -> Explanation:
    """Works out the operation that gave a value or a refusal, or every operation in a text.

    With `dtype` or `multicast`, or for a matrix in shared memory, it also says whether TMA and `wgmma` can use that.

    >>> explain(zipped_divide(make_layout((8, 24)), (4, 8))).steps[0].call
    'zipped_divide((8,24):(1,8), (4,8))'
    """
    if isinstance(subject, LayoutError) and subject._expression is None:
        return Explanation(f"error: {subject}", (), str(subject))
    if multicast is not None or is_shared_matrix(subject):
        dtype = dtype or dtype_of(subject, None)
    options = {"element": dtype and stored_width(dtype), "multicast": multicast}
    output, refusal = try_command("explain", [expression(subject)], **options)
    if refusal is not None and not output:
        raise LayoutError(refusal)
    # A step starts with the only line of it that is not indented.
    parts = [part.rstrip().splitlines() for part in re.split(r"^(?=\S)", output, flags=re.MULTILINE) if part]
    steps = tuple(Step(re.sub(r"^\d+\. ", "", call), tuple(working)) for call, *working in parts)
    if refusal is not None:
        return Explanation(f"{output}error: {refusal}", steps, refusal)
    if dtype is None and multicast is None:
        return Explanation(output.rstrip(), steps, None)
    data = json.loads(command("explain", [expression(subject)], json=True, **options))
    remedy = data["remedy"] and wrapped(_native.parse(data["remedy"]))
    # The verdicts come after the last step.
    return Explanation(
        output.rstrip(), steps[:-1], None, tma_verdict(data["tma"]), wgmma_verdict(data["wgmma"]), remedy
    )


def tma_verdict(data: dict[str, Any]) -> TmaVerdict:
    return TmaVerdict(None, data["inner_mode"], as_tuples(data["box"])) if data["legal"] else TmaVerdict(data["reason"])


def wgmma_verdict(data: dict[str, Any]) -> WgmmaVerdict:
    if not data["legal"]:
        return WgmmaVerdict(data["reason"])
    offsets = data["leading_byte_offset"], data["stride_byte_offset"]
    return WgmmaVerdict(None, data["major"], int(data["descriptor"], 16), *offsets)


@overload
def owner(
    subject: Subject, *, element: int | Sequence[int], tensor: Tile | None = None, operand: OperandName | None = None
) -> ElementOwners: ...
@overload
def owner(
    subject: Subject, *, offset: int, tensor: Tile | None = None, operand: OperandName | None = None
) -> ElementOwners: ...
@overload
def owner(
    subject: Subject, *, thread: int | None = None, tensor: Tile | None = None, operand: OperandName | None = None
) -> ThreadValues: ...
def owner(
    subject: Subject,
    *,
    element: int | Sequence[int] | None = None,
    offset: int | None = None,
    thread: int | None = None,
    tensor: Tile | None = None,
    operand: OperandName | None = None,
) -> ElementOwners | ThreadValues:
    """Says who holds an element or an offset, or what a thread holds. By default that is a partition's own thread.

    >>> atom = make_mma_atom(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> owner(atom, operand="C", element=(9, 3)).holders
    (Holder(thread=5, value=3),)
    """
    if element is None and offset is None:
        thread = own_thread(subject, thread)
    options = {"element": optional(as_tuples(element)), "offset": offset, "thread": thread}
    options |= {"tensor": optional(tensor), "operand": operand, "all": True}
    answers = json.loads(command("owner", [expression(subject)], json=True, **options))
    if not isinstance(answers, list):
        raise LayoutError("no question is asked\nhelp: give element=, offset= or thread=, or use `show`")
    if len(answers) > 1:
        letters = ", ".join(answer["operand"] for answer in answers)
        raise LayoutError(f"each operand has its own answer\nhelp: choose one of {letters} with operand=")
    [answer], text = answers, command("owner", [expression(subject)], **options).rstrip()
    if "holders" in answer:
        holders = tuple(Holder(*holder) for holder in answer["holders"])
        return ElementOwners(text, as_tuples(answer["coordinate"]), as_tuples(answer["element"]), holders)
    coordinates, elements = (as_tuples([value[key] for value in answer["values"]]) for key in ["coordinate", "element"])
    return ThreadValues(text, answer["thread"], as_tuples(answer["shared_with"]), coordinates, elements)


def dtype_of(value: object, operand: OperandName | None) -> type[Numeric] | None:
    """The type of elements that a tensor or an atom has."""
    if isinstance(value, Tensor) and isinstance(value.iterator, Pointer):
        return value.element_type
    if isinstance(value, MmaAtom) and operand in ("A", "B", "C"):
        dtype: type[Numeric] = value.op._operands()[operand].dtype
        return dtype
    return value.value_type if isinstance(value, CopyAtom) else None


def listed(values: int | str | Sequence[int | str] | None) -> str | None:
    return None if values is None else ",".join(map(str, [values] if isinstance(values, int | str) else values))


def check_access(access: Subject) -> None:
    """Refuses what the command would misread, by taking a first mode of values for one of threads."""
    if isinstance(access, Tensor):
        has_threads = expression(access).startswith(("partition_", "local_partition("))
    else:
        has_threads = not (isinstance(access, Drawn) and access._is_of_one_thread)
    if not has_threads:
        raise LayoutError(
            f"{access} does not say which thread has each element\n"
            "help: slice the tensor before you partition it, or give a layout from (thread, value) and tensor="
        )


def banks(
    access: Subject,
    /,
    *others: Subject,
    tensor: Tile | None = None,
    operand: OperandName | None = None,
    dtype: type[Numeric] | None = None,
    bytes: int | Sequence[int] | None = None,
    instruction: str | Sequence[str] | None = None,
    memory: Literal["shared", "global"] | None = None,
) -> BankReport:
    """Counts the bank conflicts and sectors of accesses to one tile, and finds a swizzle and a padding that suit all.

    An access is a partition, a tiling with a `tensor`, or a layout from (thread, value). The keywords are the options
    of `layout banks`, where `dtype` is `--element`.

    >>> report = banks(make_layout((32, 32), stride=(32, 1)), dtype=Float32, bytes=4)
    >>> report.accesses[0].in_shared.ways, report.padded
    (32, (32,32):(33,1))
    """
    accesses = [access, *others]
    for each in accesses:
        check_access(each)
    dtypes = {dtype} if dtype else {dtype_of(tensor, operand)} - {None} or {dtype_of(it, operand) for it in accesses}
    widths = {stored_width(it) for it in dtypes if it}
    if len(widths) > 1:
        raise LayoutError("the accesses are to elements of different widths\nhelp: give one type with dtype=")
    pointers = [
        it.iterator for it in [tensor, *accesses] if isinstance(it, Tensor) and isinstance(it.iterator, Pointer)
    ]
    options = {
        "tensor": optional(tensor),
        "operand": operand,
        "element": widths.pop() if widths else None,
        "bytes": listed(bytes),
        "instruction": listed(instruction),
        "memory": memory or (MEMORIES.get(pointers[0].memspace) if pointers else None),
    }
    expressions = list(map(expression, accesses))
    data = json.loads(command("banks", expressions, json=True, **options))
    swizzled, padded = (it and wrapped(_native.parse(it["layout"])) for it in [data["swizzle"], data["padding"]])
    text = command("banks", expressions, **options).rstrip()
    tile = wrapped(_native.parse(data["tile"]))
    return BankReport(text, tile, tuple(map(access_of, data["accesses"])), swizzled, padded)


def access_of(data: dict[str, Any]) -> Access:
    shared, in_global = data["shared"], data["global"]
    return Access(
        instruction=data["instruction"],
        element_bits=data["element_bits"],
        bytes=data["bytes"],
        threads=data["threads"],
        values=data["values"],
        assumptions=tuple(data["assumptions"]),
        in_shared=shared and SharedCounts(**shared),
        in_global=in_global and GlobalCounts(**in_global),
    )
