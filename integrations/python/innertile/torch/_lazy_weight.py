"""The `weight` of a packed layer. Models read its dtype in every step, so that costs nothing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch.utils._pytree import tree_map_only

from innertile.torch._matrix import Matrix

METADATA = frozenset(
    {"device", "dim", "dtype", "element_size", "grad", "is_cpu", "is_cuda", "is_floating_point"}
    | {"is_meta", "layout", "ndim", "numel", "requires_grad", "shape", "size"}
)
READ_ONLY = "a packed layer's weight cannot change in place; assign to it, or use load_state_dict"


class LazyWeight(torch.Tensor):
    """Holds no values: any operation on it gets a freshly unpacked tensor in its place."""

    matrix: Matrix

    def __new__(cls, matrix: Matrix) -> Self:
        weight = torch.Tensor._make_wrapper_subclass(
            cls, matrix.shape, dtype=matrix.dtype, device=torch.device("cpu")
        )
        weight.matrix = matrix
        return weight

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__":
            name = func.__self__.__name__  # type: ignore[attr-defined]
        if name in METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **(kwargs or {}))
        if name in ("data", "detach"):
            return args[0]
        if name == "__set__":
            raise RuntimeError(READ_ONLY)
        if name == "data_ptr":
            raise RuntimeError("a packed layer's weight has no address; use weight.clone()")
        return _call_unpacked(func, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return _call_unpacked(func, args, kwargs)


def _call_unpacked(
    func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any] | None
) -> Any:
    versions = []

    def unpack(weight: LazyWeight) -> torch.Tensor:
        # Tensors made in inference mode do not count their changes.
        with torch.inference_mode(False):
            values = weight.matrix.unpack()
        versions.append((values, values._version))
        return values

    args, kwargs = tree_map_only(LazyWeight, unpack, (args, kwargs or {}))
    result = func(*args, **(kwargs or {}))
    if any(values._version != version for values, version in versions):
        raise RuntimeError(READ_ONLY)
    return result
