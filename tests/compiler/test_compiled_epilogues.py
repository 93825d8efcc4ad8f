"""Chains of epilogue steps, against the same steps in NumPy."""

import math

import numpy as np
import pytest
from compiling import Compiled, product, random_matrix
from ml_dtypes import bfloat16

M, N, K = 19, 21, 30
RESULTS = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "bf16": bfloat16}
RESULTS |= {"i32": np.int32, "i8": np.int8}
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2)),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
# Each way from sums to C: straight from registers, through a loop, and transposed.
WAYS = [(f"{M}x{N}x{K}",), ("?x?x?",), ("?x?x?", "--tile", "16x3")]


def follow(chain, x, c, rng, math_type):
    """Gives the expected result, and the operands that it drew."""
    operands = []
    for step in chain.split(","):
        name, _, text = step.partition("=")
        numbers = [x.dtype.type(number) for number in text.split(":") if number]
        if name in ("scale", "bias", "mul", "add"):
            shape = x.shape if name in ("mul", "add") else x.shape[1]
            operands.append(rng.integers(-3, 4, shape).astype(math_type))
            x = x * operands[-1] if name in ("scale", "mul") else x + operands[-1]
        elif name == "alpha":
            x = x * numbers[0]
        elif name == "beta":
            x = x + numbers[0] * c.astype(x.dtype)
        elif name == "clamp":
            x = np.clip(x, *numbers)
        elif name == "requantize":
            x = np.clip(np.rint(x / numbers[0]) + numbers[1], -128, 127)
        else:
            x = ACTIVATIONS[name](x)
    return x, operands


@pytest.mark.parametrize("way", WAYS, ids=["static", "dynamic", "swapped"])
@pytest.mark.parametrize("target", ["haswell", "znver4"])
@pytest.mark.parametrize(
    ("types", "chain", "result"),
    [
        ("f32", "beta=1", "f32"),
        ("f32", "alpha=0.5,scale,beta=-2,bias", "f32"),
        ("f16", "bias,relu,add", "f16"),
        ("bf16", "beta=2,mul,clamp=-7:40.5", "bf16"),
        ("f32", "alpha=0.125,gelu,mul", "f32"),
        ("f64", "alpha=0.125,gelu_tanh,add,silu,bias,bias", "f64"),
        ("i16", "alpha=3,beta=-1,bias,clamp=-2000000000:7", "i32"),
        ("i8", "scale,bias,relu", "f32"),
        ("u8i8", "bias,requantize=1024:-3", "i8"),
        ("f32", "requantize=2:100", "i8"),
    ],
)
def test_chain(types, chain, result, target, way):
    if types == "f64" and "--tile" in way:
        way = (*way[:-1], "8x3")
    compiled = Compiled(types, *way, "--epilogue", chain, "--out-type", result, target=target)
    rng = np.random.default_rng(1)
    a_type, b_type, sums = compiled.types
    a, b = random_matrix(rng, (M, K), a_type), random_matrix(rng, (K, N), b_type)
    c = random_matrix(rng, (M, N), RESULTS[result])
    x = product(a, b, sums).astype(np.int32 if result == "i32" else np.float64)
    math_type = RESULTS[result] if result in ("f64", "i32") else np.float32
    expected, operands = follow(chain, x, c, rng, math_type)
    actual = compiled(a, b, c, *operands)
    if "gelu" in chain:
        tolerance = 64 * np.finfo(RESULTS[result]).eps
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected.astype(RESULTS[result]))


def test_zero_factors_ignore_nan():
    nans = np.full((3, 3), np.nan, np.float32)
    ones = np.ones((3, 3), np.float32)
    assert (Compiled("f32", "3x3x3", "--epilogue", "beta=0")(ones, ones, nans) == 3).all()
    assert (Compiled("f32", "3x3x3", "--epilogue", "alpha=0,beta=1")(nans, ones, ones) == 1).all()


def test_swizzled_sums_add_to_c():
    flags = ["--intrinsic", "avx512vnni_16x16x2_i32_i8", "--epilogue", "beta=1"]
    rng = np.random.default_rng(2)
    a, b = random_matrix(rng, (37, 1501), np.int8), random_matrix(rng, (1501, 50), np.int8)
    c = random_matrix(rng, (37, 50), np.int32)
    result = Compiled("i8", "?x?x?", *flags, target="cascadelake")(a, b, c)
    np.testing.assert_array_equal(result, c + product(a, b, np.int32))
