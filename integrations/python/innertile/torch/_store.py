"""What a parameter and all of its views share, as ordinary tensors share a storage."""

import copy
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from innertile import _core, _quantize, _weights
from innertile.torch._matrix import Matrix, choose_format
from innertile.torch._native import FORMATS, PACKING_THREADS, unpack
from innertile.torch._operators import GraphMatrix

# Version 1 stored a module of its own class; see `_layer`.
PICKLE_VERSION = 2


@dataclass(frozen=True)
class Recipe:
    """How a contiguous tensor of `shape` becomes a packed matrix."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    rounding: str | None
    # [..., K, N], as in GPT-2's Conv1D. Otherwise N comes first, and all that follows it is K.
    transposed: bool = False
    has_experts: bool = False
    # Something else reads the values, such as a tied embedding, so they stay beside the matrix.
    keeps_values: bool = False

    @property
    def matrix_shape(self) -> tuple[int, ...]:
        """[N, K] or [experts, N, K]."""
        if self.transposed:
            return (*self.shape[:-2], self.shape[-1], self.shape[-2])
        return self.shape if self.has_experts else (self.shape[0], math.prod(self.shape[1:]))

    @property
    def format(self) -> str:
        return choose_format(self.rounding, self.dtype, self.matrix_shape[-1])

    def check(self, values: Tensor, name: str) -> None:
        """Raises an error unless `pack` can take these values."""
        if not values.is_cpu:
            raise ValueError(f"{name} is on {values.device}, but packed layers run on the CPU")
        if self.rounding and self.dtype == torch.float64:
            raise TypeError(f"{name} is {self.dtype}, which cannot be packed as {self.rounding}")
        if self.format in _quantize.LARGEST:
            _quantize.check_columns(self._columns(values), self.format, name)

    def pack(self, values: Tensor) -> Matrix:
        return Matrix.pack(self._columns(values), self.format)

    def follow(self, values: Tensor) -> Self:
        """For values of another size or type, which replace those that this recipe was for."""
        if not values.is_cpu or values.dtype not in FORMATS or values.ndim != len(self.shape):
            raise TypeError(
                f"a packed weight holds floats of {len(self.shape)} dimensions on the CPU, not "
                f"{values.dtype} of shape {tuple(values.shape)} on {values.device}; give the layer "
                "a new Parameter"
            )
        rounding = None if values.dtype == torch.float64 else self.rounding
        return replace(self, shape=tuple(values.shape), dtype=values.dtype, rounding=rounding)

    def _columns(self, values: Tensor) -> NDArray[Any]:
        array = _core.as_array(values.detach(), "weight")
        return array.swapaxes(-1, -2) if self.transposed else array.reshape(self.matrix_shape)


class Store:
    """Holds a packed matrix, plain values, or both.

    A write leaves only the values, and the next product packs them. So a loop that writes row after
    row packs once.
    """

    def __init__(
        self, recipe: Recipe, matrix: Matrix | GraphMatrix | None, values: Tensor | None
    ) -> None:
        self.recipe, self.values = recipe, values
        self.matrix = matrix
        self.has_warned = False

    def packed(self) -> Matrix | GraphMatrix:
        # Read in this order, since another thread may pack meanwhile.
        values, matrix = self.values, self.matrix
        if matrix is not None:
            return matrix
        assert values is not None
        return self._pack(values)

    def read(self) -> Tensor:
        """The values as a contiguous tensor: this store's own, or else an unpacked copy."""
        if (values := self.values) is not None:
            return values
        matrix, recipe = self.packed(), self.recipe
        if isinstance(matrix, GraphMatrix):
            return self._arranged(matrix.unpack(recipe.dtype))
        # A tensor made in inference mode could not be written outside it.
        with torch.inference_mode(False):
            return self._arranged(unpack(matrix.weights).to(recipe.dtype))

    def write(self, values: Tensor, is_whole: bool) -> None:
        """Takes `values` as its own. After all of them have changed, it packs at once."""
        if is_whole and not self.recipe.keeps_values:
            self._pack(values)
        else:
            self.values = values
            self.matrix = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "Store":
        """The copy shares the matrix, since a write replaces a matrix and never changes it."""
        with torch.inference_mode(False):
            return Store(self.recipe, self.matrix, copy.deepcopy(self.values, memo))

    def __reduce__(self) -> tuple[Callable[..., "Store"], tuple[Any, ...]]:
        fields = asdict(self.recipe)
        if self.values is None and isinstance(matrix := self.packed(), Matrix):
            fields["weights"] = (_weights.PICKLE_VERSION, _weights.stored_fields(matrix.weights))
        else:
            fields["values"] = self.read()
        return restore, (PICKLE_VERSION, fields)

    def _pack(self, values: Tensor) -> Matrix:
        self.recipe.check(values, "a packed layer's new weight")
        self.matrix = matrix = self.recipe.pack(values)
        if not self.recipe.keeps_values:
            self.values = None
        return matrix

    def _arranged(self, columns: Tensor) -> Tensor:
        return (columns.mT.contiguous() if self.recipe.transposed else columns).view(
            self.recipe.shape
        )


def restore(version: int, fields: dict[str, Any]) -> Store:
    """Stored pickles call this by its module and name, so neither may change."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"this model is stored in format version {version}, but this Innertile reads versions "
            f"up to {PICKLE_VERSION}; upgrade it"
        )
    values, weights = fields.pop("values", None), fields.pop("weights", None)
    if weights is None:
        return Store(Recipe(**fields), None, values)
    weights_version, stored = weights
    matrix = Matrix(_weights.restore(weights_version, stored, PACKING_THREADS))
    return Store(Recipe(**fields), matrix, None)
