"""Appends to transformers' key-value cache without copying it.

A `DynamicCache` copies all of its keys and values for each new token, which takes longer than
attending to them. Here they are the start of a larger tensor, and grow into the rest.
"""

import functools
import weakref
from typing import Any

import torch
from torch import Tensor

from innertile.torch._native import is_direct
from innertile.torch._twin import twin_of

# A shorter cache is copied in less time than this takes.
LEAST_VALUES = 1 << 16

# By the id of a cache's tensor: the larger one that it starts. Appending takes the entry away, so
# of two caches that share a tensor, only the first can grow into the room.
_rooms: dict[int, tuple[Tensor, weakref.ref[Tensor]]] = {}


def stand_in(cache: Any) -> Any:
    """The cache itself, or a twin that shares its layers."""
    if not _is(cache, "DynamicCache") or cache.offloading or torch.is_grad_enabled():
        return cache
    return twin_of(cache, {"update": functools.partial(_update, cache)})


def _is(value: object, name: str) -> bool:
    return type(value).__name__ == name and type(value).__module__ == "transformers.cache_utils"


def _update(cache: Any, keys: Tensor, values: Tensor, index: int, *args: Any, **kwargs: Any) -> Any:
    layer: Any = cache.layers[index] if index < len(cache.layers) else None
    is_long = (
        _is(layer, "DynamicLayer") and layer.is_initialized and layer.keys.numel() >= LEAST_VALUES
    )
    if not (is_long and _fits(layer.keys, keys) and _fits(layer.values, values)):
        return cache.update(keys, values, index, *args, **kwargs)
    layer.keys, layer.values = _append(layer.keys, keys), _append(layer.values, values)
    return layer.keys, layer.values


def _fits(old: Tensor, new: Tensor) -> bool:
    if not (is_direct(old) and is_direct(new) and old.ndim == new.ndim == 4):
        return False
    alike = [(x.dtype, x.device, x.shape[:2], x.shape[3]) for x in (old, new)]
    return alike[0] == alike[1]


def _append(old: Tensor, new: Tensor) -> Tensor:
    batch, heads, length, depth = old.shape
    total = length + new.shape[2]
    room, _ = _rooms.pop(id(old), (None, None))
    is_inference = torch.is_inference_mode_enabled()
    if room is None or room.shape[2] < total or room.is_inference() != is_inference:
        # Zeros, since saving a cache stores the room too.
        room = old.new_zeros((batch, heads, total + total // 8, depth))
        room.narrow(2, 0, length).copy_(old)
    room.narrow(2, length, total - length).copy_(new)
    grown = room.narrow(2, 0, total)
    key = id(grown)
    _rooms[key] = room, weakref.ref(grown, lambda _: _rooms.pop(key, None))
    return grown
