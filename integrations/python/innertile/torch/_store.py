"""What a parameter and all of its views share, as ordinary tensors share a storage."""

import copy
import hashlib
import math
import threading
import weakref
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from innertile import _core, _quantize, _weights
from innertile.torch._matrix import Matrix, choose_format
from innertile.torch._native import FORMATS, PACKING_THREADS, unpack
from innertile.torch._operators import GraphMatrix

# Versions 1 and 2 differ in their modules, which `_layer` and `_forward` migrate.
PICKLE_VERSION = 3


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


@dataclass
class Loan:
    """Others hold the memory of a store's values, and may write to it unseen."""

    # Gives the array that was lent, for as long as anyone holds it.
    memory: Callable[[], NDArray[Any] | None]
    # The store's matrix, if it had one, and a digest of the values that it was made from.
    matrix: Matrix | GraphMatrix | None
    digest: bytes


class Store:
    """Holds a packed matrix, plain values, or both.

    A write leaves only the values, and the next product packs them. So a loop that writes row after
    row packs once. During a loan there are only values too, and PyTorch multiplies by them.
    """

    def __init__(
        self, recipe: Recipe, matrix: Matrix | GraphMatrix | None, values: Tensor | None
    ) -> None:
        self.recipe, self.matrix, self.values = recipe, matrix, values
        self.loan: Loan | None = None
        # A tied table's bare address holds a loan here, until the next product.
        self.addressed: Tensor | None = None
        # After `borrow`: whether the memory's owners may still write to it.
        self._is_held: Callable[[], bool] | None = None
        # Borrowed memory that is not contiguous. The values are a copy, kept in step with it.
        self._strided: Tensor | None = None
        # A conversion made this store, and left the matrix more precise than its type.
        self.is_narrowed = False
        # Another process has a copy, which no write could reach.
        self.is_shared = False
        self.has_warned = False
        # Whether `prepare_for_backward` has put the values in the matrix's place.
        self.is_training = False
        # A loan ends on whichever thread lets go of the memory last.
        self._lock = threading.RLock()

    def packed(self) -> Matrix | GraphMatrix:
        with self._lock:
            self._settle()
            if self.matrix is not None:
                return self.matrix
            values = self.values
            assert values is not None
            if (loan := self.loan) is None:
                return self._replace(values)
            digest = _digest(values)
            if loan.matrix is None or loan.digest != digest:
                loan.matrix, loan.digest = self._pack(values), digest
            return loan.matrix

    def read(self, dtype: torch.dtype | None = None) -> Tensor:
        """The values as a contiguous tensor: this store's own, or else an unpacked copy."""
        with self._lock:
            self._settle()
            values, matrix, dtype = self.values, self.matrix, dtype or self.recipe.dtype
        if values is not None:
            return values.to(dtype)
        if isinstance(matrix, GraphMatrix):
            return self._arranged(matrix.unpack(dtype))
        assert matrix is not None
        # A tensor made in inference mode could not be written outside it.
        with torch.inference_mode(False):
            return self._arranged(unpack(matrix.weights).to(dtype))

    def prepare_for_backward(self) -> None:
        """From now on, the values of an unrounded f32 weight stand in for its matrix.

        To unpack it for each backward pass costs more than the packed product gains.
        """
        with self._lock:
            if self.recipe.format == "f32" and self.values is None and not self.is_shared:
                self.values, self.matrix, self.is_training = self.read(), None, True

    def write(self, values: Tensor, is_whole: bool) -> None:
        """Takes `values` as its own. After all of them have changed, it packs at once."""
        with self._lock:
            # A graph may have saved these values for its backward pass.
            torch.autograd.graph.increment_version(values)
            if self._strided is not None:
                self._strided.copy_(values)
            if is_whole and not self.recipe.keeps_values and self.loan is None:
                self._replace(values)
            else:
                self.values, self.matrix = values, None

    def lend(self) -> Tensor:
        """The values, in memory that is the weight for as long as anyone holds it."""
        with self._lock, torch.inference_mode(False), _disable_current_modes():
            self._settle()
            if self._strided is not None:
                raise RuntimeError(
                    "this packed weight's data is a view that is not contiguous, so it has no "
                    "memory to lend; delete that view and its base, or call `optimize` again"
                )
            memory = None if self.loan is None else self.loan.memory()
            if memory is None:
                self._end_loan()
                self.values = self.read()
                memory = _memory_of(self.values)
                reference = weakref.ref(memory, lambda _: self._end_loan())
                self.loan = Loan(reference, self.matrix, _digest(self.values))
                self.matrix = None
            return torch.from_numpy(memory).view(self.recipe.dtype).view(self.recipe.shape)

    @classmethod
    def borrow(cls, recipe: Recipe, values: Tensor) -> Self:
        """The memory of `values` is the weight, until its other owners let go."""
        # Nothing tells a store of that, and a loop over layers must not leave them all unpacked.
        for other in list(_borrowers):
            other._settle()
        storage = values.untyped_storage()
        offset = values.storage_offset()
        own = values.new_empty(0).set_(storage, offset, values.shape, values.stride())
        store = cls(recipe, None, own.contiguous())
        store._strided = None if own.is_contiguous() else own
        # PyTorch cannot count the owners of memory from outside, such as NumPy's.
        is_foreign = not storage.resizable()
        # The two that are no owners are `own` and `storage`.
        store._is_held = lambda: is_foreign or torch._C._storage_Use_Count(storage._cdata) > 2
        store.loan = Loan(lambda: None, None, b"")
        _borrowers.add(store)
        return store

    def stop_borrowing(self) -> None:
        with self._lock:
            if self._is_held is None:
                return
            assert self.loan is not None
            assert self.values is not None
            self._follow_strided()
            self._is_held = self._strided = None
            _borrowers.discard(self)
            if self.recipe.keeps_values and self.loan.memory() is None:
                with torch.inference_mode(False), _disable_current_modes():
                    self.values = self.values.clone()
            self._end_loan()
            self.packed()

    def is_lent(self) -> bool:
        """Whether PyTorch must multiply by the values, since they may change at any time."""
        self.addressed = None
        self._settle()
        return self.loan is not None

    def check_writable(self) -> None:
        if isinstance(self.matrix, GraphMatrix):
            raise RuntimeError("a packed weight cannot change inside a compiled or exported graph")
        if self.is_shared:
            raise RuntimeError(
                "this packed weight is shared with other processes, which a write cannot reach; "
                "write to a deepcopy of the model, or name the layer in `exclude`"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> "Store":
        """The copy shares the matrix, since a write replaces a matrix and never changes it."""
        with torch.inference_mode(False):
            matrix, values = self._contents()
            return Store(self.recipe, matrix, copy.deepcopy(values, memo))

    def __reduce__(self) -> tuple[Callable[..., "Store"], tuple[Any, ...]]:
        fields, (matrix, values) = asdict(self.recipe), self._contents()
        if values is None and isinstance(matrix, Matrix):
            fields["weights"] = (_weights.PICKLE_VERSION, _weights.stored_fields(matrix.weights))
        else:
            fields["values"] = self.read()
        return restore, (PICKLE_VERSION, fields)

    def _contents(self) -> tuple[Matrix | GraphMatrix | None, Tensor | None]:
        """What a copy takes. A loan is not copied."""
        with self._lock:
            self._settle()
            if self.loan is None or self.recipe.keeps_values:
                return self.matrix, self.values
            return self.packed(), None

    def _settle(self) -> None:
        if (is_held := self._is_held) is not None and not is_held():
            self.stop_borrowing()
        self._follow_strided()

    def _follow_strided(self) -> None:
        if (strided := self._strided) is not None:
            with torch.inference_mode(False), _disable_current_modes():
                self.values = strided.contiguous()

    def _end_loan(self) -> None:
        """If nothing was written, the old matrix comes back, and so nothing is rounded twice."""
        with self._lock:
            loan, values = self.loan, self.values
            if loan is None or values is None or self._is_held or loan.memory() is not None:
                return
            if loan.matrix is not None and loan.digest == _digest(values):
                self._keep(loan.matrix)
            self.loan = None

    def _pack(self, values: Tensor) -> Matrix:
        if self.is_shared and not self.recipe.keeps_values:
            self.check_writable()
        self.recipe.check(values, "a packed layer's new weight")
        return self.recipe.pack(values)

    def _replace(self, values: Tensor) -> Matrix:
        self._keep(matrix := self._pack(values))
        return matrix

    def _keep(self, matrix: Matrix | GraphMatrix) -> None:
        self.matrix, self.is_training = matrix, False
        if not self.recipe.keeps_values:
            self.values = None

    def _arranged(self, columns: Tensor) -> Tensor:
        values = columns.mT.contiguous() if self.recipe.transposed else columns
        return values.view(self.recipe.shape)


_borrowers: weakref.WeakSet[Store] = weakref.WeakSet()


def _memory_of(values: Tensor) -> NDArray[Any]:
    with _disable_current_modes():
        return values.view(-1).view(torch.uint8).numpy()


def _digest(values: Tensor) -> bytes:
    return hashlib.sha256(_memory_of(values).data).digest()


def restore(version: int, fields: dict[str, Any]) -> Store:
    """Stored pickles call this by its module and name, so neither may change."""
    if version > PICKLE_VERSION:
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


def _send(store: Store) -> Any:
    """An ordinary tensor that multiprocessing sends shares its memory with the sender's."""
    return *store.__reduce__(), {"is_shared": True}


ForkingPickler.register(Store, _send)
