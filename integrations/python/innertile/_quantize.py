"""From floats to int8, Q8_0 and Q4_0, and back. The block formats round as ggml does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from innertile import _core
from innertile._types import Operand
from innertile._weights import Weights, as_matrices

Floats = NDArray[np.float32]

BLOCK_VALUES = 32
# Keeps the temporaries in cache, however large the weights are.
VALUES_AT_A_TIME = 1 << 16


def quantize(b: Operand, format: str) -> Weights:
    """Rounds the floats `b`, [K, N] or [E, K, N], to "int8", "q8_0" or "q4_0", and packs them.

    int8 has a scale for each column. The others have one for each 32 values along K.
    """
    return quantize_columns(as_matrices(b, "b").swapaxes(-1, -2), format, "b", threads=0)


def quantize_columns(columns: NDArray[Any], format: str, name: str, threads: int) -> Weights:
    if str(format).lower() not in ("int8", "i8", "q8_0", "q4_0"):
        raise ValueError(f"format is {format!r}; choose 'int8', 'q8_0' or 'q4_0'")
    if columns.dtype.kind != "f" and columns.dtype.name != "bfloat16":
        raise TypeError(f"{name} has dtype {columns.dtype}, but must be floating-point")
    block_values, block_bytes = _core.block(format)
    *matrices, n, k = columns.shape
    if k % block_values != 0:
        raise ValueError(f"{name} has K = {k}, but {format} needs a multiple of {block_values}")
    is_int8 = block_values == 1
    data = np.empty((*matrices, n, k // block_values * block_bytes), np.uint8)
    scale = np.empty((*matrices, n), np.float32) if is_int8 else None
    step = max(1, VALUES_AT_A_TIME // max(1, k))
    for matrix in np.ndindex(*matrices):
        for first in range(0, n, step):
            part = (*matrix, slice(first, first + step))
            with np.errstate(over="ignore"):
                values = np.ascontiguousarray(columns[part], np.float32)
            if not np.isfinite(values).all():
                raise ValueError(f"{name} has a value that is NaN, or infinite as a float32")
            if scale is None:
                data[part] = _to_blocks(values, format.lower(), name).reshape(data[part].shape)
            else:
                scale[part] = np.abs(values).max(axis=1, initial=0) / 127
                levels = np.rint(values * _inverse(scale[part])[:, None])
                data[part] = levels.astype(np.int8).view(np.uint8)
    return Weights(data.view(np.int8) if is_int8 else data, format, scale, threads)


def _inverse(scale: NDArray[Any]) -> Floats:
    """Zero where it would overflow: such values round to zero."""
    is_normal = np.abs(scale) >= np.finfo(np.float32).tiny
    inverse: Floats = np.divide(1, scale, out=np.zeros_like(scale), where=is_normal)
    return inverse


def _to_blocks(values: Floats, format: str, name: str) -> NDArray[np.uint8]:
    """Each block is an f16 scale, and then its levels."""
    blocks = values.reshape(-1, BLOCK_VALUES)
    extreme = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), axis=1)
    scale: NDArray[Any]
    if format == "q8_0":
        scale = np.abs(extreme) / np.float32(127)
        scaled = blocks * _inverse(scale)
        # Halves round away from zero. Doubling is exact, which adding a half is not.
        levels = (np.trunc(2 * scaled) - np.trunc(scaled)).astype(np.int8).view(np.uint8)
    else:
        scale = extreme / np.float32(-8)
        nibbles = np.minimum((blocks * _inverse(scale) + 8.5).astype(np.uint8), 15)
        levels = nibbles[:, :16] | nibbles[:, 16:] << 4
    if (np.abs(scale) > np.finfo(np.float16).max).any():
        raise ValueError(f"{name} has a value that is too large for {format}'s float16 scales")
    return np.hstack([scale.astype(np.float16).view(np.uint8), levels])


def dequantize_columns(weights: Weights) -> Floats:
    """Undoes `quantize_columns`, up to its rounding."""
    data, scale = weights._columns(), weights.scale
    if scale is not None:
        return np.asarray(data * scale[..., None], np.float32)
    blocks = data.reshape(-1, _core.block(weights.format)[1])
    levels = blocks[:, 2:].view(np.int8)
    if weights.format == "q4_0":
        levels = np.hstack([levels & 15, levels >> 4 & 15]) - 8
    values: Floats = blocks[:, :2].view(np.float16).astype(np.float32) * levels
    return values.reshape((*data.shape[:-1], weights.shape[-2]))
