"""Tensor methods that the dispatcher never sees: those that hand out memory, or replace it."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import DisableTorchFunctionSubclass

from innertile.torch._native import FORMATS, is_direct, needs_autograd
from innertile.torch._operators import GraphMatrix
from innertile.torch._store import Store
from innertile.torch._weight import FastPathWeight, Handler, PackedWeight, whole


def _set_data(weight: Any, values: Any) -> Any:
    if not isinstance(values, Tensor):
        return NotImplemented
    if isinstance(values, PackedWeight):
        if not values.is_whole:
            raise RuntimeError(
                "a packed weight cannot share a part or a transpose of another; `clone` that first"
            )
        store = values.store
    else:
        with torch.inference_mode(False), torch.no_grad():
            recipe = weight.store.recipe.follow(plain := values.detach())
            if is_direct(values):
                recipe.check(plain, "a packed layer's new weight")
                store = Store.borrow(recipe, plain)
            else:
                store = Store(recipe, None, None)
                store.write(plain.clone(memory_format=torch.contiguous_format), is_whole=True)
    if store is not weight.store:
        with DisableTorchFunctionSubclass():
            Tensor.data.__set__(weight, PackedWeight.of(store))  # type: ignore[attr-defined]
        weight.point_at(store, whole(store.recipe.shape))
    return None


def _convert(func: Handler, weight: Any, *args: Any, **kwargs: Any) -> Any:
    """A weight stays packed through `half` and its like."""
    if not isinstance(weight, PackedWeight):
        return NotImplemented
    with DisableTorchFunctionSubclass():
        result = func(weight, *args, **kwargs)
    store, recipe = weight.store, weight.store.recipe
    if result is weight:
        # See `TraceableWeight` for why a parameter converts to an alias, which autograd would miss.
        is_aliased = isinstance(weight, nn.Parameter) and not needs_autograd(weight)
        return PackedWeight.of(store, weight.geometry) if is_aliased else result
    if not (isinstance(result, Tensor) and result.is_cpu and result.dtype in FORMATS):
        return result
    if result.requires_grad or not weight.is_whole or isinstance(store.matrix, GraphMatrix):
        return result
    if store.is_narrowed and not isinstance(weight, nn.Parameter):
        return result
    if isinstance(result, PackedWeight) and recipe.rounding and not recipe.keeps_values:
        return result
    # An unrounded weight's matrix has the weight's own type, and a tied one follows its values.
    with torch.inference_mode(False):
        values = weight.plain().to(result.dtype)
    return PackedWeight.of(Store(recipe.follow(values), None, values))


def _address(func: Handler, weight: PackedWeight) -> Any:
    if isinstance(weight.store.matrix, GraphMatrix) or torch.compiler.is_compiling():
        return NotImplemented
    store, lent = weight.store, weight.store.lend()
    if store.recipe.keeps_values:
        store.addressed = lent
    # After a merge, PEFT compares addresses only to see a tie, which must not unpack the head.
    caller = sys._getframe(2).f_globals.get("__name__")
    if not (store.recipe.keeps_values and caller == "peft.tuners.tuners_utils"):
        weight.addressed = lent
    return func(weight.pick(lent))


def _storage(func: Handler, weight: PackedWeight) -> Any:
    """PyTorch asks a parameter for this to tell it from others. Its own raises an error if read."""
    return NotImplemented if isinstance(weight, nn.Parameter) else _address(func, weight)


def _on_loan(func: Handler, weight: PackedWeight, *args: Any, **kwargs: Any) -> Any:
    return func(weight.lend(), *args, **kwargs)


def _share_memory(func: Handler, weight: PackedWeight) -> Tensor:
    """Other processes get copies, by forking or pickling, so from now on writes are refused."""
    weight.store.packed()
    weight.store.is_shared = True
    return PackedWeight.of(weight.store, weight.geometry)


def _embedding(input: Tensor, weight: Any, *args: Any, **kwargs: Any) -> Any:
    if not (isinstance(weight, PackedWeight) and weight.is_whole) or weight.store.values is None:
        return NotImplemented
    # max_norm writes to the table.
    if args or kwargs.get("max_norm") is not None or not is_direct(input) or needs_autograd(weight):
        return NotImplemented
    return nn.functional.embedding(input, weight.store.read(), **kwargs)


METHODS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["to", "cpu", "float", "double", "half", "bfloat16"], _convert),
    **dict.fromkeys(["type", "type_as"], _convert),
    **dict.fromkeys(["data_ptr", "storage"], _address),
    "untyped_storage": _storage,
    **dict.fromkeys(["numpy", "__array__", "__dlpack__"], _on_loan),
    "tolist": lambda func, weight: func(weight.plain()),
    "share_memory_": _share_memory,
    "is_shared": lambda func, weight: weight.store.is_shared,
}


def _as_method(func: Handler) -> Handler:
    return lambda *args, **kwargs: PackedWeight.__torch_function__(func, (), args, kwargs)


for _name, _handler in METHODS.items():
    _func = getattr(Tensor, _name)
    PackedWeight.shortcuts[_func] = functools.partial(_handler, _func)
    setattr(FastPathWeight, _name, _as_method(_func))

FastPathWeight.data = property(Tensor.data.__get__, _set_data)  # type: ignore[assignment,attr-defined]
PackedWeight.shortcuts |= {
    nn.functional.embedding: _embedding,
    Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    # Models read this at every step.
    Tensor.dtype.__get__: lambda weight: weight.store.recipe.dtype,  # type: ignore[attr-defined]
}
