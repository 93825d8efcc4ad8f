import copy
import pickle
from pathlib import Path

import gguf
import innertile
import numpy as np
import pytest
from innertile import matmul, matmul_id, pack, pack_quantized, quantize
from ml_dtypes import bfloat16
from operands import assert_same, exact, normal, small

STORED = Path(__file__).with_name("weights_version_1.pickle")
DENSE = [np.float32, np.float64, np.float16, bfloat16, np.int8, np.int16]


def gguf_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def assert_near(result, x, b):
    """Rounding x to 8 bits moves each value by at most 1/254 of the largest."""
    bound = np.abs(x).max() / 254 * np.abs(b).sum(axis=-2, keepdims=True) + 1e-4
    assert (np.abs(result - x.astype(float) @ b) <= bound).all()


@pytest.mark.parametrize("name", ["q8_0", "q4_0"])
def test_quantize_gives_ggmls_bytes(name):
    b = normal(2, 96, 900)
    b[0, :32, 0] = 0
    b[0, :32, 1] = np.arange(32) - 0.5
    b[0, 0, 1] = 127
    expected = gguf.quantize(b.swapaxes(1, 2).copy(), gguf_type(name))
    assert_same(quantize(b, name).unpack(), expected)


def test_quantize_to_int8():
    b, x = normal(70, 33) * np.arange(33, dtype="f"), normal(5, 70)
    w = quantize(b, "int8")
    values = w.unpack() * w.scale
    assert (np.abs(values - b) <= np.abs(b).max(axis=0) / 253.9).all()
    assert_near(matmul(x, w), x, values)


