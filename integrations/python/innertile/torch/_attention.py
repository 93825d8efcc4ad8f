"""Attention, with PyTorch's conventions converted to Innertile's."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from innertile import _core
from innertile.torch import _amx
from innertile.torch._native import is_direct, run, team_entry

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
GREATEST_DEPTH = 1024


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> Tensor:
    """As `scaled_dot_product_attention`, but the result is [batch, queries, heads, depth]."""
    if can_attend(q, k, v, mask) and not _amx.pytorch_attends_faster(q):
        return attend_here(q, k, v, mask, is_causal, scale, None)
    options = {"is_causal": is_causal, "scale": scale, "enable_gqa": q.shape[1] != k.shape[1]}
    y = functional.scaled_dot_product_attention(q, k, v, mask, **options)  # type: ignore[arg-type]
    return y.transpose(1, 2).contiguous()


def can_attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> bool:
    """The caller must also rule out derivatives."""
    if not (is_direct(q) and is_direct(k) and is_direct(v) and (mask is None or is_direct(mask))):
        return False
    return (
        q.is_cpu
        and q.dtype is k.dtype is v.dtype in DTYPES
        and q.ndim == k.ndim == v.ndim == 4
        and q.shape[0] == k.shape[0] == v.shape[0]
        and max(q.shape[3], v.shape[3]) <= GREATEST_DEPTH
        and not torch.is_autocast_enabled("cpu")
    )


def attend_here(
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
    options = is_causal, scale, team_entry()
    return run("innertile::attention", _core.torch_attention, q, k, v, mask, sinks, *options)
