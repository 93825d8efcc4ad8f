"""Lets transformers pack each weight as it is read, and save and load rounded weights as blocks."""

import collections
import copy
import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from innertile._system import system
from innertile.torch import _blocks, _choice, _optimize
from innertile.torch._choice import Rounding, Use
from innertile.torch._store import Recipe
from innertile.torch._weight import PackedWeight, TraceableWeight

METHOD = "innertile"
# The version of the checkpoint's format, which `_blocks` describes.
VERSION = 1


@register_quantization_config(METHOD)
class InnertileConfig(QuantizationConfigMixin):  # type: ignore[misc]
    """A `quantization_config` for `from_pretrained`. The arguments are those of `optimize`."""

    def __init__(
        self,
        weights: Rounding | str | torch.dtype | None = None,
        *,
        exclude: Iterable[str] | str = (),
    ) -> None:
        self.quant_method, self.version = METHOD, VERSION
        self.weights, self.exclude = _choice.rounding_named(weights), _choice.patterns_in(exclude)
        # In a checkpoint: how each weight that is or was tied, and so is saved plain, is rounded.
        self.tied: dict[str, str | None] = {}

    @classmethod
    def from_dict(
        cls, config_dict: dict[str, Any], return_unused_kwargs: bool = False, **kwargs: Any
    ) -> Any:
        version = config_dict.get("version", VERSION)
        if version != VERSION:
            raise ValueError(
                f"this model is stored in format version {version}, but this Innertile reads "
                f"version {VERSION}; upgrade it"
            )
        others = {"quant_method", "version", "tied"}
        own = {key: config_dict[key] for key in config_dict.keys() - others}
        config, unused = super().from_dict(own, True, **kwargs)
        tied = config_dict.get("tied", {})
        config.tied = {name: _choice.rounding_named(rounding) for name, rounding in tied.items()}
        return (config, unused) if return_unused_kwargs else config

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InnertileConfig) and vars(self) == vars(other)