@pytest.mark.parametrize("name", ["Q4_K", "q6_k", "iq4_nl"])
def test_weights_as_gguf_gives_them(name):
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[gguf_type(name)]
    # Bytes under 32 make small, finite scales, wherever those lie.
    data = np.random.default_rng(0).integers(
        0, 32, (2, 19, 512 // block_values * block_bytes), "u1"
    )
    w, x = pack_quantized(np.asfortranarray(data), name), normal(2, 5, 512)
    assert (w.shape, w.format) == ((2, 512, 19), name.lower())
    assert_near(matmul(x, w), x, gguf.dequantize(data, gguf_type(name)).swapaxes(1, 2))


@pytest.mark.parametrize("slots", [(), (1,), (2,), (4,)])
def test_experts(slots):
    b, x, bias, scale = small(5, 40, 21), small(7, *slots, 40), small(5, 21), small(21)
    ids = np.random.default_rng(0).integers(0, 5, (4, 7)).T
    rows = np.tile(x.reshape(7, -1, 40), (1, 4, 1))[:, :4]
    expected = exact(rows[:, :, None], b[ids])[:, :, 0]
    assert_same(matmul_id(x, pack(b), ids), expected)
    assert_same(matmul_id(x, pack(b), ids, scale=scale, bias=bias), expected * scale + bias[ids])


def test_quantized_experts():
    w, x = quantize(normal(3, 64, 10), "q4_0"), normal(2, 1, 64)
    b = gguf.dequantize(w.unpack(), gguf_type("q4_0")).swapaxes(1, 2)
    ids = np.array([[0, 0], [2, 1]])
    assert_near(matmul_id(x, w, ids)[:, :, None], x[:, :, None], b[ids])


def one_of_each():
    """What the stored pickle holds, so it must not change."""
    b = np.arange(2 * 32 * 3).reshape(2, 32, 3) % 16 - 8
    b[:, 0] = -8
    columns = b[0].T + 8
    one = np.full((3, 1), 1, "<f2").view("u1")
    q4_0 = np.hstack([one, (columns[:, :16] | columns[:, 16:] << 4).astype("u1")])
    return [
        *((pack(b.astype(dtype)), b) for dtype in DENSE),
        (pack(b[0].astype(np.int8), scale=[1, 2, 3]), b[0] * [1, 2, 3]),
        (pack_quantized(q4_0, "q4_0"), b[0]),
    ]


def test_a_pickle_of_version_1_still_opens():
    for stored, (fresh, b) in zip(pickle.loads(STORED.read_bytes()), one_of_each(), strict=True):
        assert repr(stored) == repr(fresh)
        assert_same(stored.unpack(), fresh.unpack())
        np.testing.assert_allclose(matmul(np.eye(32, dtype=np.int8), stored), b, rtol=1e-3)


def test_pickles_and_copies_keep_every_bit():
    empty = [pack(small(0, 3)), pack(small(3, 0)), quantize(small(0, 3), "int8")]
    for w in [w for w, _ in one_of_each()] + empty:
        for other in (pickle.loads(pickle.dumps(w)), copy.deepcopy(w)):
            assert_same(other.unpack(), w.unpack())
            assert_same(other.scale, w.scale)


def test_a_pickle_loads_for_another_cpu(run_python, tmp_path):
    b, x = small(70, 50, dtype=np.int8), small(3, 70, dtype=np.int8)
    (tmp_path / "w").write_bytes(pickle.dumps((x, pack(b))))
    code = (
        "import pickle, innertile; print(innertile.matmul(*pickle.load(open('w', 'rb'))).tolist())"
    )
    done = run_python("-c", code, INNERTILE_TARGET="x86-64")
    assert done.stdout.strip() == str(exact(x, b, int).tolist())


def test_a_pickle_from_a_later_release_is_refused():
    restore, (version, fields) = pack(small(2, 2)).__reduce__()
    with pytest.raises(ValueError, match=r"format version 2.*upgrade"):
        restore(version + 1, fields)


X = small(2, 32)


def experts():
    return pack(small(3, 32, 4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pack(small(3)), ValueError, r"b has shape \(3,\)"),
        (lambda: pack(X.astype(int)), TypeError, "b has dtype int64"),
        (lambda: pack(X, scale=np.ones(32)), TypeError, "scale is for int8"),
        (lambda: pack(X.astype("i1"), scale=np.ones(2)), ValueError, r"scale has shape \(2,\)"),
        (lambda: pack_quantized(X.astype("u1"), "q4_0"), ValueError, "data has rows of 32 bytes"),
        (lambda: pack_quantized(X, "q4_0"), TypeError, "data has dtype float32"),
        (lambda: pack_quantized(X.astype("u1"), "q9"), ValueError, "format is 'q9'"),
        (lambda: quantize(X, "q3_k"), ValueError, "format is 'q3_k'"),
        (lambda: quantize(X, "q8_0"), ValueError, "b has K = 2.*multiple of 32"),
        (lambda: quantize(X * np.nan, "int8"), ValueError, "b has a value that is NaN"),
        (lambda: quantize(X.T * 1e9, "q4_0"), ValueError, "b has a value that is too large"),
        (lambda: matmul(X.astype(float), experts()), TypeError, "a has dtype float64"),
        (lambda: matmul(X, pack(X.T.astype("i1"))), TypeError, "packed with a scale"),
        (lambda: matmul(experts(), X), TypeError, "a has dtype object"),
        (lambda: matmul_id(X, X.T, [[0], [0]]), TypeError, "w must be packed"),
        (lambda: matmul_id(X.T, experts(), [[0]]), ValueError, r"x has shape \(32, 2\)"),
        (lambda: matmul_id(X, experts(), [[0]]), ValueError, r"ids has shape \(1, 1\)"),
        (lambda: matmul_id(X, experts(), [[0.0], [0.0]]), TypeError, "ids has dtype float64"),
        (lambda: matmul_id(X, experts(), [[0], [-1]]), ValueError, "expert -1 for token 1"),
        (lambda: matmul_id(X, experts(), [[2**32], [0]]), ValueError, "4294967296 for token 0"),
        (lambda: innertile.set_num_threads(-1), ValueError, "n is -1"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
