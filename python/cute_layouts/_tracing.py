"""The DSL's decorators and its helpers for tracing. Here a traced function simply runs."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import io
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Generic, NoReturn, ParamSpec, TypeAlias, TypeVar, overload

from cute_layouts import arch
from cute_layouts._errors import LayoutError, check_keywords, no_kernels
from cute_layouts._printing import RUN_TIME_OUTPUT
from cute_layouts._tensor import Tensor
from cute_layouts.runtime import HostTensor, from_dlpack

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# The DSL's keywords for a launch and for a loop that change no layout.
LAUNCH_OPTIONS = """async_deps cooperative fallback_cluster max_number_threads min_blocks_per_mp preferred_smem_carveout smem
    smem_merge_branch_allocs stream use_pdl"""
LOOP_OPTIONS = "at_least_once pipelining prefetch_stages unroll unroll_full vectorize"

if TYPE_CHECKING:
    Constexpr: TypeAlias = Annotated[Result, "Constexpr"]
else:

    class Constexpr(Generic[Result]):
        """Marks a parameter that a compiled function is not given again.

        >>> @jit
        ... def column(rows: Constexpr[int]):
        ...     return make_layout(rows)
        >>> compile(column, 8)()
        8:1
        """


@contextlib.contextmanager
def printing_to(write: Callable[[str], object]) -> Iterator[None]:
    token = RUN_TIME_OUTPUT.set(write)
    try:
        yield
    finally:
        RUN_TIME_OUTPUT.reset(token)


def with_tensors(function: Callable[..., Result], args: Sequence[object], kwargs: dict[str, object]) -> Result:
    """Calls the function, with each array among the arguments as a tensor."""

    def converted(argument: object) -> object:
        if hasattr(type(argument), "__dlpack__"):
            argument = from_dlpack(argument)
        return Tensor(argument.iterator, argument.layout) if isinstance(argument, HostTensor) else argument

    return function(*map(converted, args), **{name: converted(value) for name, value in kwargs.items()})


@overload
def jit(function: Callable[Parameters, Result], /) -> Callable[Parameters, Result]: ...
@overload
def jit(**options: object) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]: ...
def jit(function: Callable[..., object] | None = None, /, **options: object) -> Callable[..., object]:
    """Runs a function as plain Python. As in the DSL, arrays become tensors, and `printf` follows every `print`.

    >>> @jit
    ... def tiles():
    ...     printf("{}", 2)
    ...     print(1)
    >>> tiles()
    1
    2
    """
    if function is None:
        return jit

    @functools.wraps(function)
    def traced(*args: object, **kwargs: object) -> object:
        if RUN_TIME_OUTPUT.get() is not None:
            return with_tensors(function, args, kwargs)
        output: list[str] = []
        try:
            with printing_to(output.append):
                return with_tensors(function, args, kwargs)
        finally:
            sys.stdout.write("".join(output))

    return traced


def compile(function: Callable[..., Result], /, *args: object, **kwargs: object) -> Callable[..., Result]:
    """Runs a function for its `print`s. The result runs it for its `printf`s, and takes no `Constexpr` arguments.

    >>> @jit
    ... def report(rows):
    ...     print("traced")
    ...     printf("{}", make_layout(rows))
    >>> compiled = compile(report, 4)
    traced
    >>> compiled(8)
    8:1
    """
    kwargs.pop("options", None)
    signature = inspect.signature(function)
    given = signature.bind(*args, **kwargs).arguments
    constants = {name for name, it in signature.parameters.items() if "Constexpr" in str(it.annotation)}
    others = signature.replace(parameters=[it for name, it in signature.parameters.items() if name not in constants])
    with printing_to(lambda _: None):
        function(*args, **kwargs)

    def compiled(*args: object, **kwargs: object) -> Result:
        bound = signature.bind_partial()
        bound.arguments.update({name: given[name] for name in constants & given.keys()})
        bound.arguments.update(others.bind(*args, **kwargs).arguments)
        with printing_to(RUN_TIME_OUTPUT.get() or sys.stdout.write), contextlib.redirect_stdout(io.StringIO()):
            return function(*bound.args, **bound.kwargs)

    return compiled


def triple(given: int | Sequence[int], missing: int) -> arch.Triple:
    """The numbers along x, y and z, of which the last may be left out."""
    numbers = list(map(operator.index, given if isinstance(given, Sequence) else [given]))
    if not 1 <= len(numbers) <= 3:
        raise LayoutError(f"{given} has {len(numbers)} numbers\nhelp: give those along x, y and z")
    x, y, z, *_ = (*numbers, missing, missing)
    return x, y, z


class KernelCall(Generic[Result]):
    """A kernel with its arguments."""

    def __init__(self, body: Callable[[], Result]) -> None:
        self._body = body

    def launch(self, **configuration: object) -> NoReturn:
        """Refused, since no kernel is compiled."""
        raise LayoutError(
            "a kernel is not launched, since this package computes layouts and not a tensor's data\n"
            "help: write `run_thread` for `launch`, which runs the body for one thread"
        )

    def run_thread(
        self,
        thread_idx: int | Sequence[int] = 0,
        block_idx: int | Sequence[int] = 0,
        *,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        cluster: int | Sequence[int] | None = None,
        **configuration: object,
    ) -> Result:
        """Runs the body for one thread of one block, and returns its result. The keywords are those of a launch."""
        check_keywords(configuration, LAUNCH_OPTIONS)
        dimensions = (triple(extents, 1) for extents in [block, grid, cluster or 1])
        place = arch.Place(triple(thread_idx, 0), triple(block_idx, 0), *dimensions)
        for index, extents in [(place.thread, place.block_dim), (place.block, place.grid_dim)]:
            if not all(0 <= at < extent for at, extent in zip(index, extents, strict=True)):
                raise LayoutError(f"{index} is outside {extents}\nhelp: threads and blocks count from 0")
        token = arch.PLACE.set(place)
        try:
            return self._body()
        finally:
            arch.PLACE.reset(token)


def kernel(function: Callable[Parameters, Result], /) -> Callable[Parameters, KernelCall[Result]]:
    """Marks a kernel, whose body can be run for one thread.

    >>> @kernel
    ... def first_element(matrix):
    ...     return local_partition(matrix, make_layout((8, 4)), arch.thread_idx()[0])[0]
    >>> first_element(make_identity_tensor((16, 16))).run_thread(9, grid=1, block=32)
    (1, 1)
    """

    @functools.wraps(function)
    def with_arguments(*args: Parameters.args, **kwargs: Parameters.kwargs) -> KernelCall[Result]:
        return KernelCall(lambda: with_tensors(function, args, kwargs))

    return with_arguments


def const_expr(value: Result) -> Result:
    """The value itself, since every value is known here.

    >>> make_layout(8 if const_expr(Float16.width == 16) else 4)
    8:1
    """
    return value


def assume(src: int, divby: int | None = None) -> int:
    """The integer itself. It is refused unless `divby` divides it.

    >>> assume(128, divby=16)
    128
    """
    if divby and src % divby:
        raise LayoutError(f"{src} is not divisible by {divby}\nhelp: assume a divisor that it has")
    return src


def is_static(x: object) -> bool:
    """True, since every integer is known here.

    >>> is_static(make_layout(Int32(4)))
    True
    """
    return True


def range(*bounds: int, **unrolling: object) -> builtins.range:
    """Python's `range`. The keywords tell the DSL how to unroll.

    >>> list(range(0, 8, 2, unroll=2))
    [0, 2, 4, 6]
    """
    check_keywords(unrolling, LOOP_OPTIONS)
    return builtins.range(*bounds)


range_constexpr = range


def refusing(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise no_kernels(f"`{name}`")

    refuse.__doc__ = f"""Refused, since it moves or computes a tensor's data.

    >>> {name}(make_identity_tensor(4), make_rmem_tensor(4, Int32))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    cute_layouts.LayoutError: `{name}` is not run, since this package computes layouts and not a tensor's data...
    """
    return refuse


copy = refusing("copy")
autovec_copy = refusing("autovec_copy")
basic_copy = refusing("basic_copy")
gemm = refusing("gemm")
