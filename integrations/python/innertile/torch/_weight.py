"""The tensor that takes a parameter's place.

It holds no values itself. Its sizes, strides and offset pick elements of its `Store`, so a view of
it is another such tensor, and sees and makes writes as any view does. `_products` and `_fallback`
register what operations do with it.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import torch
from torch import Tensor, nn
from torch._C import DisableTorchFunctionSubclass

from innertile.torch._operators import GraphMatrix, to_bytes
from innertile.torch._store import Recipe, Store

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]  # sizes, strides and offset
Handler = Callable[..., Any]


def whole(shape: Sequence[int]) -> Geometry:
    return tuple(shape), tuple(math.prod(shape[i + 1 :]) for i in range(len(shape))), 0


class PackedWeight(Tensor):
    # Python functions that need not reach the dispatcher, which costs tens of microseconds. Each
    # may return NotImplemented.
    shortcuts: ClassVar[dict[Any, Handler]] = {}
    # Takes an operator, its arguments and its keywords.
    dispatch: ClassVar[Handler]

    store: Store
    geometry: Geometry
    is_whole: bool
    is_linear: bool  # whole, and [N, K]
    # Copies that must live as long as this tensor, each with the matrix that it was made from.
    _kept: dict[str, tuple[object, Tensor]]

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Any:
        """Libraries such as accelerate remake a parameter by calling its class on new values."""
        return nn.Parameter(data, requires_grad)

    @classmethod
    def of(cls, store: Store, geometry: Geometry | None = None) -> Self:
        sizes, strides, offset = geometry = geometry or whole(store.recipe.shape)
        # A view of an ordinary tensor must be ordinary too, even in inference mode.
        with torch.inference_mode(False):
            weight = Tensor._make_wrapper_subclass(
                cls, sizes, strides, offset, dtype=store.recipe.dtype, device=torch.device("cpu")
            )
        weight.point_at(store, geometry)
        return weight

    def point_at(self, store: Store, geometry: Geometry) -> None:
        self.store, self.geometry, self._kept = store, geometry, {}
        self.is_whole = geometry == whole(store.recipe.shape)
        self.is_linear = self.is_whole and len(geometry[0]) == 2 and not store.recipe.transposed

    def pick(self, values: Tensor) -> Tensor:
        """This view's elements, from all of the store's."""
        if self.is_whole:
            return values
        sizes, strides, offset = self.geometry
        return values.as_strided(sizes, strides, values.storage_offset() + offset)

    def plain(self) -> Tensor:
        """An ordinary tensor with these values, which shares nothing with this one."""
        is_fresh = self.is_whole and self.store.values is None
        values = self.pick(self.store.read())
        return values if is_fresh else values.clone()

    def keep(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """Calls `make` once for each matrix that the store holds."""
        matrix = self.store.packed()
        if self._kept.get(name, (None,))[0] is not matrix:
            self._kept[name] = matrix, make()
        return self._kept[name][1]

    @property
    def public_bytes(self) -> Tensor:
        matrix = self.store.packed()
        if isinstance(matrix, GraphMatrix):
            return matrix.data
        return self.keep("bytes", lambda: to_bytes(matrix))

    @classmethod
    def __torch_function__(
        cls,
        func: Handler,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if not torch.compiler.is_compiling() and (shortcut := cls.shortcuts.get(func)) is not None:
            result = shortcut(*args, **kwargs) if kwargs else shortcut(*args)
            if result is not NotImplemented:
                return result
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
        return PackedWeight.dispatch(func, args, kwargs or {})

    def __repr__(self) -> str:  # type: ignore[override]
        recipe = self.store.recipe
        return f"PackedWeight({recipe.format}, size={self.geometry[0]}, dtype={recipe.dtype})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = self.of(copy.deepcopy(self.store, memo), self.geometry)
        own = {name: value for name, value in vars(self).items() if name not in vars(other)}
        vars(other).update(copy.deepcopy(own, memo))
        other.requires_grad = self.requires_grad
        return other

    def __reduce_ex__(self, protocol: Any) -> Any:
        # So a saved state_dict opens without Innertile.
        if not (isinstance(self, nn.Parameter) and self.is_whole):
            return self.plain().__reduce_ex__(protocol)  # type: ignore[no-untyped-call]
        return restore, (self.store, self.requires_grad)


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

    @staticmethod
    def __tensor_unflatten__(
        inner: dict[str, Tensor], facts: tuple[Recipe, str, Geometry], *outer: object
    ) -> "TraceableWeight":
        recipe, format, geometry = facts
        matrix = GraphMatrix(inner["public_bytes"], format, recipe.matrix_shape)
        return TraceableWeight.of(Store(recipe, matrix, inner.get("exact_values")), geometry)

    def _stable_hash_for_caching(self) -> str:
        """Keys torch.compile's cache. The values are the graph's inputs, so they do not count."""
        return repr((self.__tensor_flatten__(), self.requires_grad))


def restore(store: Store, requires_grad: bool) -> nn.Parameter:
    """Stored pickles call this by its module and name, so neither may change."""
    return TraceableWeight.parameter(store, requires_grad)
