"""Packed weights in compiled and exported graphs.

A packed layout is private to its process, so a graph holds each weight as a tensor of bytes in the
public format. Beside the model that it came from, the graph runs on that model's packed copy.
Elsewhere it reads blocks in place, and packs plain types on first use: in place they would be
slower, and give other bits.
"""

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from innertile import _core
from innertile._weights import DENSE_FORMATS, Weights
from innertile.torch._matrix import Matrix
from innertile.torch._native import NO_ACTIVATION, PACKING_THREADS, run, unpack

NO_GRADIENT = (
    "a weight that innertile.torch packed has no gradient of its own; freeze it, or name its layer "
    "in `exclude`"
)

# By the storage of a graph's tensor: which tensor in it, at which version, spells which matrix.
_packed: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[int, tuple[int, Matrix]]]
_packed = weakref.WeakKeyDictionary()


def to_bytes(matrix: Matrix) -> Tensor:
    """int8's scales come first, where they are aligned, and then the columns."""
    if matrix.public_bytes is not None and (data := matrix.public_bytes()) is not None:
        return data
    arrays = [matrix.weights.scale, matrix.weights._columns()]
    parts = [array.reshape(-1).view(np.uint8) for array in arrays if array is not None]
    with torch.inference_mode(False), torch.utils._python_dispatch._disable_current_modes():
        data = torch.from_numpy(np.concatenate(parts))
        _remember(data, matrix)
    matrix.public_bytes = weakref.ref(data)
    return data


def _remember(data: Tensor, matrix: Matrix) -> None:
    _packed.setdefault(data.untyped_storage(), {})[int(data.storage_offset())] = (
        data._version,
        matrix,
    )


def from_bytes(data: Tensor, format: str, shape: Sequence[int]) -> Matrix:
    known = _packed.get(data.untyped_storage(), {}).get(int(data.storage_offset()))
    if known is not None and not data.is_inference() and known[0] == data._version:
        return known[1]
    *outer, k = shape
    block_values, block_bytes = _core.block(format)
    if block_values == 0:
        raise ValueError(f"this graph's weights are {format}, which this Innertile lacks")
    array, scale = data.numpy(), None
    if format == "int8":
        scale, array = np.split(array, [4 * math.prod(outer)])
        scale, array = scale.view(np.float32).reshape(outer), array.view(np.int8)
    array = array.reshape(*outer, k // block_values * block_bytes)
    columns = array.view(DENSE_FORMATS.get(format, array.dtype))
    # A tensor made in inference mode has no version, so a copy could not follow writes to it.
    packs = block_values == 1 and not data.is_inference()
    matrix = Matrix(Weights(columns, format, scale, PACKING_THREADS, packs))
    if packs:
        _remember(data, matrix)
    return matrix


@torch.library.custom_op("innertile::multiply", mutates_args=())
def _multiply(
    x: Tensor,
    data: Tensor,
    format: str,
    shape: list[int],
    columns: list[int],
    bias: Tensor | None,
    ids: Tensor | None,
) -> Tensor:
    products = from_bytes(data, format, shape).part(range(*columns)).products
    if ids is None:
        return run("innertile::linear", products.multiply, x, bias, NO_ACTIVATION, None)
    return run("innertile::experts", products.multiply_experts, x, ids.long(), bias)


@_multiply.register_fake
def _(
    x: Tensor,
    data: Tensor,
    format: str,
    shape: list[int],
    columns: list[int],
    bias: Tensor | None,
    ids: Tensor | None,
) -> Tensor:
    return x.new_empty((*(x.shape[:-1] if ids is None else ids.shape), len(range(*columns))))


@torch.library.custom_op("innertile::to_values", mutates_args=())
def _to_values(data: Tensor, format: str, shape: list[int], dtype: torch.dtype) -> Tensor:
    return unpack(from_bytes(data, format, shape).weights).to(dtype)


@_to_values.register_fake
def _(data: Tensor, format: str, shape: list[int], dtype: torch.dtype) -> Tensor:
    return data.new_empty(shape, dtype=dtype)


@dataclass(frozen=True)
class GraphMatrix:
    """Stands in for a `Matrix` while a graph is traced."""

    data: Tensor
    format: str
    shape: tuple[int, ...]

    def multiply(
        self, x: Tensor, columns: range, bias: Tensor | None, ids: Tensor | None = None
    ) -> Tensor:
        bounds = [columns.start, columns.stop]
        y: Tensor = _multiply(x, self.data, self.format, list(self.shape), bounds, bias, ids)
        return y

    def unpack(self, dtype: torch.dtype) -> Tensor:
        values: Tensor = _to_values(self.data, self.format, list(self.shape), dtype)
        return values


@torch.library.custom_op("innertile::experts", mutates_args=())
def experts(x: Tensor, weight: Tensor, ids: Tensor, bias: Tensor | None) -> Tensor:
    """`weight` is [experts, K, N]. A packed one serves this itself, so here it is a plain one."""
    rows = (x if x.ndim == 3 else x[:, None]).expand(*ids.shape, -1)
    y = x.new_empty((*ids.shape, weight.shape[-1]))
    for expert in set(ids.flatten().tolist()):
        y[ids == expert] = rows[ids == expert] @ weight[expert]
    return y if bias is None else y + bias[ids]


@experts.register_fake
def _(x: Tensor, weight: Tensor, ids: Tensor, bias: Tensor | None) -> Tensor:
    return x.new_empty((*ids.shape, weight.shape[-1]))


def _backward(
    ctx: Any, gradient: Tensor, weight: Tensor, ids: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The gradients of the input and the bias. `weight` is [N, K], or that for each expert."""
    if ids is None:
        x, bias = gradient @ weight, gradient.reshape(-1, weight.shape[0]).sum(0)
    else:
        x = experts(gradient, weight, ids, None)
        x = x if ctx.input_rank == 3 else x.sum(1)
        bias = gradient.new_zeros(weight.shape[:2]).index_add(
            0, ids.flatten(), gradient.flatten(0, 1)
        )
    return x, bias if ctx.has_bias else None


def _prepare_multiply(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, data, ctx.format, ctx.shape, ctx.columns, bias, ids = inputs
    ctx.input_rank, ctx.has_bias = x.ndim, bias is not None
    ctx.save_for_backward(data, ids)


def _multiply_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    data, ids = ctx.saved_tensors
    weight = _to_values(data, ctx.format, ctx.shape, gradient.dtype)[..., slice(*ctx.columns), :]
    x, bias = _backward(ctx, gradient, weight, ids)
    return x, None, None, None, None, bias, None


def _prepare_experts(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, ids, bias = inputs
    ctx.input_rank, ctx.has_bias = x.ndim, bias is not None
    ctx.save_for_backward(weight, ids)


def _experts_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    if ctx.needs_input_grad[1]:
        raise RuntimeError(NO_GRADIENT)
    weight, ids = ctx.saved_tensors
    x, bias = _backward(ctx, gradient, weight.mT.to(gradient.dtype), ids)
    return x, None, None, bias


_multiply.register_autograd(_multiply_backward, setup_context=_prepare_multiply)
experts.register_autograd(_experts_backward, setup_context=_prepare_experts)
