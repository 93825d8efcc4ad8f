"""The tensor that takes a parameter's place.

It holds no values itself. Its sizes, strides and offset pick elements of its `Store`, so a view of
it is another such tensor, and sees and makes writes as any view does. `_products`, `_encoder`,
`_fallback` and `_methods` register what operations do with it.

The rule for all of them: an operation gives the result that it would give on the rounded values, or
raises an error. A write never lands in a temporary.
"""

import copy
import functools
import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import torch
from torch import Tensor, nn
from torch._C import DisableTorchFunctionSubclass, _InferenceMode, _is_tracing
from torch.compiler import is_compiling

from innertile.torch import _store
from innertile.torch._native import refuse_other_exporters
from innertile.torch._operators import NO_GRADIENT, GraphMatrix, to_bytes
from innertile.torch._store import Recipe, Store

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]  # sizes, strides and offset
Handler = Callable[..., Any]

CPU = torch.device("cpu")
NO_MEMORY = (
    "a weight that innertile.torch packed has no plain memory to share, so ONNX and TorchScript "
    "cannot hold it; elsewhere, `clone` it first"
)


@functools.cache
def whole(shape: tuple[int, ...]) -> Geometry:
    return shape, tuple(math.prod(shape[i + 1 :]) for i in range(len(shape))), 0


@functools.lru_cache(maxsize=4096)
def _place(
    shape: tuple[int, ...], transposed: bool, geometry: Geometry
) -> tuple[bool, range | None]:
    """A view's `is_whole` and `columns`."""
    sizes, strides, offset = geometry
    columns = None
    if len(shape) == 2 and not transposed and (sizes[1:], strides) == (shape[1:], (shape[1], 1)):
        first, misalignment = divmod(offset, shape[1] or 1)
        columns = None if misalignment or 0 in sizes else range(first, first + sizes[0])
    return geometry == whole(shape), columns


