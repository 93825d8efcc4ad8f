"""The two operators behind the fast path of PyTorch's attention and encoder layers.

The modules decide when to call them. Their input is [batch, tokens, width], or a nested tensor from
which the padding has been cut. In their masks, whatever is not zero hides a key.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from innertile.torch import _attention
from innertile.torch._native import is_direct
from innertile.torch._products import linear
from innertile.torch._weight import PackedWeight

PADDING_MASK = 1  # PyTorch's `mask_type` for [batch, keys]


class Batch:
    """Sequences as the rows of one tensor, so that a product takes them all and no padding."""

    def __init__(self, x: Tensor) -> None:
        self.rows = x
        self.is_token: Tensor | None = None
        if x.is_nested:
            sequences = x.unbind()
            self.rows, self._lengths = torch.cat(sequences), [len(each) for each in sequences]
            self.is_token = torch.arange(max(self._lengths)) < torch.tensor(self._lengths)[:, None]
            self._places = self.is_token.flatten().nonzero()[:, 0]

    def padded(self, rows: Tensor) -> Tensor:
        if self.is_token is None:
            return rows
        zeros = rows.new_zeros(self.is_token.numel(), rows.shape[1])
        return torch.unflatten(zeros.index_copy_(0, self._places, rows), 0, self.is_token.shape)

    def unpadded(self, x: Tensor) -> Tensor:
        return x if self.is_token is None else x.flatten(0, 1).index_select(0, self._places)

    def like_input(self, rows: Tensor) -> Tensor:
        if self.is_token is None:
            return rows
        return torch.nested.as_nested_tensor(list(torch.split(rows, self._lengths)))


def _attend(
    batch: Batch,
    rows: Tensor,
    heads: int,
    parameters: Sequence[Tensor],
    mask: Tensor | None,
    mask_type: int | None,
    need_weights: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Returns the new rows, and if it is asked to, each key's share."""
    in_weight, in_bias, out_weight, out_bias = parameters
    joined = batch.padded(linear(rows, in_weight, in_bias))
    q, k, v = joined.view(*joined.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
    is_seen, may_see_nothing = None, False
    if batch.is_token is not None:
        is_seen = batch.is_token[:, None, None]
    elif mask is not None:
        is_seen = (mask[:, None, None] if mask_type == PADDING_MASK else mask) == 0
        may_see_nothing = not is_direct(is_seen) or not is_seen.any(-1).all()
    shares = None
    # For a query that sees no key, these operators give the NaN of a plain softmax.
    if need_weights or may_see_nothing:
        scores = (q / math.sqrt(q.shape[3])) @ k.mT
        shares = (scores if is_seen is None else scores.where(is_seen, -math.inf)).softmax(-1)
        if batch.is_token is not None:
            shares = shares.where(batch.is_token[:, None, :, None], 0)
        mixed = (shares @ v).transpose(1, 2)
    else:
        mixed = _attention.attend(q, k, v, is_seen, False, None)
    y = linear(batch.unpadded(mixed.flatten(2)), out_weight, out_bias)
    return y, shares if need_weights else None


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages: bool = True,
    mask_type: int | None = None,
) -> Any:
    if not (query is key is value and _is_usual(query, mask, mask_type)):
        return NotImplemented
    batch, parameters = Batch(query), (in_weight, in_bias, out_weight, out_bias)
    y, shares = _attend(batch, batch.rows, heads, parameters, mask, mask_type, need_weights)
    return batch.like_input(y), shares.mean(1) if shares is not None and averages else shares


def _encoder_layer(source: Tensor, width: int, heads: int, *rest: Any) -> Any:
    attention, (uses_gelu, norms_first, epsilon) = rest[:4], rest[4:7]
    norm1, norm2, linear1, linear2 = (rest[first : first + 2] for first in (7, 9, 11, 13))
    mask, mask_type = (*rest[15:], None, None)[:2]
    if not _is_usual(source, mask, mask_type):
        return NotImplemented
    batch = Batch(source)

    def attend(x: Tensor) -> Tensor:
        return _attend(batch, x, heads, attention, mask, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = linear(x, *linear1)
        return linear(functional.gelu(hidden) if uses_gelu else hidden.relu_(), *linear2)

    x = batch.rows
    for step, (scale, shift) in ((attend, norm1), (feed_forward, norm2)):
        if norms_first:
            x = step(torch.layer_norm(x, (width,), scale, shift, epsilon)).add_(x)
        else:
            x = torch.layer_norm(step(x).add_(x), (width,), scale, shift, epsilon)
    return batch.like_input(x)


def _is_usual(x: Tensor, mask: Tensor | None, mask_type: int | None) -> bool:
    """PyTorch serves empty batches, and names what is wrong with a mask."""
    if x.ndim != 3 or x.numel() == 0:
        return False
    if mask is None or x.is_nested:
        return mask is None
    batch, tokens, _ = x.shape
    if mask_type == PADDING_MASK:
        return mask.shape == (batch, tokens)
    return mask.shape[-2:] == (tokens, tokens) and mask.shape[:-3] in ((), (batch,))


PackedWeight.operators |= {
    torch.ops.aten._native_multi_head_attention.default: _multi_head_attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
