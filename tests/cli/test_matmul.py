"""Shapes, types and options of `innertile matmul`, against NumPy."""

import math

import numpy as np
import pytest
from command import ONE_GB, assert_same, matmul, refused_matmul, small
from ml_dtypes import bfloat16

SHAPES = [
    ((7, 3), (3, 17)),
    ((131, 301), (301, 67)),
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((3, 5), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((2, 5, 256), (256, 3)),
    ((2, 1, 5), (5, 3)),
    ((3, 5), (2, 5, 4)),
    ((2, 3, 4, 5), (2, 3, 5, 6)),
    ((2, 1, 4, 5), (3, 5, 6)),
    ((2, 3, 4, 5), (2, 1, 5, 6)),
    ((2, 3, 2, 4, 5), (3, 1, 5, 6)),
    ((1,) * 20 + (2, 3, 4), (4, 2)),
    ((0, 3), (3, 5)),
    ((4, 3), (3, 0)),
    ((4, 0), (0, 4)),
    ((2, 4, 0), (0, 4)),
    ((0, 2, 3), (1, 3, 4)),
]

ACTIVATIONS = {
    "none": lambda x: x,
    "ReLU": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu-tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
}


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(("a_shape", "b_shape"), SHAPES, ids=str)
def test_shapes_follow_numpy(a_shape, b_shape, orders):
    a = small(*a_shape).copy(order=orders[0])
    b = small(*b_shape, seed=1).copy(order=orders[1])
    assert_same(matmul(a, b), a @ b)


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_complex(dtype):
    a = (small(2, 7, 30) + 1j * small(2, 7, 30, seed=1)).astype(dtype)
    b = (small(9, 30) - 1j * small(9, 30, seed=1)).astype(dtype)
    c = a @ b.T
    assert_same(matmul(a, b, "--transpose-b", "--alpha", "2", "--c", c), 3 * c)
    assert "takes no --scale, --bias" in refused_matmul(a, b.T, "--bias", small(9))
    assert c.dtype.name in refused_matmul(a, small(30, 9))


def test_more_batch_dimensions_than_the_library_takes():
    a, b = small(*[2] * 10, 3, 4), small(*[2] * 10, 4, 2)
    assert_same(matmul(a, b), a @ b)


def test_transposes():
    a, b = small(2, 7, 5), small(2, 5, 9)
    a_t, b_t = a.mT.copy(), b.mT.copy()
    assert_same(matmul(a_t, b, "--transpose-a"), a @ b)
    assert_same(matmul(a, b_t, "--transpose-b"), a @ b)
    assert_same(matmul(a_t, b_t, "--transpose-a", "--transpose-b"), a @ b)
    assert_same(matmul(a[0, 0], b[0, :, 0], "--transpose-a", "--transpose-b"), (a @ b)[0, 0, 0])


@pytest.mark.parametrize(
    ("a_type", "b_type", "result"),
    [
        ("f8", "f8", "f8"),
        ("f2", "f2", "f4"),
        (bfloat16, bfloat16, "f4"),
        ("f4", "f2", "f4"),
        ("f2", bfloat16, "f4"),
    ],
)
def test_float_types(a_type, b_type, result):
    a, b = small(19, 70, dtype=a_type), small(70, 35, dtype=b_type)
    assert_same(matmul(a, b), a.astype(result) @ b.astype(result))


@pytest.mark.parametrize("types", [("i1", "i1"), ("u1", "i1"), ("i2", "i2")], ids=str)
def test_full_range_integers_are_exact_modulo_2_32(types):
    random = np.random.default_rng(1)
    a, b = (random.integers(np.iinfo(t).min, np.iinfo(t).max, (70, 70), t, True) for t in types)
    assert_same(matmul(a, b), (a.astype("i8") @ b.astype("i8")).astype("i4"))


@pytest.mark.parametrize(
    ("operands", "name", "result"),
    [("f4", "float16", "f2"), ("f4", "BF16", bfloat16), ("i1", "fp32", "f4")],
)
def test_out_type(operands, name, result):
    a, b = small(9, 300, dtype=operands), small(300, 20, dtype=operands)
    expected = (a.astype("f4") @ b.astype("f4")).astype(result)
    assert_same(matmul(a, b, "--out-type", name).view(result), expected)


@pytest.mark.parametrize(("operands", "result"), [("f4", "f4"), ("f8", "f8"), ("i1", "i4")])
def test_whole_epilogue(operands, result):
    a, b = small(2, 6, 11, dtype=operands), small(11, 21, dtype=operands)
    c = np.asfortranarray(small(2, 6, 21, dtype=result))
    scale, bias = small(21, dtype="i8"), small(1, 21, dtype="f2")
    options = ["--alpha", "-2", "--beta", "3", "--c", c, "--scale", scale, "--bias", bias]
    expected = np.maximum(-2 * scale * (a.astype("f8") @ b) + 3 * c + bias, 0)
    assert_same(matmul(a, b, *options, "--activation", "relu"), expected.astype(result))


def test_c_alone_is_added_and_sets_the_result_type():
    a, b, c = small(3, 4, dtype="f2"), small(4, 5, dtype="f2"), small(3, 5, dtype="f2")
    assert_same(matmul(a, b, "--c", c), a @ b + c)


def test_zero_alpha_and_beta_hide_nan():
    a, b, c = small(7, 3), small(3, 17), small(7, 17)
    assert_same(matmul(a, b, "--c", c * np.nan, "--beta", "0"), a @ b)
    assert_same(matmul(a * np.nan, b, "--c", c, "--alpha", "0"), c)


def test_one_scale_serves_every_column():
    a, b = small(3, 4), small(4, 5)
    assert_same(matmul(a, b, "--scale", np.float64(0.5)), a @ b / 2)


@pytest.mark.parametrize("dtype", ["f2", bfloat16])
def test_every_16_bit_bias_is_read_exactly(dtype):
    bias = np.arange(1 << 16, dtype="u2").view(dtype)
    result = matmul(np.zeros(1), np.zeros((1, len(bias))), "--bias", bias)
    with np.errstate(invalid="ignore"):
        assert_same(result, bias.astype("f8"))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    a, b = small(9, 8) / 4, small(8, 33)
    expected = ACTIVATIONS[name](a.astype("f8") @ b)
    np.testing.assert_allclose(matmul(a, b, "--activation", name), expected, rtol=1e-5, atol=2e-6)


def test_bits_do_not_depend_on_threads():
    random = np.random.default_rng(2)
    a, b = random.standard_normal((300, 2000), "f4"), random.standard_normal((2000, 300), "f4")
    alone = matmul(a, b, "--threads", "1")
    assert np.all(np.abs(alone - a.astype("f8") @ b) <= 1e-5 * (np.abs(a) @ np.abs(b)))
    assert_same(matmul(a, b, "--threads", "5", env={"INNERTILE_THREADS": "5"}), alone)


def test_inner_sizes_that_differ():
    assert refused_matmul(small(128, 768), small(3072, 768)) == (
        "innertile: cannot multiply a.npy (128×768) by b.npy (3072×768): "
        "inner sizes differ; try --transpose-b"
    )


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "options", "ending"),
    [
        ((4, 2), (4, 3), [], "try --transpose-a"),
        ((4, 2), (3, 4), [], "try --transpose-a --transpose-b"),
        ((2, 4), (4, 3), ["--transpose-b"], "drop --transpose-b"),
        ((2, 3), (4, 5), [], "inner sizes differ"),
        ((3,), (4,), [], "inner sizes differ"),
        ((2, 4, 4), (3, 4, 4), [], "batch sizes 2 and 3 differ, and neither is 1"),
        ((), (4, 4), [], "use --alpha"),
    ],
)
def test_shapes_that_do_not_fit(a_shape, b_shape, options, ending):
    assert refused_matmul(small(*a_shape), small(*b_shape), *options).endswith(ending)


