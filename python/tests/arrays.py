"""Arrays for the tests: random ones with odd strides, and a DLPack producer that can say anything."""

import ctypes

import numpy as np


def scrambled(rng, shape, dtype=np.float32):
    """Small integers, whose dimensions lie in memory in any order, with gaps, and perhaps backwards."""
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, 1, -1, 2, -3], len(shape))
    whole_shape = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    whole = np.array(rng.integers(0 if dtype == np.uint8 else -3, 4, whole_shape), dtype)
    return whole[(..., *(slice(None, None, step) for step in steps))].transpose(np.argsort(order))


def broadcastable(rng, shape):
    """A shape that broadcasts to this one."""
    return tuple(1 if rng.random() < 0.3 else extent for extent in shape[rng.integers(len(shape) + 1) :])


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class Versioned(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    ]


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Described:
    """Floats in the memory of a NumPy array, with any fields in their DLPack structure. The strides are null by default."""

    def __init__(self, memory, shape, strides=None, major=1, minor=0, flags=0, **fields):
        def integers(values):
            return None if values is None else (ctypes.c_int64 * len(values))(*values)

        usual = {"data": memory.ctypes.data, "device_type": 1, "ndim": len(shape), "code": 2, "bits": 32, "lanes": 1}
        tensor = Tensor(shape=integers(shape), strides=integers(strides), **usual | fields)
        self.memory = memory
        self.managed = Versioned(major=major, minor=minor, flags=flags, tensor=tensor)

    def __dlpack_device__(self):
        return self.managed.tensor.device_type, self.managed.tensor.device_id

    def __dlpack__(self, *, stream=None, max_version=None):
        self.stream = stream
        return new_capsule(ctypes.addressof(self.managed), b"dltensor_versioned", None)


class Unversioned:
    """An array of a library from before DLPack 1.0, which is its own namespace."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __array_namespace__(self):
        return Unversioned

    @staticmethod
    def from_dlpack(other):
        return Unversioned(np.from_dlpack(Unversioned(other)))
