"""Packed weights in compiled and exported graphs.

A packed layout is private to its process, so a graph holds each weight as a tensor of bytes in the
public format. Beside the model that it came from, the graph runs on that model's packed copy.
Elsewhere it reads blocks in place, and packs plain types on first use: in place they would be
slower, and give other bits.
"""

import math
import weakref
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from innertile import _core
from innertile._weights import DENSE_FORMATS, Weights
from innertile.torch._matrix import Matrix
from innertile.torch._native import NO_ACTIVATION, PACKING_THREADS, unpack

NO_GRADIENTS = (
    "innertile.torch.optimize packed this model for inference, so it has no gradients; "
    "train a model that is not optimized"
)

# By a tensor's address, while that tensor lives: its version then, and the matrix that it spells.
_packed: dict[int, tuple[int, Matrix]] = {}


def to_bytes(matrix: Matrix) -> Tensor:
    """int8's scales come first, where they are aligned, and then the columns."""
    arrays = [matrix.weights.scale, matrix.weights._columns()]
    parts = [array.reshape(-1).view(np.uint8) for array in arrays if array is not None]
    with torch.inference_mode(False), torch.utils._python_dispatch._disable_current_modes():
        data = torch.from_numpy(np.concatenate(parts))
        _remember(data, matrix)
    return data


def _remember(data: Tensor, matrix: Matrix) -> None:
    _packed[data.data_ptr()] = data._version, matrix
    weakref.finalize(data, _packed.pop, data.data_ptr(), None)


def _from_bytes(data: Tensor, format: str, shape: list[int]) -> Matrix:
    known = _packed.get(data.data_ptr())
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
    matrix = _from_bytes(data, format, shape)
    products, threads = matrix.part(range(*columns)).products, torch.get_num_threads()
    if ids is None:
        return cast(Tensor, products.multiply(x, bias, NO_ACTIVATION, None, threads))
    return cast(Tensor, products.multiply_experts(x, ids.long(), bias, threads))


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
    return unpack(_from_bytes(data, format, shape).weights).to(dtype)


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


# torch.compile traces the backward pass even if it never runs. As an operator, the refusal waits.
@torch.library.custom_op("innertile::refuse_gradient", mutates_args=())
def refuse_gradient(gradient: Tensor, shape: list[int]) -> Tensor:
    raise RuntimeError(NO_GRADIENTS)


@refuse_gradient.register_fake
def _(gradient: Tensor, shape: list[int]) -> Tensor:
    return gradient.new_empty(shape)


def _remember_shapes(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shapes = [list(value.shape) if isinstance(value, Tensor) else None for value in inputs]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return tuple(
        refuse_gradient(gradient, shape) if is_needed else None
        for shape, is_needed in zip(ctx.shapes, ctx.needs_input_grad, strict=True)
    )


_multiply.register_autograd(_backward, setup_context=_remember_shapes)
experts.register_autograd(_backward, setup_context=_remember_shapes)
