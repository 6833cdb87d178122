"""What DLPack leaves to each library: allocating a result, the current stream, and what a capsule cannot say.

The native module calls these. No library is imported here: an array of one shows that the caller has imported it.
"""

import functools
import sys
from typing import Any

from cute_layouts._native import Buffer, know_numpy

DLPACK_VERSION = (1, 1)
DLPACK_CUDA = 2
DLPACK_LEGACY_DEFAULT_STREAM = 1


class Framework:
    """Any library that follows the DLPack protocol."""

    # Whether an array that is exported without a version, and so without flags, can always be written.
    has_only_writable_legacy_capsules = False

    def export(self, array: Any) -> object:
        """A capsule of the array, ready on the current stream, or on the legacy default one if that is unknown."""
        stream = DLPACK_LEGACY_DEFAULT_STREAM if array.__dlpack_device__()[0] == DLPACK_CUDA else None
        try:
            return array.__dlpack__(stream=stream, max_version=DLPACK_VERSION)
        except TypeError:
            # This is how the protocol tells of a library from before DLPack 1.0.
            return array.__dlpack__(stream=stream)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> object:
        """A writable row-major array on the device of `like`, which `export` takes."""
        return Buffer(shape, dtype, like.__dlpack_device__())

    def export_new(self, result: Any) -> object:
        """`export`, for what `empty` made."""
        return self.export(result)

    def adopt(self, like: Any, result: Any) -> object:
        """What the caller gets for a result that `empty` made."""
        if hasattr(like, "__array_namespace__"):
            library = like.__array_namespace__()
        else:
            library = sys.modules.get(type(like).__module__.partition(".")[0])
        if not hasattr(library, "from_dlpack"):
            raise TypeError(
                f"the library of {type(like).__name__} has no `from_dlpack` to make a result\nhelp: give `out`"
            )
        return library.from_dlpack(result)

    def note_write(self, out: Any) -> None:
        """Tells the library that the caller's array was written."""

    def current_stream(self, ordinal: int) -> int | None:
        """The `cudaStream_t` on which the library works on this GPU, if that is known."""
        return None


class NumPy(Framework):
    # NumPy refuses to export a read-only array without flags.
    has_only_writable_legacy_capsules = True

    def __init__(self, numpy: Any) -> None:
        self.numpy = numpy
        # For a plain `ndarray` the native module then calls NumPy itself, which saves a third of a tiny call.
        know_numpy(self, numpy)

    def export(self, array: Any) -> object:
        try:
            return array.__dlpack__(max_version=DLPACK_VERSION)
        except TypeError:
            return array.__dlpack__()

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> object:
        return self.numpy.empty(shape, dtype)

    def adopt(self, like: Any, result: Any) -> object:
        return result if result.ndim else result[()]


class MaskedNumPy(Framework):
    def export(self, array: Any) -> object:
        raise BufferError("its mask would be ignored\nhelp: give its `filled()`")


class PyTorch(Framework):
    # A tensor is never read-only.
    has_only_writable_legacy_capsules = True

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        # Unlike `Tensor.__dlpack__`, this leaves streams alone, takes a parameter, and needs no current device.
        self.to_dlpack = torch.utils.dlpack.to_dlpack
        self.forward_ad = torch.autograd.forward_ad
        self.dtype_named = functools.cache(lambda name: getattr(torch, name))

    def export(self, array: Any) -> object:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise BufferError("it requires a gradient, and none is computed\nhelp: use `torch.no_grad()` or `detach()`")
        # Only within a `dual_level` can a tensor have a tangent, and asking for the level is quicker.
        if self.forward_ad._current_level >= 0 and self.forward_ad.unpack_dual(array).tangent is not None:
            raise BufferError("it has a tangent, and none is computed\nhelp: give its `detach()`")
        if array.is_conj():
            raise BufferError("its memory holds the conjugates of its elements\nhelp: give its `resolve_conj()`")
        if array.is_neg():
            raise BufferError("its memory holds the negatives of its elements\nhelp: give its `resolve_neg()`")
        # PyTorch adds a view's offset even to a null pointer, and the capsule then seems to have memory.
        offset = array.storage_offset()
        if offset and array.data_ptr() == offset * array.element_size():
            raise BufferError("it has no memory: its storage was freed, or it is being traced")
        return self.to_dlpack(array)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> object:
        wanted = self.dtype_named(dtype)
        if type(like) is not self.torch.Tensor:
            # A subclass can return any plain tensor as a new one, and `export_new` would not check that.
            result = like.new_empty(shape, dtype=wanted)
            self.export(result)
            return result
        # PyTorch parses a tuple and a keyword slowly.
        return like.new_empty(*shape) if shape and like.dtype is wanted else like.new_empty(shape, dtype=wanted)

    def export_new(self, result: Any) -> object:
        # Only a subclass makes a new tensor that `export` would refuse.
        return self.to_dlpack(result) if type(result) is self.torch.Tensor else self.export(result)

    def adopt(self, like: Any, result: Any) -> object:
        return result

    def note_write(self, out: Any) -> None:
        # Autograd then refuses a backward pass that needs the old values.
        self.torch.autograd.graph.increment_version(out)

    def current_stream(self, ordinal: int) -> int | None:
        # PyTorch's own compiled kernels call this. `torch.cuda.current_stream` takes microseconds.
        stream: int = self.torch._C._cuda_getCurrentRawStream(ordinal)
        return stream


ANY_FRAMEWORK = Framework()


@functools.cache
def framework_named(name: str) -> Framework:
    """There is one object for each library, by which a call knows that its arrays share a stream."""
    return {"numpy": NumPy, "torch": PyTorch}[name](sys.modules[name])


@functools.lru_cache
def framework_of(kind: type) -> Framework | None:
    """The framework of a type of array, or `None` for a type that is no array."""

    def derives_from(module: str, name: str) -> bool:
        return issubclass(kind, getattr(sys.modules.get(module), name, ()))

    if derives_from("numpy.ma", "MaskedArray"):
        return MaskedNumPy()
    if derives_from("numpy", "ndarray"):
        return framework_named("numpy")
    if derives_from("torch", "Tensor"):
        return framework_named("torch")
    return ANY_FRAMEWORK if hasattr(kind, "__dlpack__") else None
