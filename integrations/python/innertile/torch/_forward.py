"""The `forward` that a parent module gets, where it pays to see more than one product at a time."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from innertile.torch import _attention, _cache, _experts, _fusion, _multihead, _reading
from innertile.torch._twin import twin_of

Function = Callable[..., Any]

# transformers has renamed this argument.
CACHE_ARGUMENTS = ("cache", "past_key_values")


class Forward:
    """An attribute of one module. It holds that module weakly, so `del model` frees at once."""

    def __init__(self, module: nn.Module) -> None:
        self._module = weakref.ref(module)
        self._function: Function | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        module = self.__self__
        if torch.compiler.is_compiling():
            # A compiler does its own fusing, but it needs the experts as one operator.
            is_experts = _experts.holds_experts(module)
            function = _experts.forward if is_experts else type(module).forward
            return function(module, *args, **kwargs)
        if self._function is None:
            self._function = _choose(module) or type(module).forward
        return self._function(module, *args, **kwargs)

    @property
    def __self__(self) -> nn.Module:
        module = self._module()
        if module is None:
            raise ReferenceError("the module that this forward belongs to has been deleted")
        return module

    @property
    def __wrapped__(self) -> Function:
        """For `inspect.signature`."""
        return type(self.__self__).forward.__get__(self.__self__)  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[type, tuple[nn.Module]]:
        """Stored pickles name this class and its module, so neither may change."""
        return Forward, (self.__self__,)


def install(module: nn.Module) -> None:
    if "forward" not in vars(module) and _choose(module) is not None:
        module.forward = Forward(module)


def _choose(module: nn.Module) -> Function | None:
    kind: Any = type(module)
    if _experts.holds_experts(module):
        return _experts.forward
    if kind is nn.MultiheadAttention:
        return _multihead.attention
    if kind is nn.TransformerEncoderLayer:
        return _multihead.encoder_layer
    if kind is nn.TransformerEncoder:
        return _multihead.encoder
    if kind is nn.Sequential:
        return _fusion.sequential if _fusion.has_pairs(module) else None
    reading = _reading.read(kind)
    if reading.attends or _fusion.has_joins(module, reading):
        return _with_stand_ins
    return None


def _with_stand_ins(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    """Runs the class's own `forward`, on a twin of the module with a few attributes replaced.

    The module itself never changes, so other threads and hooks see it as it is.
    """
    kind: Any = type(module)
    reading = _reading.read(kind)
    replacements = _fusion.stand_ins(module, reading)
    if reading.attends and (config := _attention.stand_ins(module)):
        replacements |= config
        for name in CACHE_ARGUMENTS:
            if kwargs.get(name) is not None:
                kwargs[name] = _cache.stand_in(kwargs[name])
    return kind.forward(twin_of(module, replacements), *args, **kwargs)
