"""All that a packed weight does besides products: views, conversions, writes and unpacking."""

import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import DisableTorchFunctionSubclass
from torch._ops import OpOverload
from torch.nn import functional
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from innertile.torch import _operators, _products
from innertile.torch._native import FORMATS, is_direct
from innertile.torch._operators import GraphMatrix
from innertile.torch._store import Store
from innertile.torch._weight import PackedWeight, whole

aten = torch.ops.aten
# Whoever calls these asks for the values, and needs no warning.
COPIES = {aten.clone.default, aten.copy_.default, aten._to_copy.default}
# These read only the shape and the type of their first argument.
BLANKS = {aten.empty_like, aten.zeros_like, aten.ones_like, aten.full_like}
BLANKS |= {aten.new_empty, aten.new_empty_strided, aten.new_zeros, aten.new_ones, aten.new_full}


def dispatch(func: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if (product := _products.OPERATORS.get(func)) is not None:
        if (result := product(*args, **kwargs)) is not NotImplemented:
            return result
        if func is aten.mm.default and torch._C._current_graph_task_id() != -1:
            gradient = args[1] if isinstance(args[0], PackedWeight) else args[0]
            return _operators.refuse_gradient(gradient, [args[0].shape[0], args[1].shape[1]])
    if func is aten.detach.default:
        return args[0].of(args[0].store, args[0].geometry)
    # Inference mode hands over composite operators whole. Their parts take no nested tensors.
    is_nested = any(isinstance(value, Tensor) and value.is_nested for value in args)
    result = NotImplemented if is_nested else func.decompose(*args, **kwargs)
    if result is not NotImplemented:
        return result
    if args and isinstance(weight := args[0], PackedWeight):
        if torch.Tag.inplace_view in func.tags:
            raise RuntimeError(f"a packed weight cannot do {func}; assign to its `data`")
        if func.is_view:
            result = _view(func, weight, args[1:], kwargs)
        elif func is aten._to_copy.default:
            result = _convert(weight, **kwargs)
        elif func.overloadpacket in BLANKS:
            blank = torch.empty((), dtype=weight.store.recipe.dtype, device="cpu")
            result = func(blank.expand(weight.geometry[0]), *args[1:], **kwargs)
    return _call_unpacked(func, args, kwargs) if result is NotImplemented else result


def _view(
    func: OpOverload, weight: PackedWeight, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Lets PyTorch work out the view's geometry, on a tensor that has no memory."""
    if func in (aten.view.dtype, aten._neg_view.default) or any(
        isinstance(value, torch.SymInt | Tensor) for value in tree_leaves((args, kwargs))
    ):
        return NotImplemented
    recipe = weight.store.recipe
    with _disable_current_modes():
        shadow = weight.pick(torch.empty(recipe.shape, dtype=recipe.dtype, device="meta"))
        views = func(shadow, *args, **kwargs)
    return tree_map_only(
        Tensor,
        lambda view: weight.of(
            weight.store, (tuple(view.shape), view.stride(), view.storage_offset())
        ),
        views,
    )


def _convert(weight: PackedWeight, **options: Any) -> Any:
    """A weight stays packed through `half` and its like."""
    store, recipe = weight.store, weight.store.recipe
    dtype = options.get("dtype") or recipe.dtype
    if dtype not in FORMATS or torch.device(options.get("device") or "cpu").type != "cpu":
        return NotImplemented
    if isinstance(store.matrix, GraphMatrix):
        # Autocast comes here. As outside a graph, only the activations change type.
        if torch.float64 in (dtype, recipe.dtype):
            return NotImplemented
        values = None if store.values is None else store.values.to(dtype)
        retyped = dataclasses.replace(recipe, dtype=dtype)
        return weight.of(Store(retyped, store.matrix, values), weight.geometry)
    if not weight.is_whole:
        return NotImplemented
    if recipe.rounding and store.values is None and dtype != torch.float64:
        return PackedWeight.of(Store(dataclasses.replace(recipe, dtype=dtype), store.matrix, None))
    with torch.inference_mode(False):
        values = weight.plain().to(dtype)
    return PackedWeight.of(Store(recipe.follow(values), None, values))


def _call_unpacked(func: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    given = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False))
    written = [
        value
        for argument in func._schema.arguments
        if argument.alias_info is not None and argument.alias_info.is_write
        for value in tree_leaves({**given, **kwargs}.get(argument.name))
        if isinstance(value, PackedWeight)
    ]
    if any(isinstance(weight.store.matrix, GraphMatrix) for weight in written):
        raise RuntimeError("a packed weight cannot change inside a compiled or exported graph")
    values: dict[Store, Tensor] = {}
    originals: list[tuple[Tensor, PackedWeight]] = []

    def unpack(weight: PackedWeight) -> Tensor:
        if weight.store not in values:
            if not written and func not in COPIES:
                _warn_of_unpacking(weight.store, func.overloadpacket.__name__)
            values[weight.store] = weight.store.read()
        originals.append((weight.pick(values[weight.store]), weight))
        return originals[-1][0]

    plain_args, plain_kwargs = tree_map_only(PackedWeight, unpack, (args, kwargs))
    result = func(*plain_args, **plain_kwargs)
    for weight in written:
        weight.store.write(values[weight.store], weight.is_whole)
    if not written:
        return result
    return tree_map_only(Tensor, lambda y: next((w for x, w in originals if x is y), y), result)


def _warn_of_unpacking(store: Store, operation: str) -> None:
    if store.values is None and not store.has_warned and not isinstance(store.matrix, GraphMatrix):
        store.has_warned = True
        # The text names no layer, so Python shows it once for all of them.
        warnings.warn(
            f"`{operation}` unpacks a weight that innertile.torch.optimize packed, which is slow; "
            "if a layer does this on every call, name it in `exclude`",
            stacklevel=1,
        )


def _set_data(weight: Any, values: Any) -> Any:
    if not isinstance(values, Tensor):
        return NotImplemented
    if not isinstance(weight, PackedWeight):
        weight.data = values.plain()  # type: ignore[attr-defined]
        return None
    if isinstance(values, PackedWeight) and values.is_whole:
        store = values.store
    else:
        with torch.inference_mode(False), torch.no_grad():
            plain = values.plain() if isinstance(values, PackedWeight) else values.detach()
            store = Store(weight.store.recipe.follow(plain), None, None)
            store.write(plain.contiguous(), is_whole=True)
    if store is not weight.store:
        with DisableTorchFunctionSubclass():
            weight.data = PackedWeight.of(store)
        weight.point_at(store, whole(store.recipe.shape))
    return None


def _converting(func: Callable[..., Tensor]) -> Callable[..., Any]:
    """See `TraceableWeight` for why a parameter never converts to itself."""

    def convert(weight: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(weight, PackedWeight):
            return NotImplemented
        with DisableTorchFunctionSubclass():
            result = func(weight, *args, **kwargs)
        is_parameter = result is weight and isinstance(weight, nn.Parameter)
        return PackedWeight.of(weight.store, weight.geometry) if is_parameter else result

    return convert


def _in_memory(weight: PackedWeight) -> Tensor:
    """Values with an address that stays good, for writers such as safetensors."""
    store = weight.store
    return weight.pick(
        store.read() if store.recipe.keeps_values else weight.keep("values", store.read)
    )


def _data_ptr(weight: PackedWeight) -> Any:
    if isinstance(weight.store.matrix, GraphMatrix):
        return NotImplemented
    if isinstance(weight, nn.Parameter):
        _warn_of_unpacking(weight.store, "data_ptr")
    return _in_memory(weight).data_ptr()


def _untyped_storage(weight: PackedWeight) -> Any:
    # PyTorch asks a parameter for its storage only to tell it from others.
    if isinstance(weight, nn.Parameter) or isinstance(weight.store.matrix, GraphMatrix):
        return NotImplemented
    return _in_memory(weight).untyped_storage()


def _embedding(input: Tensor, weight: Any, *args: Any, **kwargs: Any) -> Any:
    is_exact = isinstance(weight, PackedWeight) and weight.is_whole
    values = weight.store.values if is_exact else None
    # max_norm writes to the table.
    if values is None or args or kwargs.get("max_norm") is not None or not is_direct(input):
        return NotImplemented
    return functional.embedding(input, values, **kwargs)


def _on_a_copy(func: Callable[..., Any]) -> Callable[..., Any]:
    return lambda weight, *args, **kwargs: func(weight.plain(), *args, **kwargs)


PackedWeight.dispatch = staticmethod(dispatch)
PackedWeight.shortcuts |= {
    functional.embedding: _embedding,
    Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    Tensor.data_ptr: _data_ptr,
    Tensor.untyped_storage: _untyped_storage,
    Tensor.storage: lambda weight: _in_memory(weight).storage(),  # type: ignore[no-untyped-call]
    # Another process gets a packed weight by pickling.
    Tensor.share_memory_: _converting(lambda weight: weight),
    # Models read these at every step.
    Tensor.dtype.__get__: lambda weight: weight.store.recipe.dtype,  # type: ignore[attr-defined]
    **{
        func: _converting(func)
        for func in (
            Tensor.to,
            Tensor.cpu,
            Tensor.float,
            Tensor.double,
            Tensor.half,
            Tensor.bfloat16,
            Tensor.type,
        )
    },
    **{
        func: _on_a_copy(func)
        for func in (Tensor.numpy, Tensor.tolist, Tensor.__array__, Tensor.__dlpack__)
    },
}