@register_quantizer(METHOD)
class InnertileQuantizer(HfQuantizer):  # type: ignore[misc]
    """Stored pickles of a loaded model name this class and the one above."""

    is_trainable = True
    is_compileable = True

    def is_serializable(self) -> bool:
        return True

    def validate_environment(self, *args: Any, device_map: Any = None, **kwargs: Any) -> None:
        places = (
            {str(place) for place in device_map.values()} if type(device_map) is dict else set()
        )
        if others := places - {"cpu"}:
            raise ValueError(f"device_map has {min(others)!r}, but packed layers run on the CPU")

    def _process_model_before_weight_loading(
        self, model: Any, checkpoint_files: list[str] | None = None, **kwargs: Any
    ) -> None:
        config = self.quantization_config
        self._files = [str(Path(file).resolve()) for file in checkpoint_files or ()]
        # By name, the weights that may arrive as blocks, or that are to be packed as they arrive.
        self._waiting: dict[str, Recipe] = {}
        if self.pre_quantized:
            for choice in _choice.choose(model, config.weights, []):
                if choice.recipe is not None:
                    self._waiting |= {use.name: choice.recipe for use in choice.uses}
            return
        _optimize.warn_of_unmatched(model, config.exclude)
        # Tied weights are not yet one parameter, so they wait until all are loaded.
        tied = {*model.all_tied_weights_keys, *model.all_tied_weights_keys.values()}
        for choice in _choice.choose(model, config.weights, config.exclude):
            if choice.recipe is not None and len(choice.uses) == 1 and choice.name not in tied:
                self._waiting[choice.name] = choice.recipe

    def param_needs_quantization(self, model: Any, param_name: str, **kwargs: Any) -> bool:
        """transformers does not check the shape of a weight for which this is true."""
        return param_name in self._waiting

    def get_quantize_ops(self) -> Self:
        return self

    def convert(self, tensors: dict[str, Any], **kwargs: Any) -> dict[str, Tensor]:
        """transformers' last step for a weight, after it has joined, cut and converted tensors."""
        return {
            name: self._pack(name, value[0] if isinstance(value, list) else value)
            for name, value in tensors.items()
        }

    def _pack(self, name: str, values: Tensor) -> Tensor:
        """A weight of the wrong shape goes back as it is, for transformers to report."""
        recipe = self._waiting.pop(name, None)
        if recipe is None or values.shape != recipe.shape:
            return values
        # A layer that transformers keeps in f32 arrives so, though it was made in the model's type.
        values = values.to(torch.promote_types(values.dtype, recipe.dtype))
        recipe = dataclasses.replace(recipe, dtype=values.dtype)
        try:
            recipe.check(values, name)
        except (TypeError, ValueError):
            # transformers would bury the error in a report. It comes again after loading.
            return values
        weight = TraceableWeight.parameter(_optimize.packed(recipe, values))
        system.page_out(self._files)
        system.trim_heap()
        return weight

    def update_weight_conversions(self, weight_conversions: list[Any], model: Any) -> list[Any]:
        return _renamings(weight_conversions) if self.pre_quantized else weight_conversions

    def _process_model_after_weight_loading(self, model: Any, **kwargs: Any) -> None:
        config = self.quantization_config
        if self.pre_quantized:
            self._open_blocks(model)
        choices = _choice.choose(model, config.weights, config.exclude)
        for choice in choices:
            if self.pre_quantized and choice.recipe is not None:
                # Plain values were not rounded when they were saved, unless they were tied.
                usual = choice.recipe.rounding if choice.recipe.keeps_values else None
                names = [use.name for use in choice.uses if use.multiplies]
                noted = (config.tied[name] for name in names if name in config.tied)
                choice.recipe = dataclasses.replace(choice.recipe, rounding=next(noted, usual))
        _optimize.apply(model, choices, config.exclude)
        self._waiting, self._files = {}, []

    def _open_blocks(self, model: nn.Module) -> None:
        arrived = collections.defaultdict(list)
        for name in self._waiting:
            module_name, _, key = name.rpartition(".")
            use = Use(module_name, model.get_submodule(module_name), key)
            arrived[id(use.weight)].append(use)
        for uses in arrived.values():
            name, recipe = uses[0].name, self._waiting[uses[0].name]
            if uses[0].weight.dtype is torch.uint8:
                _optimize.replace(uses, _blocks.from_blocks(uses[0].weight, recipe, name))
                system.page_out(self._files)
            elif uses[0].weight.shape != recipe.shape:
                raise ValueError(
                    f"{name} has shape {tuple(uses[0].weight.shape)} in the checkpoint, but "
                    f"{recipe.shape} in the model"
                )

    def get_state_dict_and_metadata(self, model: Any) -> tuple[dict[str, Any], dict[str, str]]:
        # Blocks cannot be cut or turned back into the layout of the first checkpoint.
        model._weight_conversions = _renamings(getattr(model, "_weight_conversions", None) or [])
        state, to_blocks = model.state_dict(), functools.cache(_blocks.to_blocks)
        # The caller may have given the same config to other models.
        model.config.quantization_config = config = copy.copy(self.quantization_config)
        config.tied = dict.fromkeys(model.all_tied_weights_keys.keys() & state.keys())
        for name, value in state.items():
            if isinstance(value, PackedWeight):
                recipe = value.store.recipe
                if recipe.keeps_values:
                    config.tied[name] = recipe.rounding
                elif recipe.rounding:
                    state[name] = to_blocks(value.store)
        return state, {METHOD: str(VERSION)}

    def _dequantize(self, model: nn.Module, dtype: torch.dtype) -> nn.Module:
        for choice in _choice.choose(model, None, []):
            if isinstance(weight := choice.weight, PackedWeight):
                plain = nn.Parameter(weight.plain().to(dtype))
                for use in choice.uses:
                    use.module._parameters[use.key] = plain
        return model


def _renamings(conversions: list[Any]) -> list[Any]:
    # This takes seconds to import, and by now transformers has done so.
    from transformers.core_model_loading import WeightConverter

    return [each for each in conversions if not isinstance(each, WeightConverter)]
