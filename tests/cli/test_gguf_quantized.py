"""Block formats and experts, against the `gguf` package's dequantization."""

import json

import ml_dtypes
import numpy as np
import pytest
from blocks import F16_SCALES, Format, Later, Type
from command import assert_same, matmul, refused_matmul, small, succeed
from gguf_files import tensor, write_model, write_raw


def write_random_weights(kind, *shape):
    """Writes m.gguf:w as random bytes with finite scales, and returns its values."""
    fmt = Format(kind, np.random.default_rng(3))
    data = fmt.random(*shape)
    write_model({"w": (data, kind)})
    return fmt.values(data)


def gaussian(*shape):
    return np.random.default_rng(4).standard_normal(shape, "f4")


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.sum((actual - expected) ** 2) < 1e-4 * np.sum(expected**2)


@pytest.mark.parametrize(
    "kind", [kind for kind in F16_SCALES if isinstance(kind, Type)], ids=lambda kind: kind.name
)
def test_every_format(kind):
    w, x = write_random_weights(kind, 77, 512), gaussian(2, 5, 512)
    batch = matmul(x, "m.gguf:w")
    assert_close(batch, x @ w.T)
    assert_same(matmul(x[1, 3], "m.gguf:w", "--threads", "1"), batch[1, 3])


def test_types_that_the_gguf_package_cannot_write():
    fmt, x = Format(Later.Q2_0, np.random.default_rng(3)), gaussian(5, 128)
    blocks = fmt.random(7, 128)
    write_raw(tensors=[tensor(sizes=(128, 7), ggml_type=fmt.type)], data=blocks.tobytes())
    assert_close(matmul(x, "m.gguf:w"), x @ fmt.values(blocks).T)

    w = gaussian(7, 128).astype(ml_dtypes.float8_e4m3fn)
    write_raw(tensors=[tensor(sizes=(128, 7), ggml_type=43)], data=w.tobytes())
    assert_close(matmul(x, "m.gguf:w"), x @ w.astype("f8").T)
    assert "only the second operand" in refused_matmul("m.gguf:w", x.T)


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
