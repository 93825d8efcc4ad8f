"""Innertile's entries in transformers' registries of attention and experts.

Models compare the name of their attention with "sdpa" to decide what mask they need, so a new name
would change their results. The names stay, and the entries are wrapped instead. A wrapper serves
only optimized modules, and passes every other call to the function that was there.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations import moe, sdpa_attention
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS

from innertile.torch import _amx, _cache, _experts
from innertile.torch._attention import attend_here, can_attend
from innertile.torch._native import needs_autograd
from innertile.torch._originals import are_original, is_original

# gpt-oss has only "eager" attention, because of its sinks, and that has no entry to wrap.
WITH_SINKS = "innertile"
GPT_OSS = "transformers.models.gpt_oss.modeling_gpt_oss"
# What transformers may ask of an attention function, and Innertile's does not do.
OTHER_OPTIONS = ("dropout", "output_attentions", "softcap")
# This model refuses a subclass of `DynamicLayer`.
ORDINARY_CACHES = ("dory",)


class Mark:
    """An attribute of each optimized attention module. Stored pickles name this class."""

    def __init__(self, hook: object) -> None:
        # When a hook's handle is unpickled, PyTorch makes sure that no new hook gets its number.
        self.hook = hook


def adopt(module: nn.Module) -> None:
    """If this module attends, lets Innertile do that and grow its cache."""
    held = vars(module)
    config: Any = held.get("config")
    attends = "is_causal" in held or "Attention" in type(module).__name__
    if "_innertile" in held or not attends or not hasattr(config, "_attn_implementation"):
        return
    hook = None
    has_cache = held.get("is_causal") and isinstance(held.get("layer_idx"), int)
    if has_cache and config.model_type not in ORDINARY_CACHES:
        hook = module.register_forward_pre_hook(_cache.let_grow, with_kwargs=True)
    held["_innertile"] = Mark(hook)
    is_eager = config._attn_implementation == "eager" and not config.output_attentions
    if is_eager and (type(module).__module__, type(module).__name__) == (
        GPT_OSS,
        "GptOssAttention",
    ):
        config._attn_implementation = WITH_SINKS


def _is_ours(module: nn.Module, tensors: tuple[Any, ...], options: dict[str, Any]) -> bool:
    return (
        # Under torch.compile, `_fusion` finds attention in the graph.
        not torch.compiler.is_compiling()
        and "_innertile" in getattr(module, "__dict__", ())
        and options.get("position_bias") is None
        and not any(map(options.get, OTHER_OPTIONS))
        and can_attend(*tensors)
        and not needs_autograd(*tensors, options.get("s_aux"))
        and not torch._C._is_torch_function_mode_enabled()
    )


def _wrap_sdpa(theirs: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(theirs)
    def attend(
        module: Any,
        query: Any,
        key: Any,
        value: Any,
        attention_mask: Any,
        *rest: Any,
        **options: Any,
    ) -> Any:
        mask = attention_mask
        if not (
            _is_ours(module, (query, key, value, mask), options)
            and not rest
            and functional.scaled_dot_product_attention is torch._C._nn.scaled_dot_product_attention
            and are_original(sdpa_attention, "repeat_kv", "pack_gqa", "use_gqa_in_sdpa")
            and not _amx.pytorch_attends_faster(query)
        ):
            return theirs(module, query, key, value, mask, *rest, **options)
        is_causal = False
        if mask is None and query.shape[2] > 1:
            asked = options.get("is_causal")
            is_causal = bool(getattr(module, "is_causal", True) if asked is None else asked)
        return attend_here(query, key, value, mask, is_causal, options.get("scaling"), None), None

    return attend


def _attend_with_sinks(module: Any, *tensors: Any, **options: Any) -> Any:
    home = sys.modules[GPT_OSS]
    theirs = home.ALL_ATTENTION_FUNCTIONS.get_interface("eager", home.eager_attention_forward)
    if not (
        len(tensors) == 4
        and _is_ours(module, tensors, options)
        and is_original(theirs, home)
        and are_original(home, "repeat_kv")
        # Their function also returns the scores, which a hook may want.
        and not (module._forward_hooks or nn.modules.module._global_forward_hooks)
    ):
        return theirs(module, *tensors, **options)
    query, key, value, mask = tensors
    if mask is not None:
        # Their masks hide a key with the lowest finite value. Only −∞ lets it be skipped.
        mask = functional.threshold(mask, torch.finfo(mask.dtype).min, -math.inf)
    return attend_here(query, key, value, mask, False, options.get("scaling"), module.sinks), None


def _wrap_experts(theirs: Callable[..., Any]) -> Callable[..., Any]:
    helpers = ("grouped_mm_experts_forward", "_grouped_linear", "_grouped_mm", "_weighted_sum")

    @functools.wraps(theirs)
    def mix(experts: Any, *tensors: Any, **options: Any) -> Any:
        is_usual = len(tensors) == 3 and not options and forward_ad._current_level < 0
        if is_usual and _experts.are_packed(experts) and are_original(moe, *helpers):
            return _experts.mix(experts, *tensors)
        return theirs(experts, *tensors, **options)

    return mix


def _register() -> None:
    """An entry that someone has already replaced is left as it is."""
    if is_original(sdpa := AttentionInterface()["sdpa"], sdpa_attention):
        AttentionInterface.register("sdpa", _wrap_sdpa(sdpa))
    for name in ("auto", "grouped_mm", "batched_mm"):
        if is_original(function := moe.ExpertsInterface().get(name), moe):
            moe.ExpertsInterface.register(name, _wrap_experts(function))
    AttentionInterface.register(WITH_SINKS, _attend_with_sinks)
    # A name with no mask function would get no mask.
    AttentionMaskInterface.register(
        WITH_SINKS, lambda *args, **kwargs: ALL_MASK_ATTENTION_FUNCTIONS["eager"](*args, **kwargs)
    )


_register()