class PackedWeight(Tensor):
    # Python functions that need not reach the dispatcher, which costs tens of microseconds. Each
    # may return NotImplemented.
    shortcuts: ClassVar[dict[Any, Handler]] = {}
    # The dispatcher's operators that need not unpack the weight. These may return it too.
    operators: ClassVar[dict[Any, Handler]] = {}
    # Takes any other operator, its arguments and its keywords.
    fall_back: ClassVar[Handler]

    store: Store
    geometry: Geometry
    is_whole: bool
    # The columns of the matrix that this view is, if it is [N, K] or a run of its rows.
    columns: range | None
    # A bare address is good for as long as the tensor that gave it lives, so this holds its loan.
    addressed: Tensor | None
    # What graphs take. Nothing else keeps it alive.
    _bytes: Tensor | None

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Any:
        """Libraries such as accelerate remake a parameter by calling its class on new values."""
        return nn.Parameter(data, requires_grad)

    @classmethod
    def of(cls, store: Store, geometry: Geometry | None = None) -> Self:
        sizes, strides, offset = geometry = geometry or whole(store.recipe.shape)
        # A view of an ordinary tensor must be ordinary too, even in inference mode.
        with _InferenceMode(False), DisableTorchFunctionSubclass():
            weight = Tensor._make_wrapper_subclass(
                cls, sizes, strides, offset, dtype=store.recipe.dtype, device=CPU
            )
            storage = Tensor.untyped_storage(weight)
        # `other.data = weight` and C extensions take this empty storage, and would crash on it.
        torch._C._set_storage_data_ptr_access_error_msg(storage._cdata, NO_MEMORY)
        weight.point_at(store, geometry)
        return weight

    def point_at(self, store: Store, geometry: Geometry) -> None:
        self.store, self.geometry, self.addressed, self._bytes = store, geometry, None, None
        self.is_whole, self.columns = _place(store.recipe.shape, store.recipe.transposed, geometry)

    def pick(self, values: Tensor) -> Tensor:
        """This view's elements, from all of the store's."""
        if self.is_whole:
            return values
        sizes, strides, offset = self.geometry
        return values.as_strided(sizes, strides, values.storage_offset() + offset)

    def plain(self) -> Tensor:
        """An ordinary tensor with these values, which shares nothing with this one."""
        values = self.store.read()
        is_fresh = self.is_whole and values is not self.store.values
        return values if is_fresh else self.pick(values).clone()

    def lend(self) -> Tensor:
        """An ordinary tensor that is this one, for reading and for writing."""
        return self.pick(self.store.lend())

    def refuse_gradient(self) -> None:
        """Libraries unfreeze whole models and then freeze them, so the error waits for backward."""
        with DisableTorchFunctionSubclass():
            if self.requires_grad and self.is_leaf and not self._backward_hooks:
                self.register_hook(_refuse_gradient)  # type: ignore[no-untyped-call]

    @property
    def public_bytes(self) -> Tensor:
        matrix = self.store.packed()
        if isinstance(matrix, GraphMatrix):
            return matrix.data
        self.refuse_gradient()
        self._bytes = to_bytes(matrix)
        return self._bytes

    @classmethod
    def __torch_function__(
        cls,
        func: Handler,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if not is_compiling() and (shortcut := cls.shortcuts.get(func)) is not None:
            result = shortcut(*args, **kwargs) if kwargs else shortcut(*args)
            if result is not NotImplemented:
                return result
            if _is_tracing():
                refuse_other_exporters()
        with DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: Handler,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        for value in args if torch.is_grad_enabled() else ():
            if isinstance(value, PackedWeight):
                value.refuse_gradient()
        operator = cls.operators.get(func)
        result = NotImplemented if operator is None else operator(*args, **kwargs)
        return cls.fall_back(func, args, kwargs) if result is NotImplemented else result

    def __repr__(self) -> str:  # type: ignore[override]
        recipe = self.store.recipe
        return f"PackedWeight({recipe.format}, size={self.geometry[0]}, dtype={recipe.dtype})"

    def __copy__(self) -> Self:
        other = self.of(self.store, self.geometry)
        vars(other).update(vars(self) | vars(other))
        other.requires_grad = self.requires_grad
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = self.of(copy.deepcopy(self.store, memo), self.geometry)
        vars(other).update(copy.deepcopy(self._marks(), memo))
        other.requires_grad = self.requires_grad
        return other

    def __reduce_ex__(self, protocol: Any) -> Any:
        # So a saved state_dict opens without Innertile.
        if not (isinstance(self, nn.Parameter) and self.is_whole):
            return self.plain().__reduce_ex__(protocol)  # type: ignore[no-untyped-call]
        has_fast_path = isinstance(self, FastPathWeight)
        return restore, (self.store, self.requires_grad, has_fast_path, self._marks())

    def _marks(self) -> dict[str, Any]:
        """The attributes that others have set."""
        own = vars(self.of(self.store))
        return {name: value for name, value in vars(self).items() if name not in own}


def _refuse_gradient(gradient: Tensor) -> None:
    raise RuntimeError(NO_GRADIENT)


class TraceableWeight(PackedWeight):
    """What a model holds: it can tell torch.compile and torch.export of its inner tensors.

    `Module.to` swaps the insides of such a tensor even if nothing changes, which fails while
    another thread or a compiled graph uses it. So conversions return the base class.
    """

    @classmethod
    def parameter(cls, store: Store, requires_grad: bool = False) -> nn.Parameter:
        """As `nn.Parameter` would make it, whose first use on a subclass imports for a second."""
        weight: Any = cls.of(store)
        weight._is_param, weight.requires_grad = True, requires_grad
        return cast(nn.Parameter, weight)

    @property
    def exact_values(self) -> Tensor | None:
        return self.store.values

    def __tensor_flatten__(self) -> tuple[list[str], tuple[Recipe, str, Geometry]]:
        recipe = self.store.recipe
        names = ["public_bytes", "exact_values"] if recipe.keeps_values else ["public_bytes"]
        return names, (recipe, self.store.packed().format, self.geometry)

    @classmethod
    def __tensor_unflatten__(
        cls, inner: dict[str, Tensor], facts: tuple[Recipe, str, Geometry], *outer: object
    ) -> Self:
        # Only a compiler calls this, so only then is the time spent to import Inductor.
        importlib.import_module("innertile.torch._fusion").install()
        recipe, format, geometry = facts
        matrix = GraphMatrix(inner["public_bytes"], format, recipe.matrix_shape)
        return cls.of(Store(recipe, matrix, inner.get("exact_values")), geometry)

    def _stable_hash_for_caching(self) -> str:
        """Keys torch.compile's cache. The values are the graph's inputs, so they do not count."""
        return repr((self.__tensor_flatten__(), self.requires_grad))


class FastPathWeight(TraceableWeight):
    """A weight of one of PyTorch's own attention or encoder layers.

    Their fast path treats padding and masks in its own way, and they leave it if a weight has a
    `__torch_function__`. This one has none, so they choose as they would with a plain weight.
    """

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]


def restore(
    store: Store,
    requires_grad: bool,
    has_fast_path: bool = False,
    marks: dict[str, Any] | None = None,
) -> nn.Parameter:
    """Stored pickles call this by its module and name, so neither may change."""
    weight = (FastPathWeight if has_fast_path else TraceableWeight).parameter(store, requires_grad)
    vars(weight).update(marks or {})
    return weight


# These run no code from the file, so `torch.load` may open saved parameters with `weights_only`.
torch.serialization.add_safe_globals([restore, _store.restore])
