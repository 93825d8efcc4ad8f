"""Block formats and experts, against the `gguf` package's dequantization."""

import json

import gguf
import numpy as np
import pytest
from gguf_files import write_model
from harness import assert_same, matmul, refused_matmul, small, succeed

Type = gguf.GGMLQuantizationType
# Where each format keeps its f16 scales. MXFP4 has an exponent in its first byte instead.
SCALE_OFFSETS = {
    Type.Q4_0: [0],
    Type.Q4_1: [0, 2],
    Type.Q5_0: [0],
    Type.Q5_1: [0, 2],
    Type.Q8_0: [0],
    Type.Q2_K: [80, 82],
    Type.Q3_K: [108],
    Type.Q4_K: [0, 2],
    Type.Q5_K: [0, 2],
    Type.Q6_K: [208],
    Type.IQ2_XXS: [0],
    Type.IQ2_XS: [0],
    Type.IQ2_S: [0],
    Type.IQ3_XXS: [0],
    Type.IQ3_S: [0],
    Type.IQ4_NL: [0],
    Type.IQ4_XS: [0],
    Type.MXFP4: [],
}


def write_random_weights(kind, *shape):
    """Writes m.gguf:w as random bytes with finite scales, and returns its values."""
    random = np.random.default_rng(3)
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (np.prod(shape) // values, size), "u1")
    for offset in SCALE_OFFSETS[kind]:
        scales = random.uniform(-0.02, 0.02, (len(blocks), 1)).astype("f2")
        blocks[:, offset : offset + 2] = scales.view("u1")
    if kind == Type.MXFP4:
        blocks[:, 0] = random.integers(122, 126, len(blocks))
    data = blocks.reshape(*shape[:-1], -1)
    write_model({"w": (data, kind)})
    return gguf.dequantize(data, kind).astype("f8")


def gaussian(*shape):
    return np.random.default_rng(4).standard_normal(shape, "f4")


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.sum((actual - expected) ** 2) < 1e-4 * np.sum(expected**2)


@pytest.mark.parametrize("kind", SCALE_OFFSETS, ids=lambda kind: kind.name)
def test_every_format(kind):
    w, x = write_random_weights(kind, 77, 512), gaussian(2, 5, 512)
    batch = matmul(x, "m.gguf:w")
    assert_close(batch, x @ w.T)
    assert_same(matmul(x[1, 3], "m.gguf:w", "--threads", "1"), batch[1, 3])


@pytest.mark.parametrize("shape", [(256,), (3, 20, 256)], ids=str)
def test_vector_and_batch_of_weights(shape):
    w, x = write_random_weights(Type.Q8_0, *shape), gaussian(200, 256)
    assert_close(matmul(x, "m.gguf:w"), x @ (w.mT if w.ndim > 1 else w))


def test_epilogue_on_f16_activations():
    w, x = write_random_weights(Type.Q4_0, 40, 64), gaussian(64, 9).astype("f2")
    options = ["--transpose-a", "--bias", gaussian(40), "--activation", "relu", "--out-type", "f16"]
    assert_close(matmul(x, "m.gguf:w", *options), np.maximum(x.T @ w.T + gaussian(40), 0))


@pytest.mark.parametrize("shape", [(96, 40), (3, 96, 40)], ids=str)
def test_i8_weights_with_column_scales(shape):
    w, x, scale = small(*shape, dtype="i1"), gaussian(9, 96), gaussian(40)
    assert_close(matmul(x, w, "--scale", scale), x @ w.astype("f8") * scale)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("slots", [(), (1,), (2,)], ids=str)
def test_experts(slots, order):
    w, x = write_random_weights(Type.Q4_K, 4, 40, 256), gaussian(5, *slots, 256).copy(order=order)
    ids = np.array([[0, 0], [0, 1], [3, 1], [1, 3], [3, 3]], order=order)
    bias = gaussian(4, 40)
    expected = (w[ids] @ x.reshape(5, -1, 256, 1))[..., 0] + bias[ids]
    assert_close(matmul(x, "m.gguf:w", "--ids", ids, "--bias", bias), expected)


def test_dense_experts_from_npy():
    x, w, ids = small(3, 16), small(4, 16, 10), np.array([[3, 0], [2, 2], [0, 1]], "u1")
    expected = np.einsum("tk,tukn->tun", x, w[ids]) + small(10)
    assert_same(matmul(x, w, "--ids", ids, "--bias", small(10)), expected)


def test_block_format_is_only_for_weights():
    write_random_weights(Type.Q8_0, 32, 32)
    assert "only the second operand" in refused_matmul("m.gguf:w", small(32, 2))


def test_bench_of_a_model():
    write_random_weights(Type.Q4_K, 64, 256)
    assert "q4_k" in json.dumps(json.loads(succeed("bench", "--json", "m.gguf")))
