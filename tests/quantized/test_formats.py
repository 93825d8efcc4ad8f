"""Every block format, against the gguf package's dequantization."""

import math

import numpy as np
import pytest
from binding import Weights
from blocks import Format, Type, assert_within, narrow, rounding_bound, widen

FLOATS = ("f32", "f16", "bf16")
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


def test_weights_come_back_bit_for_bit(library, fmt):
    for experts, n, count in ((1, 1, 1), (3, 67, 5), (1, 130, 17)):
        k = count * fmt.block
        blocks = fmt.random(experts, n, k, any_scale=True)
        assert np.array_equal(Weights(library, fmt.type, blocks, k).unpack(), blocks)


def test_runs_may_lie_apart_and_backwards(library, fmt):
    blocks = fmt.random(2, 40, 512)[::-1, ::-2]
    assert np.array_equal(Weights(library, fmt.type, blocks, 512).unpack(), blocks)


def test_each_weight_has_its_value_at_any_scale(library, fmt):
    n, k = 256, 256
    blocks = fmt.random(n, k, any_scale=True)
    w = fmt.values(blocks)
    largest_in_block = np.abs(w).reshape(n, -1, fmt.block).max(-1).repeat(fmt.block, 1)
    bound = 127 * 2.0**-20 * largest_in_block.T + 1e-42
    x = 127 * np.eye(k, dtype=np.float32)
    weights = Weights(library, fmt.type, blocks, k)
    assert_within(weights.multiply(x), 127 * w.T, bound)
    one_by_one = np.concatenate([weights.multiply(row[np.newaxis]) for row in x])
    assert_within(one_by_one, 127 * w.T, bound)


# For a block's first code: the bytes with its low bits and its high ones, and the latter's range.
FIRST_CODES = {
    Type.IQ1_S: (2, 34, 8),
    Type.IQ1_M: (0, 32, 8),
    Type.IQ2_S: (2, 66, 4),
    Type.IQ2_XS: (2, 3, 2),
    Type.IQ3_S: (2, 66, 2),
    Type.IQ2_XXS: (2, 3, 1),
    Type.IQ3_XXS: (2, 3, 1),
    Type.TQ1_0: (0, 48, 1),
}


@pytest.mark.parametrize("kind", FIRST_CODES, ids=lambda kind: kind.name.lower())
def test_every_entry_of_a_code_book(library, kind):
    fmt = Format(kind, np.random.default_rng(1))
    low, high, pages = FIRST_CODES[kind]
    blocks = fmt.random(256 * pages, 256)
    codes = np.arange(len(blocks))
    blocks[:, low] = codes % 256
    blocks[:, high] = blocks[:, high] // pages * pages + codes // 256
    w = fmt.values(blocks)
    weights = Weights(library, kind, blocks, 256)
    for m in (1, 13):
        x = fmt.whole_activations(m, 256)
        assert_within(weights.multiply(x), x @ w.T, rounding_bound(x, w))


def test_a_scale_of_nan_reaches_its_own_column_alone(library, fmt):
    blocks = fmt.random(40, fmt.block)
    spoiled = fmt.with_nan_scale(blocks[17])
    if spoiled is None:
        # MXFP4 has no such scale, and NVFP4's counts as zero, as in ggml.
        blocks[17, : 4 if fmt.type == Type.NVFP4 else 0] = 0x7F
    else:
        blocks[17] = spoiled
    weights = Weights(library, fmt.type, blocks, fmt.block)
    for m in (1, 13):
        result = weights.multiply(fmt.whole_activations(m, fmt.block))
        assert (
            np.isnan(result).tolist() == [[n == 17 and spoiled is not None for n in range(40)]] * m
        )


def test_whole_activations_leave_only_f32_rounding(library, fmt):
    for k in (fmt.block, 3 * fmt.block, 4096 + fmt.block):
        blocks = fmt.random(70, k)
        w = fmt.values(blocks)
        weights = Weights(library, fmt.type, blocks, k)
        for m in (1, 29):
            x = fmt.whole_activations(m, k)
            for name in FLOATS:
                assert_within(weights.multiply(narrow(x, name)), x @ w.T, rounding_bound(x, w))


