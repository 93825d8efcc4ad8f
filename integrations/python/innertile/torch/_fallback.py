"""The dispatcher's operators other than products: views, conversions, writes and unpacking."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, _SetExcludeDispatchKeyGuard
from torch._ops import OpOverload
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from innertile.torch._native import FORMATS, is_backward, refuse_other_exporters
from innertile.torch._operators import GraphMatrix
from innertile.torch._store import Store
from innertile.torch._weight import PackedWeight

aten = torch.ops.aten
# Whoever calls these asks for the values, and needs no warning.
COPIES = {aten.clone, aten.copy_, aten._to_copy}
# These read only the shape and the type of their first argument.
BLANKS = {aten.empty_like, aten.zeros_like, aten.ones_like, aten.full_like}
BLANKS |= {aten.is_pinned}
BLANKS |= {aten.new_empty, aten.new_empty_strided, aten.new_zeros, aten.new_ones, aten.new_full}
# These write to an argument or keep its memory, though their schemas do not say so.
UNDECLARED = {aten.set_, aten.native_batch_norm, aten.batch_norm_update_stats}


def _fall_back(func: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if func is aten.detach.default:
        # Every exporter detaches the parameters.
        refuse_other_exporters()
        return args[0].of(args[0].store, args[0].geometry)
    is_view = func.is_view and isinstance(args[0], PackedWeight)
    if is_view and (view := _view(func, args[0], args[1:], kwargs)) is not NotImplemented:
        return view
    # PyTorch has turned off the steps that resolve lazy views, which an operator may make inside.
    with (
        _SetExcludeDispatchKeyGuard(DispatchKey.Conjugate, False),
        _SetExcludeDispatchKeyGuard(DispatchKey.Negative, False),
    ):
        return _serve(func, args, kwargs)


def _serve(func: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    # Inference mode hands over composite operators whole. Their parts take no nested tensors.
    is_nested = any(isinstance(value, Tensor) and value.is_nested for value in args)
    result = NotImplemented if is_nested else func.decompose(*args, **kwargs)
    if result is not NotImplemented:
        return result
    if args and isinstance(weight := args[0], PackedWeight):
        if torch.Tag.inplace_view in func.tags:
            raise RuntimeError(f"a packed weight cannot do {func}; assign to its `data`")
        if func is aten._to_copy.default:
            result = _convert(weight, **kwargs)
        elif func.overloadpacket in BLANKS:
            blank = torch.empty((), dtype=weight.store.recipe.dtype, device="cpu")
            result = func(blank.expand(weight.geometry[0]), *args[1:], **kwargs)
    return _call_unpacked(func, args, kwargs) if result is NotImplemented else result


def _view(
    func: OpOverload, weight: PackedWeight, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    # A composite operator such as `reshape` may return a copy, and comes back as its parts.
    if _is_composite(func):
        return NotImplemented
    arguments = tuple(tuple(value) if isinstance(value, list) else value for value in args)
    numbers = (x for value in arguments for x in (value if type(value) is tuple else [value]))
    if kwargs or not all(x is None or isinstance(x, int) for x in numbers):
        return NotImplemented
    if func is aten.view.dtype:
        return NotImplemented
    store = weight.store
    views = _geometries(func, math.prod(store.recipe.shape), weight.geometry, arguments)
    if isinstance(views, list):
        return [weight.of(store, view) for view in views]
    return views if views is NotImplemented else weight.of(store, views)


@functools.cache
def _is_composite(func: OpOverload) -> bool:
    return func.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd)


@functools.lru_cache(maxsize=4096)
def _geometries(func: OpOverload, size: int, geometry: Any, arguments: tuple[Any, ...]) -> Any:
    """Lets PyTorch work out a view, or a list of them, on a tensor that has no memory."""
    with _disable_current_modes():
        result = func(torch.empty(size, device="meta").as_strided(*geometry), *arguments)
    found = []
    for view in result if isinstance(result, list) else [result]:
        if view.dtype is not torch.get_default_dtype() or view.is_neg():
            return NotImplemented
        steps = zip(view.shape, view.stride(), strict=True)
        if view.numel() and view.storage_offset() + sum((n - 1) * s for n, s in steps) >= size:
            raise RuntimeError(f"{func} reaches past the end of a packed weight")
        found.append((tuple(view.shape), view.stride(), view.storage_offset()))
    return found if isinstance(result, list) else found[0]


def _convert(weight: PackedWeight, **options: Any) -> Any:
    """Autocast comes here on every call. The matrix stays, and only the activations change type."""
    store, recipe = weight.store, weight.store.recipe
    dtype = options.get("dtype") or recipe.dtype
    if dtype not in FORMATS or torch.device(options.get("device") or "cpu").type != "cpu":
        return NotImplemented
    if torch.float64 in (dtype, recipe.dtype) or store.is_lent():
        return NotImplemented
    # A model keeps its blocks in any type, but a copy in a narrower one has lost their precision.
    if store.is_narrowed and not isinstance(weight, torch.nn.Parameter):
        return NotImplemented
    is_traced = isinstance(store.matrix, GraphMatrix)
    if options.get("memory_format") not in (None, torch.preserve_format):
        return NotImplemented
    if not (is_traced or weight.is_whole):
        return NotImplemented
    matrix = store.packed()
    values = None if store.values is None else store.values.to(dtype, copy=not is_traced)
    retyped = Store(dataclasses.replace(recipe, dtype=dtype), matrix, values)
    retyped.is_narrowed = dtype not in (recipe.dtype, torch.float32)
    return (type(weight) if is_traced else PackedWeight).of(retyped, weight.geometry)


def _call_unpacked(func: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    given = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False))
    written = [
        value
        for argument in func._schema.arguments
        if argument.alias_info is not None and argument.alias_info.is_write
        for value in tree_leaves({**given, **kwargs}.get(argument.name))
        if isinstance(value, PackedWeight)
    ]
    weights = [value for value in tree_leaves((args, kwargs)) if isinstance(value, PackedWeight)]
    stores = {weight.store for weight in weights}
    for weight in written:
        weight.store.check_writable()

    def call(values_of: Callable[[Store], Tensor]) -> tuple[Any, dict[Store, Tensor]]:
        values = {store: values_of(store) for store in stores}
        plain = {id(weight): weight.pick(values[weight.store]) for weight in weights}
        new_args, new_kwargs = tree_map_only(PackedWeight, lambda w: plain[id(w)], (args, kwargs))
        result = func(*new_args, **new_kwargs)
        for weight in written:
            if plain[id(weight)].shape != weight.geometry[0]:
                raise RuntimeError(f"{func} cannot resize a packed weight; assign to its `data`")
        originals = {id(plain[id(weight)]): weight for weight in written}
        return tree_map_only(Tensor, lambda y: originals.get(id(y), y), result), values

    if any(isinstance(store.matrix, GraphMatrix) for store in stores):
        return call(Store.read)[0]
    # Others' operators may write or keep what they are given. torch.distributed's do both.
    is_foreign = func.namespace not in ("aten", "innertile")
    if is_foreign or func.is_view or func.overloadpacket in UNDECLARED:
        return call(Store.lend)[0]
    if not (written or func.overloadpacket in COPIES or is_backward()):
        for store in stores:
            _warn_of_unpacking(store, func.overloadpacket.__name__)
    result, values = call(Store.read)
    for weight in written:
        weight.store.write(values[weight.store], weight.is_whole)
    if not func._schema.is_mutable and _may_alias(result, list(values.values())):
        return call(Store.lend)[0]
    return result


def _may_alias(result: Any, sources: list[Tensor]) -> bool:
    """Such operators as `unsafe_split` return views, and sparse tensors keep their values."""
    outputs = [y for y in tree_leaves(result) if isinstance(y, Tensor)]
    return any(
        y.layout is not torch.strided or y.untyped_storage() is x.untyped_storage()
        for y in outputs
        for x in sources
    )


def _warn_of_unpacking(store: Store, operation: str) -> None:
    if store.has_warned or (store.values is not None and store.loan is None):
        return
    store.has_warned = True
    # These texts name no layer, so Python shows each once for all of them.
    if store.loan is None:
        text = f"`{operation}` unpacks a weight that innertile.torch packed, which is slow; if a "
        text += "layer does this on every call, name it in `exclude`"
    else:
        text = "something holds the memory of a weight that innertile.torch packed, so it stays "
        text += "unpacked; delete that tensor, array or state_dict, or call `optimize` again"
    warnings.warn(text, stacklevel=1)


PackedWeight.fall_back = staticmethod(_fall_back)
