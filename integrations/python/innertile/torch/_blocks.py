"""A rounded weight as a tensor of a checkpoint: uint8, [..., N, blocks, bytes of a block].

Blocks are ggml's, or single bf16 values. A block of int8 is a whole column: an f32 scale and then K
bytes. All is little-endian. The shape tells the format, and never equals the weight's own, so a
loader that does not know Innertile stops at the size.
"""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from innertile import _core
from innertile._weights import DENSE_FORMATS, Weights
from innertile.torch._choice import ROUNDINGS
from innertile.torch._matrix import Matrix
from innertile.torch._native import PACKING_THREADS
from innertile.torch._store import Recipe, Store

SCALE_BYTES = 4


def to_blocks(store: Store) -> Tensor:
    matrix = store.packed()
    assert isinstance(matrix, Matrix)
    data, scale = matrix.weights._columns().view(np.uint8), matrix.weights.scale
    if scale is not None:
        data = np.concatenate([scale[..., None].view(np.uint8), data], axis=-1)
    return torch.from_numpy(data.reshape(_shape(store.recipe)))


def from_blocks(blocks: Tensor, recipe: Recipe, name: str) -> Store:
    """`recipe` gives the weight's shape and type, and the format that is tried first."""
    if recipe.dtype is torch.float64:
        raise TypeError(f"{name} is stored rounded, so it cannot load as {recipe.dtype}")
    others = [dataclasses.replace(recipe, rounding=rounding) for rounding in ROUNDINGS]
    fitting = [r for r in [recipe, *others] if r.rounding and _shape(r) == blocks.shape]
    if not fitting:
        raise ValueError(
            f"{name} has blocks of shape {tuple(blocks.shape)} in the checkpoint, which do not "
            f"make the model's weight of shape {recipe.shape}"
        )
    format = fitting[0].format
    data, scale = blocks.detach().numpy().reshape(*blocks.shape[:-2], -1), None
    if format == "int8":
        scale = data[..., :SCALE_BYTES].copy().view(np.float32)[..., 0]
        data = data[..., SCALE_BYTES:].view(np.int8)
    columns = data.view(DENSE_FORMATS.get(format, data.dtype))
    return Store(fitting[0], Matrix(Weights(columns, format, scale, PACKING_THREADS)), None)


def _shape(recipe: Recipe) -> tuple[int, ...]:
    *outer, k = recipe.matrix_shape
    values, size = (k, SCALE_BYTES + k) if recipe.format == "int8" else _core.block(recipe.format)
    return (*outer, k // values, size)
