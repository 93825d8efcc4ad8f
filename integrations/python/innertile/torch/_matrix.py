"""One weight's packed values, multiplied on PyTorch's threads."""

import weakref
from typing import Any, Self

import torch
from numpy.typing import NDArray

from innertile import _core, _quantize, _weights
from innertile._weights import DENSE_FORMATS, Weights
from innertile.torch import _amx
from innertile.torch._native import FORMATS, PACKING_THREADS, team_entry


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
        self.products: _core.TorchLinear | _amx.Products
        # A loaded graph makes a matrix in place anew for each call, so that could keep no copy.
        if weights.format not in ("bf16", "f64") and not weights._in_place and _amx.is_present():
            self.products = _amx.Products(weights)
        else:
            self.products = _core.TorchLinear(weights, team_entry())
        # Savers tell tied weights by this tensor, so there is one at a time.
        self.public_bytes: weakref.ref[torch.Tensor] | None = None
        self._parts: dict[range, Matrix] = {}

    @classmethod
    def pack(cls, columns: NDArray[Any], format: str) -> Self:
        """NumPy does the rounding: PyTorch's threads, once started, hang a forked child."""
        if format in DENSE_FORMATS:
            data, scale = columns.astype(DENSE_FORMATS[format], copy=False), None
        else:
            data, scale = _quantize.round_columns(columns, format, torch.get_num_threads())
        return cls(Weights(data, format, scale, PACKING_THREADS))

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


def restore(
    version: int, fields: dict[str, Any], dtype: torch.dtype, transposed: bool
) -> tuple[Matrix, torch.dtype, bool]:
    """Models saved in version 1 call this by its module and name, so neither may change."""
    return Matrix(_weights.restore(version, fields, PACKING_THREADS)), dtype, transposed
