"""What DLPack allows a producer, beyond what NumPy and PyTorch do."""

import ctypes
from ctypes import c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import innertile
import numpy as np
import pytest
from operands import assert_same, exact, small

READ_ONLY, IS_COPY = 1, 2
A, B = small(3, 5), small(5, 4)

new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned, with its members' members in line."""

    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )


class Producer:
    """A row-major f32 array, with null strides and its start given as an offset."""

    def __init__(self, array, **changes):
        self.array, self.shape = array, np.array(array.shape, np.int64)
        place = {"data": array.ctypes.data - 256, "byte_offset": 256, "device_type": 1}
        form = {"ndim": array.ndim, "shape": self.shape.ctypes.data, "code": 2, "bits": 32}
        self.managed = Managed(**{"major": 1, "lanes": 1} | place | form | changes)

    def __dlpack__(self, *, max_version):
        assert max_version[0] == 1
        return new_capsule(ctypes.addressof(self.managed), b"dltensor_versioned", None)


class OlderProducer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("changes", [{}, {"minor": 99}, {"flags": READ_ONLY}, {"flags": IS_COPY}])
def test_inputs(changes):
    assert_same(innertile.matmul(Producer(A, **changes), B), exact(A, B))


@pytest.mark.parametrize("producer", [Producer, OlderProducer])
def test_out(producer):
    out = np.zeros((3, 4), np.float32)
    innertile.matmul(producer(A), B, out=producer(out))
    assert_same(out, exact(A, B))


@pytest.mark.parametrize("flags", [READ_ONLY, IS_COPY])
def test_out_whose_owner_would_not_get_the_result(flags):
    with pytest.raises(ValueError, match="out is read-only"):
        innertile.matmul(A, B, out=Producer(np.zeros((3, 4), np.float32), flags=flags))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"major": 2}, "a uses DLPack 2"),
        ({"device_type": 2}, "a must be a dense tensor in the CPU's memory"),
        ({"lanes": 4}, "a has a dtype that cannot"),
        ({"code": 12, "bits": 8}, "a has a dtype that cannot"),
        ({"code": 0, "bits": 4}, "a has a dtype that cannot"),
    ],
)
def test_refusals(changes, cause):
    with pytest.raises(TypeError, match=cause):
        innertile.matmul(Producer(A, **changes), B)
