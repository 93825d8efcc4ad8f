"""The part of innertile.h that these tests call, through ctypes."""

import ctypes
import weakref
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

# NumPy has no bf16, so an array of uint16 stands for it.
TYPES = {np.dtype(np.float32): 1, np.dtype(np.float16): 3, np.dtype(np.uint16): 4}
ACTIVATIONS = {None: 0, "relu": 1, "gelu": 2, "gelu_tanh": 3, "silu": 4}
FIRST_BLOCK_FORMAT = 256


def _fields(kind, names):
    return [(name, kind) for name in names.split()]


class Operand(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        *_fields(c_int64, "row_stride column_stride"),
        ("batch_strides", c_void_p),
    )


class Packing(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *_fields(c_int64, "k n"),
        ("b", Operand),
        *_fields(c_int64, "matrices matrix_stride"),
        *_fields(c_void_p, "scale memory"),
        ("memory_size", c_size_t),
        ("threads", c_int32),
        *_fields(c_void_p, "parallel_for parallel_for_context"),
    )


class Routing(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("ids", c_void_p),
        *_fields(c_int64, "used id_token_stride id_slot_stride"),
        *_fields(c_int64, "a_slots a_slot_stride c_slot_stride epilogue_stride"),
    )


class Problem(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *_fields(c_int64, "m n k"),
        *_fields(Operand, "a b c"),
        ("weights", c_void_p),
        *_fields(c_double, "alpha beta"),
        *_fields(c_void_p, "scale bias"),
        *_fields(c_int32, "activation batch_rank"),
        ("batch_shape", c_void_p),
        ("routing", POINTER(Routing)),
        ("threads", c_int32),
        *_fields(c_void_p, "parallel_for parallel_for_context name activation_cache"),
        ("activation_cache_size", c_size_t),
    )


def _stride(array, axis):
    return array.strides[axis] // array.itemsize


def _operand(array):
    return Operand(array.ctypes.data, TYPES[array.dtype], _stride(array, 0), _stride(array, -1))


def _address(array):
    return None if array is None else array.ctypes.data


class Library:
    """One loaded copy of the library."""

    def __init__(self, path: Path):
        self.c = ctypes.CDLL(str(path))
        self.c.innertile_last_error.restype = c_char_p
        self.c.innertile_target.restype = c_char_p

    def target(self):
        name = self.c.innertile_target()
        return name and name.decode()

    def last_error(self):
        return self.c.innertile_last_error().decode()

    def check(self, status):
        if status != 0:
            raise RuntimeError(self.last_error())


class Weights:
    """Packed from uint8 [N, row bytes] or [experts, N, row bytes]."""

    def __init__(self, library, gguf_type, blocks, k):
        self._library = library
        self._shape = blocks.shape
        self._handle = c_void_p()
        self.n = blocks.shape[-2]
        blocks = blocks if blocks.ndim == 3 else blocks[np.newaxis]
        packing = Packing(
            size=ctypes.sizeof(Packing),
            k=k,
            n=self.n,
            b=Operand(blocks.ctypes.data, FIRST_BLOCK_FORMAT + gguf_type, 0, blocks.strides[1]),
            matrices=len(blocks),
            matrix_stride=blocks.strides[0],
        )
        library.check(library.c.innertile_pack(byref(packing), byref(self._handle)))
        weakref.finalize(self, library.c.innertile_weights_free, self._handle)

    def unpack(self):
        out = np.zeros(self._shape, np.uint8)
        room = c_void_p(out.ctypes.data), c_size_t(out.nbytes)
        self._library.check(self._library.c.innertile_unpack(self._handle, *room, None))
        return out

    def multiply(
        self, x, *, ids=None, out=None, alpha=1, beta=0, scale=None, bias=None, activation=None
    ):
        """x is [M, K]; or with ids of [tokens, used], [tokens, slots, K]."""
        if out is None:
            rows = x.shape[:1] if ids is None else ids.shape
            out = np.full((*rows, self.n), np.nan, np.float32)
        problem = Problem(
            size=ctypes.sizeof(Problem),
            m=len(x),
            n=self.n,
            k=x.shape[-1],
            a=_operand(x),
            c=_operand(out),
            weights=self._handle,
            alpha=alpha,
            beta=beta,
            scale=_address(scale),
            bias=_address(bias),
            activation=ACTIVATIONS[activation],
        )
        if ids is not None:
            routing = Routing(
                size=ctypes.sizeof(Routing),
                ids=ids.ctypes.data,
                used=ids.shape[1],
                id_token_stride=_stride(ids, 0),
                id_slot_stride=_stride(ids, 1),
                a_slots=x.shape[1],
                a_slot_stride=_stride(x, 1),
                c_slot_stride=_stride(out, 1),
                epilogue_stride=self.n if bias is not None and bias.ndim == 2 else 0,
            )
            problem.routing = ctypes.pointer(routing)
        self._library.check(self._library.c.innertile_matmul(byref(problem)))
        return out
