"""float8_e4m3fn, which is a type for b, k and v."""

import pickle

import numpy as np
import pytest
from innertile import attention, explain, matmul, matmul_id, pack
from ml_dtypes import float8_e4m3fn
from operands import assert_same, exact, normal, small


@pytest.mark.parametrize("prepare", [np.asarray, pack, lambda b: pack(b, copy=False)])
def test_every_value_of_b(prepare):
    b = np.arange(256, dtype=np.uint8).view(float8_e4m3fn)[None]
    a = np.ones((1, 1), np.float32)
    assert "f8_e4m3" in explain(a, prepare(b))
    assert_same(matmul(a, prepare(b)), b.astype(np.float32))


@pytest.mark.parametrize("a_type", [np.float32, np.float16, np.int8, float8_e4m3fn])
@pytest.mark.parametrize("b_type", [np.float32, float8_e4m3fn])
def test_products(a_type, b_type):
    a, b = small(9, 70, dtype=a_type), small(70, 33, dtype=b_type)
    for right in (b, pack(b)):
        assert_same(matmul(a, right), exact(a, b))


def test_pickled_experts():
    x, b = small(2, 40), small(3, 40, 7, dtype=float8_e4m3fn)
    experts = pickle.loads(pickle.dumps(pack(b)))
    assert experts.format == "f8_e4m3"
    assert_same(experts.unpack().view(np.uint8), b.view(np.uint8))
    assert_same(matmul_id(x, experts, [[2], [2]])[:, 0], exact(x, b[2]))


def test_a_tensor():
    import torch

    a, b = small(3, 8), small(8, 5)
    assert_same(matmul(a, torch.from_numpy(b).to(torch.float8_e4m3fn)), exact(a, b))


def test_keys_and_values():
    q, (k, v) = normal(5, 32), normal(2, 70, 32).astype(float8_e4m3fn)
    shares = np.exp(q @ k.astype(np.float64).T / np.sqrt(32))
    expected = shares @ v.astype(np.float64) / shares.sum(1, keepdims=True)
    np.testing.assert_allclose(attention(q, k, v), expected, atol=2e-5)


def test_it_is_no_type_for_queries_or_results():
    x = small(4, 4, dtype=float8_e4m3fn)
    with pytest.raises(TypeError, match="q has dtype float8_e4m3fn"):
        attention(x, x, x)
    with pytest.raises(TypeError, match="out_dtype is float8_e4m3fn"):
        matmul(x, x, out_dtype="f8_e4m3")
