"""The signatures of the recurrent layers. The work, and every check, is in the extension module."""

from typing import Any

from innertile import _core
from innertile._types import Activation, Operand, Tensor


def linear_attention(
    q: Operand,
    k: Operand,
    v: Operand,
    state: Tensor,
    *,
    log_decay: Operand | None = None,
    beta: Operand | None = None,
    scale: float | None = None,
    out: Tensor | None = None,
) -> Any:
    """Takes each head's state S through the tokens in order, and returns scale * S @ q for each.

    A token multiplies S by exp(log_decay), and then adds outer(u, k). u is v, or with `beta`,
    beta * (v - S @ k), which is the delta rule.

    `q` and `k` are [..., key_heads, tokens, depth], and `v` is [..., heads, tokens, value_depth].
    Head h uses key head h // (heads / key_heads). `state` is float32 of
    [..., heads, value_depth, depth], and is updated in place. `beta` is [..., heads, tokens], and
    `log_decay` is that or [..., heads, tokens, depth]. `scale` defaults to 1 / sqrt(depth).

    The result has the shape of `v`. It is `out`, or else a NumPy array of float32.
    """
    return _core.linear_attention(q, k, v, state, log_decay, beta, scale, out)


def causal_conv(
    x: Operand,
    w: Operand,
    state: Tensor | None = None,
    *,
    bias: Operand | None = None,
    activation: Activation | None = None,
    out: Tensor | None = None,
) -> Any:
    """Convolves each channel with its own past, adds `bias`, and applies `activation`.

    `x` is [..., tokens, channels], and `w` is [channels, taps] with the newest tap last. `state` is
    float32 of [..., channels, taps - 1], oldest first. It holds the values before `x`, and is left
    with the latest ones. Without it, the past is zeros.

    The result has the shape of `x`. It is `out`, or else a NumPy array of float32.
    """
    return _core.causal_conv(x, w, state, bias, activation, out)
