"""Attention, with PyTorch's and transformers' conventions converted to Innertile's."""

import functools
import math
import sys
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from innertile import _core
from innertile.torch import _amx, _fusion
from innertile.torch._native import gomp_parallel, is_direct

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
GREATEST_DEPTH = 1024
# What transformers may ask of an attention function, and this one does not do.
OTHER_OPTIONS = ("dropout", "output_attentions", "softcap")


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> Tensor:
    """As `scaled_dot_product_attention`, but the result is [batch, queries, heads, depth]."""
    if _can_run(q, k, v, mask) and not _amx.pytorch_attends_faster(q):
        return _run(q, k, v, mask, is_causal, scale, None)
    y = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal, scale=scale)
    return y.transpose(1, 2)


def _can_run(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> bool:
    if not (is_direct(q) and is_direct(k) and is_direct(v) and (mask is None or is_direct(mask))):
        return False
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (q, k, v, mask)):
        return False
    return (
        q.is_cpu
        and q.dtype is k.dtype is v.dtype in DTYPES
        and q.ndim == k.ndim == v.ndim == 4
        and q.shape[0] == k.shape[0] == v.shape[0]
        and max(q.shape[3], v.shape[3]) <= GREATEST_DEPTH
        and not torch.is_autocast_enabled("cpu")
    )


def _run(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    sinks: Tensor | None,
) -> Tensor:
    # PyTorch's causal mask pairs the first query with the first key, and Innertile's the last with
    # the last. They agree where there are as many of each.
    if is_causal and (queries := q.shape[2]) != (keys := k.shape[2]):
        if queries < keys:
            k, v = k[:, :, :queries], v[:, :, :queries]
        else:
            mask, is_causal = q.new_ones((queries, keys), dtype=torch.bool).tril_(), False
    scale = 1 / math.sqrt(q.shape[3]) if scale is None else scale
    threads = torch.get_num_threads()
    y: Tensor = _core.torch_attention(
        q, k, v, mask, sinks, is_causal, scale, gomp_parallel(), threads
    )
    return y


def _for_transformers(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *args: Any,
    **options: Any,
) -> Any:
    """Stands in for the function that the module's configuration names."""
    mask, bias = attention_mask, options.get("position_bias")
    name = module.config.real._attn_implementation if type(module.config) is _Config else "sdpa"
    is_usual = not args and bias is None and not any(map(options.get, OTHER_OPTIONS))
    is_slower = name == "sdpa" and _amx.pytorch_attends_faster(query)
    if is_slower or not is_usual or not _can_run(query, key, value, mask):
        own = _own_function(type(module), name)
        return own(module, query, key, value, mask, *args, **options)
    is_causal = False
    if mask is None and name == "sdpa" and query.shape[2] > 1:
        is_causal = options.get("is_causal")  # type: ignore[assignment]
        is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    if mask is not None and mask.is_floating_point():
        # transformers hides a key with the lowest finite value. Only −∞ lets it be skipped.
        mask = functional.threshold(mask, torch.finfo(mask.dtype).min, -math.inf)
    sinks = options.get("s_aux") if name == "eager" else None
    return _run(query, key, value, mask, bool(is_causal), options.get("scaling"), sinks), None


def _own_function(kind: type, name: str) -> Any:
    source = sys.modules[kind.__module__]
    return (
        source.eager_attention_forward if name == "eager" else source.ALL_ATTENTION_FUNCTIONS[name]
    )


class _Config:
    """A module's configuration, but for the name of its attention function."""

    _attn_implementation = "innertile"

    def __init__(self, real: Any) -> None:
        self.real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


@functools.cache
def _register() -> None:
    """The model's own configuration never has this name, so its masks are made as before."""
    transformers = sys.modules["transformers"]
    masks = transformers.AttentionMaskInterface()
    transformers.AttentionInterface.register(_Config._attn_implementation, _for_transformers)
    masks.register(_Config._attn_implementation, masks["sdpa"])


def stand_ins(module: nn.Module) -> dict[str, Any]:
    """What the module's own `forward` is to find in place of its configuration."""
    config = vars(module).get("config")
    name = getattr(config, "_attn_implementation", None)
    if name == "eager":
        # Each model has its own such function, and it also returns the scores, which a hook may
        # want. gpt-oss has no other, because of its sinks.
        is_known = type(module).__name__ == "GptOssAttention"
        if not is_known or _fusion.has_hooks(module) or getattr(config, "output_attentions", False):
            return {}
    elif name != "sdpa":
        return {}
    _register()
    return {"config": _Config(config)}
