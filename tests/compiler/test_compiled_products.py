"""Compiled problems against NumPy: every type and target, static and dynamic."""

import random
import subprocess

import pytest
from compiling import TARGETS, TYPES, Compiled, run

# These cross the edges of tiles and of depth blocks, and wake a second thread.
SIZES = [(1, 1, 1), (7, 17, 3), (13, 70, 9), (4, 4, 0), (0, 5, 3), (33, 131, 2500), (150, 9, 64)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("types", TYPES)
def test_dynamic(types, target):
    compiled = Compiled(types, target=target)
    for at_end in (False, True):
        for size in SIZES:
            compiled.check(*size, at_end=at_end)


@pytest.mark.parametrize("seed", range(120))
def test_random_problem(seed):
    rng = random.Random(seed)
    sizes = [int(2 ** rng.uniform(0, most)) for most in (8, 9, 12)]
    is_static = [seed % 2 == 0 or rng.random() < 0.5 for _ in sizes]
    shape = "x".join(
        str(size) if fixed else "?" for size, fixed in zip(sizes, is_static, strict=True)
    )
    flags = [
        flag for flag in ("--transpose-a", "--transpose-b", "--ukernels") if rng.random() < 0.3
    ]
    compiled = Compiled(rng.choice(list(TYPES)), shape, *flags, target=rng.choice(list(TARGETS)))
    compiled.check(*sizes, at_end=seed % 4 < 3)


@pytest.mark.parametrize("size", [(1, 4100, 600), (3000, 1, 700), (4500, 140, 600), (5, 6, 0)])
@pytest.mark.parametrize("types", ["f32", "i8"])
def test_static_problems_of_several_blocks(types, size):
    Compiled(types, "x".join(map(str, size))).check(*size)


def test_dynamic_problem_of_several_blocks_each_way():
    Compiled("f32").check(9000, 150, 530)


@pytest.mark.parametrize(
    ("types", "target", "flag", "value", "shown"),
    [
        ("bf16", "znver4", "--tile", "29x16", "tile=29x16"),
        ("f32", "haswell", "--tile", "4x24", "tile=4x24"),
        ("f32", "haswell", "--tile", "16x5", "intrinsic=avx2_8x1x1_f32_f32 tile=16x5"),
        ("i8", "cascadelake", "--tile", "14x32", "tile=14x32"),
        ("u8i8", "cascadelake", "--intrinsic", "avx512vnni_16x1x4_i32_u8i8", "16x1x4"),
        ("i8", "cascadelake", "--intrinsic", "avx512vnni_16x16x2_i32_i8", "tile=16x16"),
        ("i8", "cascadelake", "--intrinsic", "avx512vnni_1x16x2_i32_i16", "1x16x2"),
        ("f64", "haswell", "--intrinsic", "sse2_1x2x1_f64_f64", "sse2"),
    ],
)
@pytest.mark.parametrize("shape", ["?x?x?", "61x83x2201"])
def test_chosen_tile_or_intrinsic(types, target, flag, value, shown, shape):
    compiled = Compiled(types, shape, flag, value, target=target)
    assert shown in compiled.plan
    compiled.check(61, 83, 2201)


@pytest.mark.parametrize("types", TYPES)
@pytest.mark.parametrize("target", ["haswell", "znver4"])
@pytest.mark.parametrize("shape", ["5x7x3", "64x64x64", "20x50x900"])
def test_small_static_problem_needs_no_library(types, target, shape):
    assert run("--types", types, "--shape", shape, "--target", target, "-o", "a.o").returncode == 0
    assert subprocess.check_output(["llvm-nm-22", "--undefined-only", "a.o"]) == b""
