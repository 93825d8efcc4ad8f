"""The signature of attention. The work, and every check, is in the extension module."""

from typing import Any

from numpy.typing import DTypeLike

from innertile import _core
from innertile._types import Operand, Tensor
from innertile._weights import Weights


def attention(
    q: Operand,
    k: Operand | Weights,
    v: Operand | Weights,
    *,
    mask: Operand | None = None,
    causal: bool = False,
    scale: float | None = None,
    softcap: float | None = None,
    alibi: Operand | None = None,
    sinks: Operand | None = None,
    out: Tensor | None = None,
    out_dtype: DTypeLike | None = None,
) -> Any:
    """Returns softmax(scale * (q @ k.mT) + mask) @ v, without ever storing the scores.

    `q` is [..., heads, queries, depth], `k` is [..., kv_heads, keys, depth], and `v` may have
    another depth. A quantized `k` or `v` is `pack_quantized(cache, format, copy=False)`. Head h
    uses KV head h // (heads / kv_heads).

    `mask` is boolean, where true attends, or is added to the scores. With `causal` the last query
    sees every key. `scale` defaults to 1 / sqrt(depth), and `softcap` turns a score x into
    softcap * tanh(x / softcap). `alibi` and `sinks` have a value for each head.

    The result is `out`, or else a NumPy array of `out_dtype`, which is float32 by default.
    """
    return _core.attention(
        q, k, v, mask, bool(causal), scale, softcap, alibi, sinks, out, out_dtype
    )
