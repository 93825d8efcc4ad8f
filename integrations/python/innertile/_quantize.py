"""From floats to int8 and to ggml's block formats. Q8_0 and Q4_0 round as ggml does."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from innertile import _core
from innertile._types import Operand
from innertile._weights import Weights, as_matrices

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

HALF_MAX = float(np.finfo(np.float16).max)
# The largest magnitude that each format holds. Blocks have float16 scales.
LARGEST = {
    "int8": float(np.finfo(np.float32).max),
    "q8_0": HALF_MAX * 127,
    "q4_0": HALF_MAX * 8,
    "q4_k": HALF_MAX * 63,
    "q5_k": HALF_MAX * 63,
    "q6_k": HALF_MAX * 127 * 31,
}
# Keeps the temporaries in cache, however large the weights are.
VALUES_AT_A_TIME = 1 << 17


def quantize(b: Operand, format: str) -> Weights:
    """Rounds the floats `b`, [K, N] or [E, K, N], and packs them.

    "int8" has a scale for each column. "q8_0" and "q4_0" have blocks of 32 values along K, and
    "q4_k", "q5_k" and "q6_k" have blocks of 256.
    """
    columns = as_matrices(b, "b").swapaxes(-1, -2)
    name = "int8" if str(format).lower() == "i8" else str(format).lower()
    if name not in LARGEST:
        raise ValueError(f"format is {format!r}; choose one of {', '.join(map(repr, LARGEST))}")
    check_columns(columns, name, "b")
    data, scale = round_columns(columns, name, _core.get_num_threads())
    return Weights(data, name, scale, 0)


def check_columns(columns: NDArray[Any], format: str, name: str) -> None:
    """Raises an error unless `round_columns` can take these. `name` is for the message."""
    if columns.dtype.kind != "f" and columns.dtype.name != "bfloat16":
        raise TypeError(f"{name} has dtype {columns.dtype}, but must be floating-point")
    k, block_values = columns.shape[-1], _core.block(format)[0]
    if k % block_values != 0:
        raise ValueError(f"{name} has K = {k}, but {format} needs a multiple of {block_values}")
    for part in _parts(columns):
        with np.errstate(over="ignore"):
            largest = np.abs(columns[part].astype(np.float32, copy=False)).max(initial=0)
        if not np.isfinite(largest):
            raise ValueError(f"{name} has a value that is NaN, or infinite as a float32")
        if largest > LARGEST[format]:
            raise ValueError(f"{name} has a value that is too large for {format}'s float16 scales")


def round_columns(
    columns: NDArray[Any], format: str, threads: int
) -> tuple[NDArray[Any], Floats | None]:
    """Returns the data and the scales that `Weights` takes. No thread outlives the call."""
    block_values, block_bytes = _core.block(format)
    *outer, k = columns.shape
    data = np.empty((*outer, k // block_values * block_bytes), np.uint8)
    scale = np.empty(outer, np.float32) if format == "int8" else None

    def round_part(part: tuple[int | slice, ...]) -> None:
        values = np.ascontiguousarray(columns[part], np.float32)
        if scale is None:
            blocks = _to_blocks(values.reshape(-1, block_values), format)
            data[part] = blocks.reshape(data[part].shape)
        else:
            scale[part] = np.abs(values).max(axis=1, initial=0) / 127
            levels = np.rint(values * _inverse(scale[part])[:, None])
            data[part] = levels.astype(np.int8).view(np.uint8)

    parts = _parts(columns)
    if min(threads, len(parts)) <= 1:
        list(map(round_part, parts))
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(round_part, parts))
    return (data if scale is None else data.view(np.int8)), scale


def _parts(columns: NDArray[Any]) -> list[tuple[int | slice, ...]]:
    """Indices that cut `columns` into runs of whole columns."""
    *matrices, n, k = columns.shape
    step = max(1, VALUES_AT_A_TIME // max(1, k))
    return [
        (*matrix, slice(first, first + step))
        for matrix in np.ndindex(*matrices)
        for first in range(0, n, step)
    ]


def _inverse(scale: NDArray[Any]) -> Floats:
    """Zero where it would overflow: such values round to zero."""
    is_normal = np.abs(scale) >= np.finfo(np.float32).tiny
    inverse: Floats = np.divide(1, scale, out=np.zeros_like(scale), where=is_normal)
    return inverse


def _to_blocks(blocks: Floats, format: str) -> Bytes:
    if format.endswith("_k"):
        return _core.round_to_k_quants(blocks, format)
    # Each block is an f16 scale, and then its levels.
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
    return np.hstack([scale.astype(np.float16).view(np.uint8), levels])
