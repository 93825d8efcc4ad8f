"""Keeps a bf16 model as fast as eager PyTorch on a CPU with AMX, whatever its weights' format.

AMX multiplies bf16 several times as fast as vectors multiply f32 or blocks, and PyTorch uses it. So
many bf16 rows get a bf16 copy of the weights. Few rows wait for memory, and keep the packed ones.
"""

import functools
import warnings
from typing import Any

import torch
from torch import Tensor

from innertile import _core
from innertile._weights import DENSE_FORMATS, Weights
from innertile.torch._native import FORMATS, PACKING_THREADS, columns_of, team_entry

# About where eager PyTorch draws level, on two Emerald Rapids cores with cold weights.
LEAST_DENSE_ROWS = 16
LEAST_QUANTIZED_ROWS = 48
LEAST_QUERIES = 4


@functools.cache
def is_present() -> bool:
    return _core.target_has("amx")


def pytorch_attends_faster(q: Tensor) -> bool:
    """PyTorch's attention uses AMX, and Innertile's does not."""
    return q.dtype is torch.bfloat16 and q.shape[-2] >= LEAST_QUERIES and is_present()


class Products:
    """Has the methods of `TorchLinear`, and chooses the weights for each call."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._packed = weights, _core.TorchLinear(weights, team_entry())
        is_dense = weights.format in FORMATS.values()
        self._least_rows = LEAST_DENSE_ROWS if is_dense else LEAST_QUANTIZED_ROWS
        self._least_values = self._least_rows * weights.shape[-2]

    @functools.cached_property
    def _copy(self) -> _core.TorchLinear:
        warnings.warn(
            "innertile.torch keeps a bfloat16 copy of packed weights, which this CPU multiplies "
            "faster by many bfloat16 rows; to save that memory, run the model in float32",
            stacklevel=1,
        )
        columns = columns_of(self._weights).astype(DENSE_FORMATS["bf16"])
        return _core.TorchLinear(Weights(columns, "bf16", None, PACKING_THREADS), team_entry())

    def multiply(self, x: Tensor, bias: Any, activation: int, shared: Any, threads: int) -> Any:
        is_many = x.dtype is torch.bfloat16 and x.numel() >= self._least_values
        chosen = self._copy if is_many else self._packed
        return chosen.multiply(x, bias, activation, shared, threads)

    def multiply_images(self, x: Tensor, bias: Any, threads: int) -> Any:
        is_many = x.dtype is torch.bfloat16 and x.numel() >= self._least_values
        return (self._copy if is_many else self._packed).multiply_images(x, bias, threads)

    def multiply_experts(self, x: Tensor, ids: Tensor, bias: Any, threads: int) -> Any:
        experts = self._weights.shape[0]
        is_many = x.dtype is torch.bfloat16 and ids.numel() >= self._least_rows * experts
        return (self._copy if is_many else self._packed).multiply_experts(x, ids, bias, threads)
