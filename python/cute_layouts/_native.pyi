from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, final, overload, type_check_only

__all__ = [
    "Buffer",
    "Outline",
    "Packed",
    "Quantised",
    "Value",
    "__version__",
    "apply",
    "attention",
    "check_parts",
    "command",
    "copy_atom",
    "know_numpy",
    "matmul",
    "mma_atom",
    "multicast_mask",
    "parse",
    "shared_atom",
    "tma_atom",
]
__version__: str

@type_check_only
class _Array(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...

_Kind = TypeVar("_Kind", bound=_Array)
_Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu"]
_Scheme: TypeAlias = Literal["int8", "int4", "q8_0", "q4_0"]

@final
class Packed:
    def __new__(cls, b: _Array) -> Packed: ...
    @property
    def shape(self) -> tuple[int, int]: ...

@final
class Quantised:
    def __new__(
        cls, b: _Array, scheme: _Scheme = "int8", *, group_size: int | None = None, a_bits: Literal[8, 16] = 8
    ) -> Quantised: ...
    @staticmethod
    def from_integers(
        integers: _Array,
        scales: _Array,
        scheme: _Scheme = "int8",
        *,
        group_size: int | None = None,
        a_bits: Literal[8, 16] = 8,
    ) -> Quantised: ...
    @staticmethod
    def from_gguf(
        data: _Array, shape: Sequence[int], scheme: Literal["q8_0", "q4_0"], *, a_bits: Literal[8, 16] = 8
    ) -> Quantised: ...
    def dequantise(self, out: _Kind) -> _Kind: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nbytes(self) -> int: ...

@overload
def matmul(
    a: _Kind,
    b: _Array | Packed | Quantised,
    out: None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    bias: _Array | None = None,
    activation: _Activation | None = None,
    residual: _Array | None = None,
    a_scale: _Array | None = None,
    b_scale: _Array | None = None,
    gated: bool = False,
    out_dtype: object = None,
    allow_tf32: bool = False,
) -> _Kind: ...
@overload
def matmul(
    a: _Array,
    b: _Array | Packed | Quantised,
    out: _Kind,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    bias: _Array | None = None,
    activation: _Activation | None = None,
    residual: _Array | None = None,
    a_scale: _Array | None = None,
    b_scale: _Array | None = None,
    gated: bool = False,
    out_dtype: object = None,
    allow_tf32: bool = False,
) -> _Kind: ...
@overload
def attention(
    query: _Kind,
    key: _Array,
    value: _Array,
    attn_mask: _Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    out: None = None,
) -> _Kind: ...
@overload
def attention(
    query: _Array,
    key: _Array,
    value: _Array,
    attn_mask: _Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    out: _Kind,
) -> _Kind: ...

@final
class Buffer:
    def __new__(cls, shape: Sequence[int], dtype: object, device: tuple[int, int]) -> Buffer: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...

@final
class Outline:
    def __new__(cls, capsule: object) -> Outline: ...
    @property
    def address(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def strides(self) -> list[int]: ...
    @property
    def type_code(self) -> int: ...
    @property
    def element_bits(self) -> int: ...
    @property
    def is_on_gpu(self) -> bool: ...

@final
class Value:
    @staticmethod
    def basis(step: int, axes: Sequence[int]) -> Value: ...
    @property
    def kind(self) -> str: ...
    def parts(self) -> tuple[Any, ...]: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def apply(function: str, *operands: object) -> Any: ...
def parse(text: str) -> Any: ...
def mma_atom(instruction: str, shape: Sequence[int], input_bits: int) -> Value: ...
def copy_atom(bits: int) -> Value: ...
def shared_atom(is_k_major: bool, line_bytes: int, element_bits: int) -> Value: ...
def command(arguments: Sequence[str]) -> tuple[str, str | None]: ...
def check_parts(tree: object) -> None: ...
def multicast_mask(cluster: object, coordinate: object) -> int: ...
def tma_atom(
    element_bits: int, whole: object, shared: object, tiler: object, multicast: int
) -> tuple[Value, Value]: ...
def know_numpy(framework: object, numpy: object) -> None: ...
