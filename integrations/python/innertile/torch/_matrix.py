"""One weight's packed values, multiplied on PyTorch's threads."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from innertile import _core, _quantize, _weights
from innertile._weights import DENSE_FORMATS, Weights
from innertile.torch._native import FORMATS, NO_ACTIVATION, TYPES, gomp_parallel

# Packing on more threads would start Innertile's own pool.
PACKING_THREADS = 1
# With fewer rows, rounding an input again is quicker than finding room to keep it.
LEAST_SHARED_ROWS = 16


class SharedInput:
    """An input's 8-bit form, for the next layer that takes the same tensor unchanged."""

    x: Tensor | None = None
    format = ""
    room: Tensor


def choose_format(rounding: str | None, dtype: torch.dtype, k: int) -> str:
    """The first that fits, of the format asked for and its fallbacks."""
    if rounding is None:
        return FORMATS[dtype]
    return next(name for name in (rounding, "q8_0", "int8") if k % _core.block(name)[0] == 0)


class Matrix:
    """N columns of K values, or that for each of several experts. It never changes."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        *experts, self.k, self.n = weights.shape
        self.shape = (*experts, self.n, self.k)
        self.format = "int8" if weights.format == "i8" else weights.format
        self._is_f64 = self.format == "f64"
        self._is_quantized = self.format not in DENSE_FORMATS
        self._linear = _core.TorchLinear(weights, gomp_parallel())
        self._parts: dict[range, Matrix] = {}

    @classmethod
    def pack(cls, columns: NDArray[Any], format: str) -> Self:
        """NumPy does the rounding: PyTorch's threads, once started, hang a forked child."""
        if format in DENSE_FORMATS:
            data, scale = columns.astype(DENSE_FORMATS[format], copy=False), None
        else:
            data, scale = _quantize.round_columns(columns, format, torch.get_num_threads())
        return cls(Weights(data, format, scale, PACKING_THREADS))

    def unpack(self) -> Tensor:
        """Of `shape`, in the stored type or else in f32."""
        if self._is_quantized:
            return torch.from_numpy(_quantize.dequantize_columns(self.weights))
        columns = self.weights._columns()
        if self.format == "bf16":
            return torch.from_numpy(columns.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(columns)

    def part(self, columns: range) -> "Matrix":
        """Some of the columns. The copies that are kept for next time add up to one whole."""
        if len(columns) == self.n:
            return self
        part = self._parts.get(columns)
        if part is None:
            if sum(map(len, list(self._parts))) + len(columns) > self.n:
                self._parts = {}
            chosen, scale = slice(columns.start, columns.stop), self.weights.scale
            data = self.weights._columns()[chosen]
            scale = None if scale is None else scale[chosen]
            part = Matrix(Weights(data, self.format, scale, PACKING_THREADS))
            self._parts[columns] = part
        return part

    def multiply(
        self,
        x: Tensor,
        bias: Tensor | None,
        activation: int = NO_ACTIVATION,
        shared: SharedInput | None = None,
    ) -> Tensor:
        """[..., K] to [..., N]."""
        shape = x.shape
        kind = self._check(x, shape[-1] if shape else -1)
        if bias is not None:
            bias = self._as_bias(bias, (self.n,))
        outer = shape[:-1]
        rows, given, row_stride, column_stride = outer.numel(), x, self.k, 1
        if not x.is_contiguous() or x.is_neg():
            x = x.resolve_neg().reshape(rows, self.k)
            row_stride, column_stride = x.stride()
        room, is_cached = 0, False
        if shared is not None and rows >= LEAST_SHARED_ROWS and self._is_quantized:
            is_cached = shared.x is given and shared.format == self.format
            if not is_cached:
                shared.x, shared.format = given, self.format
                shared.room = x.new_empty(self._linear.cache_size(kind, rows), dtype=torch.uint8)
            room = shared.room.data_ptr()
        y = x.new_empty((*outer, self.n))
        self._linear.run(
            x.data_ptr(),
            kind,
            rows,
            row_stride,
            column_stride,
            0 if bias is None else bias.data_ptr(),
            y.data_ptr(),
            torch.get_num_threads(),
            activation,
            room,
            is_cached,
        )
        return y

    def multiply_images(self, x: Tensor, bias: Tensor | None) -> Tensor:
        """[images, K, pixels] to [images, N, pixels]."""
        images, k, pixels = x.shape
        kind = self._check(x, k)
        bias = None if bias is None else self._as_bias(bias, (self.n,))
        x, y = x.resolve_neg().contiguous(), x.new_empty((images, self.n, pixels))
        bias_address, threads = 0 if bias is None else bias.data_ptr(), torch.get_num_threads()
        self._linear.run_images(
            x.data_ptr(), kind, images, pixels, bias_address, y.data_ptr(), threads
        )
        return y

    def multiply_experts(self, x: Tensor, ids: Tensor, bias: Tensor | None) -> Tensor:
        """[tokens, K] or [tokens, used, K] to [tokens, used, N], by `ids` of [tokens, used]."""
        shape = x.shape
        kind = self._check(x, shape[-1] if shape else -1)
        if ids.ndim != 2 or not ids.is_cpu or shape[:-1] not in (ids.shape[:1], ids.shape):
            raise ValueError(
                f"the input has shape {tuple(shape)}, but its experts' ids have {tuple(ids.shape)}"
            )
        tokens, used = ids.shape
        bias = None if bias is None else self._as_bias(bias, self.shape[:-1])
        x, ids = x.resolve_neg().contiguous(), ids.long().contiguous()
        y = x.new_empty((tokens, used, self.n))
        self._linear.run_experts(
            x.data_ptr(),
            kind,
            tokens,
            1 if len(shape) == 2 else max(used, 1),
            ids.data_ptr(),
            used,
            0 if bias is None else bias.data_ptr(),
            y.data_ptr(),
            torch.get_num_threads(),
        )
        return y

    def _check(self, x: Tensor, features: int) -> int:
        """Returns x's innertile_type."""
        dtype = x.dtype
        if not x.is_cpu or x.layout is not torch.strided:
            raise ValueError("the input of a packed layer must be a dense tensor on the CPU")
        if dtype not in TYPES or (dtype is torch.float64) is not self._is_f64:
            raise TypeError(f"the input is {dtype}, but the layer's weight is {self.format}")
        if features != self.k:
            raise ValueError(
                f"the input has shape {tuple(x.shape)}, but the layer takes {self.k} features"
            )
        return TYPES[dtype]

    def _as_bias(self, bias: Tensor, shape: tuple[int, ...]) -> Tensor:
        if bias.shape != shape or not bias.is_cpu:
            raise ValueError(f"the layer's bias must have shape {shape}, and be on the CPU")
        dtype = torch.float64 if self._is_f64 else torch.float32
        if bias.dtype is dtype and bias.is_contiguous() and not bias.is_neg():
            return bias
        return bias.to(dtype).resolve_neg().contiguous()


def restore(
    version: int, fields: dict[str, Any], dtype: torch.dtype, transposed: bool
) -> tuple[Matrix, torch.dtype, bool]:
    """Models saved in version 1 call this by its module and name, so neither may change."""
    return Matrix(_weights.restore(version, fields, PACKING_THREADS)), dtype, transposed
