"""Compiled problems on AMX, or on its model where the CPU lacks it."""

import subprocess

import numpy as np
import pytest
from compiling import Compiled, product, random_matrix, refusal, run

BF16 = "amx_16x16x32_f32_bf16"


def on_amx(types, shape, *flags):
    target = "graniterapids" if types == "f16" else "sapphirerapids"
    compiled = Compiled(types, shape, *flags, target=target)
    assert "intrinsic=amx" in compiled.plan
    return compiled


@pytest.mark.parametrize("types", ["bf16", "f16", "i8", "u8i8"])
def test_dynamic(types):
    compiled = on_amx(types, "?x?x?")
    for at_end in (False, True):
        for size in [
            (1, 1, 1),
            (7, 17, 3),
            (4, 4, 0),
            (33, 131, 2500),
            (150, 9, 64),
            (64, 1100, 65),
        ]:
            compiled.check(*size, at_end=at_end)


@pytest.mark.parametrize(
    ("types", "size", "flags"),
    [
        ("bf16", (128, 96, 256), []),
        ("bf16", (9, 200, 4500), ["--transpose-b"]),
        ("i8", (70, 113, 301), ["--transpose-a"]),
        ("u8i8", (300, 7, 4200), ["--transpose-a", "--transpose-b"]),
        ("bf16", (5, 7, 3), ["--intrinsic", BF16]),
        ("bf16", (61, 83, 2201), ["--intrinsic", BF16, "--tile", "48x16"]),
        ("bf16", (61, 83, 2201), ["--intrinsic", BF16, "--tile", "16x48"]),
    ],
)
def test_static(types, size, flags):
    on_amx(types, "x".join(map(str, size)), *flags).check(*size)


def test_epilogue():
    compiled = on_amx("bf16", "?x?x?", "--epilogue", "beta=2,bias,relu")
    rng = np.random.default_rng(1)
    a_type, b_type, sums = compiled.types
    a, b = random_matrix(rng, (45, 1300), a_type), random_matrix(rng, (1300, 70), b_type)
    c, bias = random_matrix(rng, (45, 70), sums), random_matrix(rng, (70,), sums)
    expected = np.maximum(product(a, b, sums) + 2 * c + bias, 0)
    np.testing.assert_array_equal(compiled(a, b, c, bias), expected)


def test_a_tile_must_fit_the_eight_registers():
    flags = ["--types", "bf16", "--target", "sapphirerapids", "--intrinsic", BF16]
    assert "needs 11, and there are 8" in refusal(*flags, "--tile", "48x32")
    assert "not a whole number" in refusal(*flags, "--tile", "24x32")


def test_small_static_problem_leaves_amx_alone_and_so_needs_no_library():
    done = run("--types", "bf16", "--shape", "64x64x64", "--target", "sapphirerapids", "-o", "a.o")
    assert b"intrinsic=avx512" in done.stderr
    assert subprocess.check_output(["llvm-nm-22", "--undefined-only", "a.o"]) == b""
