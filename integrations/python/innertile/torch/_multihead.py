"""PyTorch's own attention and encoder layers. Their fused kernels take only plain weights."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from innertile.torch import _attention, _fusion
from innertile.torch._native import is_direct


def attention(
    layer: nn.MultiheadAttention,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> Any:
    if not _is_usual(layer, query, key, value, key_padding_mask, attn_mask, is_causal):
        options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
        return nn.MultiheadAttention.forward(layer, query, key, value, *options)
    axes = (0, 2, 1, 3) if layer.batch_first else (1, 2, 0, 3)
    q, k, v = (x.permute(axes) for x in _project(layer, query, key, value))
    # As in PyTorch, the hint stands for the mask where nothing is to be added to that.
    is_causal = is_causal and key_padding_mask is None and not need_weights
    mask = None if is_causal else _additive(attn_mask, q.dtype)
    if mask is not None and mask.ndim == 3:
        mask = torch.unflatten(mask, 0, q.shape[:2])
    if (padding := _additive(key_padding_mask, q.dtype)) is not None:
        mask = padding[:, None, None] if mask is None else mask + padding[:, None, None]
    shares = None
    if need_weights:
        scores = (q / math.sqrt(layer.head_dim)) @ k.mT
        shares = (scores if mask is None else scores.add_(mask)).softmax(-1)
        mixed = (shares @ v).transpose(1, 2)
        shares = shares.mean(1) if average_attn_weights else shares
    else:
        mixed = _attention.attend(q, k, v, mask, is_causal, None)
    mixed = (mixed if layer.batch_first else mixed.transpose(0, 1)).flatten(2)
    out = layer.out_proj
    return functional.linear(mixed, out.weight, out.bias), shares


def _is_usual(
    layer: nn.MultiheadAttention,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    padding: Tensor | None,
    mask: Tensor | None,
    is_causal: bool,
) -> bool:
    """PyTorch serves the rare options, and names what is wrong with bad arguments."""
    if layer.bias_k is not None or layer.add_zero_attn or (layer.training and layer.dropout > 0):
        return False
    if not all(is_direct(x) and x.ndim == 3 for x in (query, key, value)):
        return False
    order = 1 if layer.batch_first else -1
    (batch, queries), (key_batch, keys) = query.shape[:2][::order], key.shape[:2][::order]
    mask_shapes = (queries, keys), (batch * layer.num_heads, queries, keys)
    return (
        batch == key_batch
        and key.shape[:2] == value.shape[:2]
        and all(x is None or x.dtype in (torch.bool, query.dtype) for x in (padding, mask))
        and (padding is None or padding.shape == (batch, keys))
        and (not is_causal if mask is None else mask.shape in mask_shapes)
    )


def _project(layer: nn.MultiheadAttention, query: Tensor, key: Tensor, value: Tensor) -> Any:
    """Q, K and V, each with its last axis split into heads."""
    heads = (layer.num_heads, layer.head_dim)
    joined, bias = layer.in_proj_weight, layer.in_proj_bias
    if joined is not None and query is key is value:
        y = functional.linear(query, joined, bias)
        return y.view(*y.shape[:2], 3, *heads).unbind(2)
    if joined is None:
        weights = [layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight]
    else:
        weights = joined.chunk(3)
    biases = [None] * 3 if bias is None else bias.chunk(3)
    operands = zip((query, key, value), weights, biases, strict=True)
    return [torch.unflatten(functional.linear(*three), 2, heads) for three in operands]


def _additive(mask: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    """In these layers, true hides a key."""
    if mask is None or mask.dtype is not torch.bool:
        return mask if mask is None else mask.to(dtype)
    return torch.zeros_like(mask, dtype=dtype).masked_fill_(mask, -math.inf)


def encoder_layer(
    layer: nn.TransformerEncoderLayer,
    src: Tensor,
    src_mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool = False,
) -> Tensor:
    if layer.training or not is_direct(src):
        masks = src_mask, src_key_padding_mask
        return nn.TransformerEncoderLayer.forward(layer, src, *masks, is_causal)

    def attend(x: Tensor) -> Any:
        masks = {"attn_mask": src_mask, "key_padding_mask": src_key_padding_mask}
        return layer.self_attn(x, x, x, need_weights=False, is_causal=is_causal, **masks)[0]

    return _encode(layer, src, attend)


def _encode(layer: Any, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
    children = layer._modules

    def drop(name: str, x: Tensor) -> Tensor:
        dropout = children[name]
        is_idle = type(dropout) is nn.Dropout and not dropout.training
        return x if is_idle and not _fusion.has_hooks(dropout) else dropout(x)

    def feed_forward(x: Tensor) -> Tensor:
        hidden = drop("dropout", _fusion.call_layer(children["linear1"], layer.activation, None, x))
        return drop("dropout2", _fusion.call_layer(children["linear2"], None, None, hidden))

    norm1, norm2 = children["norm1"], children["norm2"]
    if layer.norm_first:
        x = x + drop("dropout1", attend(norm1(x)))
        return x + feed_forward(norm2(x))
    x = norm1(x + drop("dropout1", attend(x)))
    y: Tensor = norm2(x + feed_forward(x))
    return y


def encoder(
    stack: nn.TransformerEncoder,
    src: Tensor,
    mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool | None = None,
) -> Tensor:
    """Where PyTorch would skip the padding and leave zeros there, so does this."""
    padding = src_key_padding_mask
    if mask is not None or is_causal or padding is None or not _skips_padding(stack, src, padding):
        return nn.TransformerEncoder.forward(stack, src, mask, padding, is_causal)
    is_token = ~padding
    places = is_token.flatten().nonzero()[:, 0]

    def padded(rows: Tensor) -> Tensor:
        zeros = rows.new_zeros(is_token.numel(), rows.shape[1])
        return torch.unflatten(zeros.index_copy_(0, places, rows), 0, is_token.shape)

    def attend(layer: nn.MultiheadAttention, rows: Tensor) -> Tensor:
        joined = padded(functional.linear(rows, layer.in_proj_weight, layer.in_proj_bias))
        q, k, v = torch.unflatten(joined, 2, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = _attention.attend(q, k, v, is_token[:, None, None], False, None)
        rows = mixed.flatten(2).flatten(0, 1).index_select(0, places)
        return functional.linear(rows, layer.out_proj.weight, layer.out_proj.bias)

    rows = src.flatten(0, 1).index_select(0, places)
    for layer in stack.layers:
        rows = _encode(layer, rows, functools.partial(attend, layer.self_attn))
    y: Tensor = padded(rows) if stack.norm is None else stack.norm(padded(rows))
    return y


def _skips_padding(stack: nn.TransformerEncoder, src: Tensor, padding: Tensor) -> bool:
    """The constructor sets `use_nested_tensor` only for batches first and the usual options."""
    return (
        stack.use_nested_tensor
        and torch.backends.mha.get_fastpath_enabled()
        and not torch.is_grad_enabled()
        and is_direct(src)
        and src.ndim == 3
        and (padding.dtype, padding.shape) == (torch.bool, src.shape[:2])
        and all(type(layer) is nn.TransformerEncoderLayer for layer in stack.layers)
        and all(_is_usual_self_attention(layer.self_attn) for layer in stack.layers)
        and not any(part.training or _fusion.has_hooks(part) for part in stack.layers.modules())
        # All padding comes last.
        and not (padding[:, :-1] & ~padding[:, 1:]).any()
    )


def _is_usual_self_attention(layer: Any) -> bool:
    return type(layer) is nn.MultiheadAttention and layer.bias_k is None and not layer.add_zero_attn
