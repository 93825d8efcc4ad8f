"""One layer's packed weights, multiplied on PyTorch's threads."""

import ctypes
import functools
import itertools
import os
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Self

import torch

from innertile import _core, _quantize, _weights
from innertile._weights import Weights

FORMATS = {torch.float32: "f32", torch.float64: "f64", torch.float16: "f16", torch.bfloat16: "bf16"}
# Packing on more threads would start Innertile's own pool.
PACKING_THREADS = 1

_serials = itertools.count()
_alive: "weakref.WeakValueDictionary[int, Matrix]" = weakref.WeakValueDictionary()


@functools.cache
def _gomp_parallel() -> int:
    """The entry to PyTorch's OpenMP runtime. GNU's, LLVM's and Intel's all have this one."""
    try:
        entry = ctypes.CDLL("libtorch_cpu.so", os.RTLD_NOLOAD).GOMP_parallel
    except (OSError, AttributeError):
        warnings.warn("this PyTorch has no OpenMP, so Innertile uses its own threads", stacklevel=1)
        return 0
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


class Matrix:
    """It never changes. `dtype` and `transposed` say how the layer shows it as `weight`."""

    def __init__(self, weights: Weights, dtype: torch.dtype, transposed: bool) -> None:
        self.weights, self.dtype, self.transposed = weights, dtype, transposed
        self.k, self.n = weights.shape
        self.shape = (self.k, self.n) if transposed else (self.n, self.k)
        self._linear = _core.TorchLinear(weights, _gomp_parallel())
        # Operators take only tensors and numbers. As a tensor, this is no constant of a compiled
        # graph, so layers of one shape share their code.
        serial = next(_serials)
        with torch.inference_mode(False):
            self.handle = torch.tensor(serial, device="cpu")
        _alive[serial] = self

    @staticmethod
    def of(handle: torch.Tensor) -> "Matrix":
        matrix = _alive.get(int(handle))
        if matrix is None:
            raise RuntimeError("this graph outlived the optimized model that holds its weights")
        return matrix

    @classmethod
    def pack(cls, weight: torch.Tensor, transposed: bool, rounding: str | None, name: str) -> Self:
        if not weight.is_cpu:
            raise ValueError(f"{name} is on {weight.device}, but packed layers run on the CPU")
        if weight.dtype not in FORMATS or (rounding and weight.dtype == torch.float64):
            raise TypeError(
                f"{name} is {weight.dtype}, which cannot be packed as {rounding or 'it is'}"
            )
        source = weight.detach().T if transposed else weight.detach()
        if rounding == "bf16":
            source = source.bfloat16()
        columns = _core.as_array(source, name)
        if rounding in (None, "bf16"):
            weights = Weights(columns, FORMATS[source.dtype], None, PACKING_THREADS)
        else:
            fits_blocks = columns.shape[1] % _quantize.BLOCK_VALUES == 0
            format = str(rounding) if fits_blocks else "int8"
            weights = _quantize.quantize_columns(columns, format, name, PACKING_THREADS)
        return cls(weights, weight.dtype, transposed)

    def unpack(self) -> torch.Tensor:
        if self.weights.format in FORMATS.values():
            columns = self.weights._columns()
        else:
            columns = _quantize.dequantize_columns(self.weights)
        if self.weights.format == "bf16":
            values = torch.from_numpy(columns.view("int16")).view(torch.bfloat16)
        else:
            values = torch.from_numpy(columns)
        return (values.T if self.transposed else values).to(self.dtype).contiguous()

    def multiply(self, x: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        dtype, shape = x.dtype, x.shape
        is_f64 = self.dtype == torch.float64
        if not x.is_cpu or x.layout != torch.strided or x.is_nested:
            raise ValueError("the input of a packed layer must be a dense tensor on the CPU")
        if dtype not in FORMATS or (dtype == torch.float64) != is_f64:
            raise TypeError(f"the input is {dtype}, but the layer's weight is {self.dtype}")
        if not shape or shape[-1] != self.k:
            raise ValueError(
                f"the input has shape {tuple(shape)}, but the layer takes {self.k} features"
            )
        if bias is not None:
            if bias.shape != (self.n,) or not bias.is_cpu:
                raise ValueError(f"the layer's bias must be {self.n} values on the CPU")
            bias = (bias.double() if is_f64 else bias.float()).contiguous()
        rows, strides = shape[:-1].numel(), (self.k, 1)
        if not x.is_contiguous() or x.is_neg():
            x = x.resolve_neg().reshape(rows, self.k)
            strides = x.stride(0), x.stride(1)
        y = x.new_empty((*shape[:-1], self.n))
        bias_address = 0 if bias is None else bias.data_ptr()
        threads = torch.get_num_threads()
        self._linear.run(
            x.data_ptr(), FORMATS[dtype], rows, *strides, bias_address, y.data_ptr(), threads
        )
        return y

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[..., "Matrix"], tuple[Any, ...]]:
        fields = _weights.stored_fields(self.weights)
        return restore, (_weights.PICKLE_VERSION, fields, self.dtype, self.transposed)


def restore(version: int, fields: dict[str, Any], dtype: torch.dtype, transposed: bool) -> Matrix:
    """Stored pickles call this by its module and name, so neither may change."""
    return Matrix(_weights.restore(version, fields, PACKING_THREADS), dtype, transposed)
