"""innertile.attention, against NumPy in float64."""

import gguf
import numpy as np
import pytest
import threadpoolctl
from blocks import F16_SCALES, Format
from innertile import attention, pack, pack_quantized
from ml_dtypes import bfloat16
from operands import assert_same, normal

SMALL_BLOCKS = [kind for kind in F16_SCALES if Format(kind, None).block == 32]
# For results of about 1. Q may be rounded to bf16 or to 8 bits, where K is such.
EXACT, ROUNDED = 2e-5, 0.03


def oracle(q, k, v, mask=None, causal=False, scale=None, softcap=None, alibi=None, sinks=None):
    q, k, v = (np.asarray(x).astype(np.float64) for x in (q, k, v))
    if min(q.ndim, k.ndim) > 2:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    queries, keys = scores.shape[-2:]
    behind = np.arange(queries)[:, None] + keys - queries - np.arange(keys)
    if softcap is not None:
        scores = softcap * np.tanh(scores / softcap)
    if alibi is not None:
        scores = scores - np.reshape(alibi, (-1, 1, 1)) * np.abs(behind)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(behind >= 0, scores, -np.inf)
    sink = -np.inf if sinks is None else np.reshape(sinks, (-1, 1, 1))
    top = np.maximum(scores.max(-1, keepdims=True, initial=-1e300), sink)
    shares = np.exp(scores - top)
    return shares @ v / np.maximum(shares.sum(-1, keepdims=True) + np.exp(sink - top), 1e-300)


def operands(queries=9, keys=70, depth=32, value_depth=24):
    return (
        normal(2, 6, queries, depth),
        normal(2, 2, keys, depth, seed=1),
        normal(2, 2, keys, value_depth, seed=2),
    )


def assert_near(actual, expected, tolerance=EXACT):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance)


def check(q, k, v, tolerance=EXACT, **options):
    actual = attention(q, k, v, **options)
    assert actual.dtype == np.float32
    assert_near(actual, oracle(q, k, v, **options), tolerance)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [(1, 1, 1, 1), (1, 1100, 64, 64), (67, 300, 80, 33), (40, 7, 16, 16), (3, 50, 576, 512)],
)
def test_sizes(sizes, causal):
    check(*operands(*sizes), causal=causal)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, ">f4"])
@pytest.mark.parametrize("which", range(3))
def test_each_operand_has_its_own_type(which, dtype):
    given = list(operands())
    given[which] = given[which].astype(dtype)
    check(*given, ROUNDED if (which, dtype) == (1, bfloat16) else EXACT)


OPTIONS = {
    "scale": 0.4,
    "softcap": 1.5,
    "alibi": [0.5, 0.25, 0.125, 0.06, 0.03, 0],
    "sinks": np.arange(6),
    "mask": normal(9, 70),
    "causal": True,
}


@pytest.mark.parametrize("names", [*([name] for name in OPTIONS), list(OPTIONS)], ids="+".join)
def test_options(names):
    check(*operands(), **{name: OPTIONS[name] for name in names})


@pytest.mark.parametrize("dtype", [bool, np.float32, np.float16, bfloat16, np.float64])
@pytest.mark.parametrize("shape", [(), (70,), (9, 1), (6, 9, 70), (2, 1, 1, 70), (2, 6, 9, 70)])
def test_masks_broadcast(shape, dtype):
    values = np.asarray(normal(*shape))
    mask = values > 0 if dtype is bool else np.where(values > 0, values, -np.inf).astype(dtype)
    check(*operands(), mask=np.asarray(mask))


@pytest.mark.parametrize(
    ("q_axes", "k_axes", "v_axes"),
    [
        ((), (), ()),
        ((4,), (), ()),
        ((3, 4), (2,), (1, 2)),
        ((4,), (3, 1), (1,)),
        ((2, 3, 4), (2, 3, 2), (2, 3, 2)),
        ((2, 1, 3, 4), (2, 1, 2), (2, 1, 3, 2)),
    ],
)
def test_batches_broadcast(q_axes, k_axes, v_axes):
    check(normal(*q_axes, 5, 8), normal(*k_axes, 11, 8), normal(*v_axes, 11, 3))


def test_strides():
    q = normal(2, 9, 6, 64).swapaxes(1, 2)[..., ::2]
    k = normal(2, 2, 32, 100).mT[:, :, 69::-1]
    v = np.broadcast_to(normal(70, 24), (2, 2, 70, 24))
    out = np.zeros((24, 9, 6, 2), np.float32).T
    mask = (normal(70, 9) > 0).T
    assert attention(q, k, v, mask=mask, out=out) is out
    assert_near(out, oracle(q, k, v, mask))


@pytest.mark.parametrize("kind", SMALL_BLOCKS, ids=lambda kind: kind.name)
def test_a_quantized_cache(kind):
    format = Format(kind, np.random.default_rng(0))
    # Only the start of the cache is in use.
    blocks = [format.random(2, 2, 90, depth)[:, :, :70] for depth in (64, 32)]
    k, v = (format.values(x.copy()).astype(np.float32) for x in blocks)
    in_place = [pack_quantized(x, kind.name, copy=False) for x in blocks]
    q, options = normal(2, 6, 9, 64), {"causal": True, "scale": 0.1 / k.std()}
    expected = oracle(q, k, v, **options)
    assert_near(attention(q, *in_place, **options), expected, ROUNDED * v.std())
    assert_near(attention(q, k, in_place[1], **options), expected, EXACT * v.std())