@pytest.mark.parametrize(
    ("a_type", "b_type", "advice"),
    [
        ("i8", "f8", "convert a.npy with .astype(numpy.float64)"),
        ("f8", "f4", "convert b.npy with .astype(numpy.float64)"),
        ("i8", "i8", "convert both with .astype(numpy.float64)"),
        ("f2", "i4", "convert b.npy with .astype(numpy.float32)"),
        ("u1", "u1", "convert both with .astype(numpy.int16)"),
        ("i2", "bool", "convert b.npy with .astype(numpy.int16)"),
        ("f4", "i1", "give --scale"),
    ],
)
def test_types_with_no_kernel(a_type, b_type, advice):
    message = refused_matmul(small(2, 2, dtype=a_type), small(2, 2, dtype=b_type))
    assert f"a.npy ({np.dtype(a_type)}) by b.npy ({np.dtype(b_type)})" in message
    assert message.endswith(advice)


@pytest.mark.parametrize(
    ("dtype", "options", "cause"),
    [
        ("f4", ["--beta", "1"], "--beta requires --c"),
        ("f4", ["--alpha", "0,5"], "--alpha: '0,5' has a comma"),
        ("f4", ["--alpha", ""], "--alpha: the value is empty"),
        ("f4", ["--threads", "-1"], "--threads"),
        ("f4", ["--threads", "1,2"], "--threads"),
        ("f4", ["--activation", "tanh"], "unknown activation 'tanh'"),
        ("f4", ["--out-type", "f8"], "unknown type 'f8'"),
        ("f4", ["--out-type", "i32"], "one of: f32, f16, bf16"),
        ("f4", ["--c", small(4, 2)], "c.npy (4×2) as --c: the result is 2×4"),
        ("f4", ["--c", np.zeros((2, 4))], "c.npy (float64) as --c"),
        ("f4", ["--bias", small(2)], "c.npy (2) as --bias"),
        ("f4", ["--scale", small(4, 1)], "c.npy (4×1) as --scale"),
        ("f4", ["--ids", np.zeros((2, 1), int)], "--ids needs experts"),
        ("i1", ["--alpha", "0.5"], "try --out-type f32"),
        ("i1", ["--scale", np.full(4, 0.5)], "try --out-type f32"),
        ("i1", ["--bias", np.full(4, 2**31)], "try --out-type f32"),
        ("i1", ["--activation", "gelu"], "try --out-type f32"),
    ],
)
def test_bad_options(dtype, options, cause):
    assert cause in refused_matmul(small(2, 3, dtype=dtype), small(3, 4, dtype=dtype), *options)


@pytest.mark.parametrize(("size", "cause"), [(10**5, "out of memory"), (2**40, "too large")])
def test_result_too_large(size, cause):
    a, b = np.empty((size, 0), "f4"), np.empty((0, size), "f4")
    assert cause in refused_matmul(a, b, limits=ONE_GB)