def test_the_largest_sums_do_not_saturate(library, fmt):
    blocks = np.concatenate([fmt.random(8, 256, fill=byte) for byte in (0, 0x7F, 0x80, 0xFF, None)])
    w = fmt.values(blocks)
    x = np.concatenate([np.where(w < 0, -127, 127), np.full((1, 256), -127)]).astype(np.float32)
    weights = Weights(library, fmt.type, blocks, 256)
    # Sums of one sign round the worst, and a constant run can cancel its minimum.
    bound = 8 * rounding_bound(x, np.abs(w).max(keepdims=True))
    assert_within(weights.multiply(x), x @ w.T, bound)


def test_any_m_and_n(library, fmt):
    k = 2 * fmt.block
    blocks = fmt.random(1030, k)
    w = fmt.values(blocks)
    x = fmt.whole_activations(300, k)
    expected, bound = x @ w.T, rounding_bound(x, w)
    shapes = [(1 + n % 25, n) for n in range(1, 131)] + [(1, 1030), (27, 1030), (300, 33)]
    for m, n in shapes:
        actual = Weights(library, fmt.type, blocks[:n], k).multiply(x[:m])
        assert_within(actual, expected[:m, :n], bound[:m, :n])


def test_gaussian_activations_are_within_the_error_of_8_bits(library, fmt):
    blocks = fmt.random(200, 1024)
    w = fmt.values(blocks)
    weights = Weights(library, fmt.type, blocks, 1024)
    for name in FLOATS:
        x = narrow(fmt.rng.standard_normal((33, 1024)), name)
        expected = widen(x) @ w.T
        error = weights.multiply(x) - expected
        assert np.mean(error**2) / np.mean(expected**2) < 1e-4, name
        # The bound of docs/guarantees.md: half a step of 8 bits in each activation.
        half_steps = np.abs(widen(x)).reshape(33, -1, fmt.block).max(-1) / 254
        bound = half_steps @ np.abs(w).reshape(200, -1, fmt.block).sum(-1).T
        assert_within(error, np.zeros_like(error), bound + rounding_bound(widen(x), w))


def test_epilogues(library, fmt):
    m, n, k = 14, 37, 2304
    blocks = fmt.random(n, k)
    w = fmt.values(blocks)
    weights = Weights(library, fmt.type, blocks, k)
    x = fmt.whole_activations(m, k)
    # Brings the sums to where the activations curve.
    alpha = 1 / np.std(x @ w.T)
    scale, bias = fmt.rng.uniform(-2, 2, (2, n)).astype(np.float32)
    for name, half_ulp in zip(FLOATS, (2.0**-24, 2.0**-11, 2.0**-8), strict=True):
        for activation, function in ACTIVATIONS.items():
            out = narrow(fmt.rng.standard_normal((m, n)), name)
            expected = function(alpha * scale * (x @ w.T) - 0.5 * widen(out) + bias)
            steps = {"scale": scale, "bias": bias, "activation": activation}
            weights.multiply(x, out=out, alpha=alpha, beta=-0.5, **steps)
            bound = 3 * alpha * rounding_bound(x, w) + 1e-5 + half_ulp * np.abs(expected)
            assert_within(widen(out), expected, bound)


def test_experts(library, fmt):
    experts, used, n, k = 5, 3, 35, 512
    blocks = fmt.random(experts, n, k)
    w = fmt.values(blocks)
    weights = Weights(library, fmt.type, blocks, k)
    bias = fmt.rng.uniform(-99, 99, (experts, n)).astype(np.float32)
    for tokens, slots in ((1, 1), (1, used), (30, 1), (30, used)):
        x = fmt.whole_activations(tokens, slots, k)
        ids = fmt.rng.choice(experts, (tokens, used), p=(0.7, 0, 0.1, 0.1, 0.1)).astype(np.int32)
        rows = x[:, np.arange(used) % slots]
        expected = np.einsum("tuk,tunk->tun", rows, w[ids]) + bias[ids]
        bound = rounding_bound(rows, w[ids]) + 2.0**-23 * np.abs(expected)
        assert_within(weights.multiply(x, ids=ids, bias=bias), expected, bound)
