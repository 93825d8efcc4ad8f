"""Appends to transformers' key-value cache without copying it.

A `DynamicCache` copies all of its keys and values for each new token, which takes longer than
attending to them. Here they are the start of larger tensors, and grow into the rest.
"""

import copyreg
from typing import Any

import torch
from torch import Tensor
from transformers import cache_utils
from transformers.cache_utils import DynamicCache, DynamicLayer

from innertile.torch._native import is_direct, needs_autograd
from innertile.torch._originals import is_original

# A shorter cache is copied in less time than this takes.
LEAST_VALUES = 1 << 16


def _ordinary(name: str) -> property:
    def get(layer: "GrowingLayer") -> Any:
        layer.give_up_room()
        return layer.__dict__[name]

    def set(layer: "GrowingLayer", tensor: Any) -> None:
        layer.give_up_room()
        layer.__dict__[name] = tensor

    return property(get, set)


class GrowingLayer(DynamicLayer):  # type: ignore[misc]
    """Only `update` returns views of the spare room. To all else, this is a `DynamicLayer`."""

    keys, values = _ordinary("keys"), _ordinary("values")
    _rooms: tuple[Tensor, Tensor] | None = None
    # A caller that touches the cache after each token, as beam search does, would waste the room.
    _was_left_alone = False

    def give_up_room(self) -> None:
        self._was_left_alone = False
        if self._rooms is not None:
            self._rooms = None
            # A tensor made in inference mode could not be written outside it.
            with torch.inference_mode(False):
                keys, values = (self.__dict__[name] for name in ("keys", "values"))
                self.keys = keys.clone(memory_format=torch.contiguous_format)
                self.values = values.clone(memory_format=torch.contiguous_format)

    def get_seq_length(self) -> int:
        if torch.compiler.is_compiling() or not self._was_left_alone:
            return super().get_seq_length()  # type: ignore[no-any-return]
        return self.__dict__["keys"].shape[-2]  # type: ignore[no-any-return]

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return super().update(key_states, value_states, *args, **kwargs)
        held: Any = vars(self)
        if not (
            self._was_left_alone
            and is_original(DynamicLayer.update, cache_utils)
            and _fits(held["keys"], key_states)
            and _fits(held["values"], value_states)
        ):
            result = super().update(key_states, value_states, *args, **kwargs)
            self._was_left_alone = held["keys"].numel() >= LEAST_VALUES
            return result
        key_room, value_room = self._rooms or (None, None)
        held["keys"], key_room = _append(held["keys"], key_states, key_room)
        held["values"], value_room = _append(held["values"], value_states, value_room)
        self._rooms = key_room, value_room
        return held["keys"], held["values"]

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles are ordinary layers."""
        self.give_up_room()
        state = {name: value for name, value in vars(self).items() if name not in OWN_STATE}
        return copyreg._reconstructor, (DynamicLayer, object, None), state  # type: ignore[attr-defined]


OWN_STATE = ("_rooms", "_was_left_alone")


def _fits(old: Tensor, new: Tensor) -> bool:
    if not (is_direct(old) and is_direct(new) and old.ndim == new.ndim == 4):
        return False
    alike = [(x.dtype, x.device, x.shape[:2], x.shape[3]) for x in (old, new)]
    return alike[0] == alike[1] and not torch.is_grad_enabled() and not needs_autograd()


def _append(old: Tensor, new: Tensor, room: Tensor | None) -> tuple[Tensor, Tensor]:
    """Returns the two joined, and the room that they start."""
    batch, heads, length, depth = old.shape
    total = length + new.shape[2]
    is_inference = torch.is_inference_mode_enabled()
    if room is None or room.shape[2] < total or room.is_inference() != is_inference:
        # Zeros, since saving a view stores the room too.
        room = old.new_zeros((batch, heads, total + total // 8, depth))
        room.narrow(2, 0, length).copy_(old)
    room.narrow(2, length, total - length).copy_(new)
    return room.narrow(2, 0, total), room


def let_grow(module: Any, args: object, kwargs: dict[str, Any]) -> None:
    """A hook before an attention module. Stored pickles name it and its module."""
    if torch.compiler.is_compiling():
        return
    # transformers has renamed this argument.
    cache: Any = kwargs.get("cache", kwargs.get("past_key_values"))
    if type(cache) is not DynamicCache or cache.offloading or module.layer_idx >= len(cache.layers):
        return
    layer = cache.layers[module.layer_idx]
    if type(layer) is DynamicLayer and layer.is_initialized and layer.keys.numel() >= LEAST_VALUES:
        # The object stays the same one, since the caller may hold it.
        layer.__class__ = GrowingLayer
