"""Weights, packed or in place, and their pickles."""

from collections.abc import Callable
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from innertile import _core
from innertile._types import Operand

PICKLE_VERSION = 1
DENSE_FORMATS: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8_e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
}


class Weights(_core.Weights):
    """A right-hand operand, from `pack`, `pack_quantized` or `quantize`.

    Many threads may use it at once. A packed one never changes; one in place follows its array.
    """

    def __init__(
        self,
        columns: NDArray[Any],
        format: str,
        scale: NDArray[Any] | None,
        threads: int,
        copy: bool = True,
        /,
    ) -> None:
        self._scale = None if scale is None else np.array(scale, np.float32)
        super().__init__(columns, format, self._scale, threads, copy)

    @property
    def scale(self) -> NDArray[np.float32] | None:
        """For scaled int8, a copy of each column's scale."""
        return None if self._scale is None else self._scale.copy()

    def unpack(self) -> NDArray[Any]:
        """Returns, bit for bit, the array that `pack` or `pack_quantized` takes to make these."""
        return self._columns().swapaxes(-1, -2) if self.format in DENSE_FORMATS else self._columns()

    def __repr__(self) -> str:
        scaled = "" if self._scale is None else "scaled "
        where = ", in place" if self._in_place else ""
        return f"<innertile.Weights of {scaled}{self.format}, shape {self.shape}{where}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> "Weights":
        return restore(PICKLE_VERSION, stored_fields(self)) if self._in_place else self

    def __reduce__(self) -> tuple[Callable[..., "Weights"], tuple[Any, ...]]:
        return restore, (PICKLE_VERSION, stored_fields(self))


def stored_fields(weights: Weights) -> dict[str, Any]:
    """Built-in types alone, so that a pickle depends on no other package's. Little-endian."""
    scale = weights.scale
    return {
        "format": weights.format,
        "shape": weights.shape,
        "columns": weights._columns().tobytes(),
        "scale": None if scale is None else scale.tobytes(),
    }


def restore(version: int, fields: dict[str, Any], threads: int = 0) -> Weights:
    """Stored pickles call this by its module and name, so neither may change."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"these weights are stored in format version {version}, but this Innertile reads "
            f"version {PICKLE_VERSION}; upgrade it"
        )
    format, (*matrices, k, n) = fields["format"], fields["shape"]
    block_values, block_bytes = _core.block(format)
    if block_values == 0:
        raise ValueError(f"these weights are {format}, which this Innertile lacks; upgrade it")
    columns = np.frombuffer(fields["columns"], np.uint8)
    columns = columns.view(DENSE_FORMATS.get(format, columns.dtype))
    columns = columns.reshape(*matrices, n, k // block_values * block_bytes // columns.itemsize)
    scale = fields["scale"]
    if scale is not None:
        scale = np.frombuffer(scale, np.float32).reshape(*matrices, n)
    # Only products gain from packing, and they take at most three axes.
    return Weights(columns, format, scale, threads, columns.ndim <= 3)


def as_matrices(value: Operand, name: str) -> NDArray[Any]:
    array = _core.as_array(value, name)
    if array.ndim not in (2, 3):
        raise ValueError(f"{name} has shape {array.shape}, but must have 2 or 3 dimensions")
    return array


def pack(b: Operand, *, scale: Operand | None = None, copy: bool = True) -> Weights:
    """Packs `b`, which is [K, N] or [E, K, N], for many calls of `matmul` or `matmul_id`.

    An int8 `b` with a `scale` for each column, [N] or [E, N], stands for `b * scale` and takes
    floating-point activations. With `copy=False`, `b` is read in place and kept alive.
    """
    array = as_matrices(b, "b")
    if array.dtype.name not in [dtype.name for dtype in DENSE_FORMATS.values()]:
        choices = ", ".join(dtype.name for dtype in DENSE_FORMATS.values())
        raise TypeError(f"b has dtype {array.dtype}, but must be one of {choices}")
    if scale is not None and array.dtype != np.int8:
        raise TypeError(f"scale is for int8 weights, but b has dtype {array.dtype}")
    scales = None if scale is None else _core.as_array(scale, "scale")
    if scales is not None and not np.can_cast(scales.dtype, np.float32, "same_kind"):
        raise TypeError(f"scale has dtype {scales.dtype}, but must be real")
    return Weights(array.swapaxes(-1, -2), array.dtype.name, scales, 0, bool(copy))


def pack_quantized(data: Operand, format: str, *, copy: bool = True) -> Weights:
    """Packs weights that are in one of ggml's block formats, such as "q4_k".

    `data` is uint8, [N, row_bytes] or [E, N, row_bytes], as the gguf package gives a tensor.
    With `copy=False` it is read in place and kept alive, and may have more leading axes, as a
    cache for `attention` does.
    """
    array = _core.as_array(data, "data")
    if copy or array.ndim < 2:
        array = as_matrices(array, "data")
    if not isinstance(format, str):
        raise TypeError(f"format is {format!r}, but must be a name such as 'q4_k'")
    block_values, block_bytes = _core.block(format)
    if block_values <= 1:
        raise ValueError(f"format is {format!r}, which is no block format in `innertile info`")
    if array.dtype != np.uint8:
        raise TypeError(f"data has dtype {array.dtype}, but must be uint8")
    if array.shape[-1] % block_bytes != 0:
        raise ValueError(
            f"data has rows of {array.shape[-1]} bytes, which is no multiple of {format}'s "
            f"block of {block_bytes}"
        )
    return Weights(array, format, None, 0, bool(copy))