def test_a_quantized_cache_follows_its_array():
    q, k, v = operands(value_depth=32)
    cache = np.zeros((2, 2, 70, 34), np.uint8)
    values = pack_quantized(cache, "q8_0", copy=False)
    assert not attention(q, k, values).any()
    cache[:] = gguf.quantize(v, gguf.GGMLQuantizationType.Q8_0)
    assert_near(attention(q, k, values), oracle(q, k, v), ROUNDED)


def test_nothing_of_a_hidden_key_reaches_the_result():
    q, k, v = operands()
    mask = np.tile(normal(70) > 0, (9, 1))
    mask[4] = False
    expected = oracle(q, k, v, mask)
    k[:, :, ~mask[0]] = v[:, :, ~mask[0]] = np.nan
    for given in (mask, np.where(mask, 0, -np.inf)):
        actual = attention(q, k, v, mask=given)
        assert_near(actual, expected)
        assert not actual[:, :, 4].any()


def test_large_scores_do_not_overflow():
    k, v = np.array([[-1e4], [1e4], [1e4]], np.float32), np.array([[9], [2], [4]], np.float32)
    assert_near(attention(np.array([[1], [-1]], np.float32), k, v), np.array([[3], [9]]))


def test_a_token_has_the_same_bits_alone_and_on_any_threads():
    q, k, v = operands(queries=40, keys=700)
    with threadpoolctl.threadpool_limits(3):
        together = attention(q, k, v, causal=True)
    with threadpoolctl.threadpool_limits(1):
        alone = attention(q[:, :, 7:8], k[:, :, :668], v[:, :, :668])
    assert_same(alone, together[:, :, 7:8])


def test_empty_operands():
    q, k, v = operands()
    assert attention(q[:0], k[:0], v[:0]).shape == (0, 6, 9, 24)
    assert attention(q[:, :, :0], k, v).shape == (2, 6, 0, 24)
    out = np.full((2, 6, 9, 24), np.nan, np.float32)
    assert not attention(q, k[:, :, :0], v[:, :, :0], out=out).any()


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float64])
def test_the_results_type(dtype):
    given = operands()
    assert_same(attention(*given, out_dtype=dtype), attention(*given).astype(dtype))


@pytest.mark.parametrize("which", range(3))
def test_out_may_be_an_input(which):
    given = [normal(2, 40, 16, seed=seed) for seed in range(3)]
    expected = oracle(*given)
    assert_near(attention(*given, out=given[which]), expected)


def test_tensors():
    import torch

    q, k, v = operands()
    out, mask = torch.empty(2, 6, 9, 24), normal(9, 70) > 0
    tensors = [torch.from_numpy(x) for x in (q, k, v)]
    assert attention(*tensors, mask=torch.from_numpy(mask), out=out) is out
    assert_near(out.numpy(), oracle(q, k, v, mask))


def cache(row_bytes, format, copy=False):
    return pack_quantized(np.zeros((2, 70, row_bytes), np.uint8), format, copy=copy)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": normal(32)}, ValueError, r"q has shape \(32,\)"),
        ({"q": normal(2, 6, 9, 31)}, ValueError, "q and k differ in depth"),
        ({"q": normal(2, 5, 9, 32)}, ValueError, "q's heads are no multiple of k's"),
        ({"v": normal(2, 2, 69, 24)}, ValueError, "k and v differ in their number of keys"),
        ({"v": normal(2, 3, 70, 24)}, ValueError, "k and v differ in their number of heads"),
        ({"k": normal(3, 2, 70, 32)}, ValueError, "batch sizes do not broadcast"),
        ({"q": normal(2, 6, 9, 1025), "k": normal(2, 70, 1025)}, ValueError, "depth"),
        ({"q": np.ones((2, 6, 9, 32))}, TypeError, "q has dtype float64"),
        ({"v": np.ones((2, 70, 24), np.uint8)}, TypeError, "v has dtype uint8"),
        ({"q": cache(34, "q8_0")}, TypeError, "only k and v may be quantized"),
        ({"k": cache(34, "q8_0", copy=True)}, TypeError, "k is .*copy=False"),
        ({"v": pack(normal(2, 24, 70), copy=False)}, TypeError, "v is .*must be an array"),
        ({"q": normal(2, 6, 9, 256), "k": cache(144, "q4_k")}, ValueError, "q4_k"),
        ({"mask": normal(9, 69)}, ValueError, r"mask has shape \(9, 69\)"),
        ({"mask": normal(2, 9, 70)}, ValueError, "mask has shape"),
        ({"mask": normal(1, 2, 6, 9, 70)}, ValueError, "mask has shape"),
        ({"mask": np.ones(70, np.int64)}, TypeError, "mask has dtype int64"),
        ({"scale": np.nan}, ValueError, "scale is nan"),
        ({"scale": "1"}, TypeError, "scale is '1'"),
        ({"softcap": 0}, ValueError, "softcap is 0"),
        ({"alibi": [1, 2]}, ValueError, "alibi has shape .* 6 heads"),
        ({"sinks": np.ones(6, complex)}, TypeError, "sinks has dtype complex"),
        ({"out": np.ones((2, 6, 9, 32), np.float32)}, ValueError, "out has shape"),
        ({"out": np.ones((2, 6, 9, 24), np.int32)}, TypeError, "dtype of out is int32"),
    ],
)
def test_refusals_name_the_argument_and_leave_out_alone(change, error, message):
    given = dict(zip("qkv", operands(), strict=True), out=np.ones((2, 6, 9, 24), np.float32))
    given |= change
    with pytest.raises(error, match=message):
        attention(**given)
    assert (given["out"] == 1).all()
