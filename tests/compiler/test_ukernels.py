"""Built-in and users' ukernels: that they are right, and that they are what ran."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from compiling import ROOT, Compiled, emit, product, random_matrix, refusal

AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512cd", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
VNNI = [*AVX512, "-mavx512vnni"]
EXAMPLE = ROOT / "examples/compiled/my_ukernel.c"
PARAMETERS = "const void* l, long s, const void* r, void* acc, long t, int m, int n, int k"

BUILT_IN = [
    ("f32", "haswell", "avx2_1x8x1_f32_f32", "f32.c", AVX2),
    ("f16", "haswell", "avx2_1x8x1_f32_f32_from_f16", "f32.c", [*AVX2, "-DFROM_F16"]),
    ("i16", "haswell", "avx2_1x8x2_i32_i16", "i16.c", AVX2),
    ("f32", "skylake-avx512", "avx512_1x16x1_f32_f32", "f32.c", AVX512),
    ("f16", "znver4", "avx512_1x16x1_f32_f32_from_f16", "f32.c", [*AVX512, "-DFROM_F16"]),
    ("i8", "skylake-avx512", "avx512_1x16x2_i32_i16", "i16.c", AVX512),
    ("i16", "cascadelake", "avx512vnni_1x16x2_i32_i16", "i16.c", VNNI),
    ("i8", "cascadelake", "avx512vnni_16x16x2_i32_i8", "i8.c", VNNI),
    ("bf16", "znver4", "avx512bf16_1x16x2_f32_bf16", "bf16.c", [*AVX512, "-mavx512bf16"]),
]
each_built_in = pytest.mark.parametrize(("types", "target", "name", "source", "flags"), BUILT_IN)


def bitcode(source, *flags):
    Path("mine.c").write_text(source)
    command = ["clang-22", "-O2", "-Xclang", "-disable-llvm-passes", "-ffreestanding", "-emit-llvm"]
    subprocess.run([*command, *flags, "-c", "mine.c", "-o", "mine.bc"], check=True)
    return "mine.bc"


def choose(name):
    return ["--intrinsic", name.removesuffix("_from_f16")]


@each_built_in
def test_built_in_ukernel_is_right(types, target, name, source, flags):
    compiled = Compiled(types, "?x?x?", "--ukernels", *choose(name), target=target)
    assert f"kernel=innertile_ukernel_{name} " in compiled.plan
    for size in [(1, 1, 1), (35, 67, 19), (20, 70, 2300)]:
        compiled.check(*size)


@each_built_in
def test_built_in_ukernel_is_what_runs(types, target, name, source, flags):
    """The embedded code is its source's, and a fault planted in that source reaches the result."""
    path = ROOT / "ukernels" / source
    common = ["--types", types, "--target", target, *choose(name)]
    embedded = emit("asm", *common, "--ukernels")
    from_source = emit("asm", *common, "--ukernel-file", bitcode(f'#include "{path}"', *flags))
    generated = emit("asm", *common)
    code = [text.partition(".Lfunc_end")[0] for text in (embedded, from_source, generated)]
    assert code[0] == code[1] != code[2]

    twice = f"""
        #define innertile_ukernel_{name} once
        #include "{path}"
        #undef innertile_ukernel_{name}
        void innertile_ukernel_{name}({PARAMETERS}) {{
          once(l, s, r, acc, t, m, n, k);
          once(l, s, r, acc, t, m, n, k);
        }}"""
    own = ["--ukernel-file", bitcode(twice, *flags)]
    compiled = Compiled(types, "?x?x?", *own, *choose(name), target=target)
    rng = np.random.default_rng(0)
    a_type, b_type, sums = compiled.types
    a, b = random_matrix(rng, (19, 45), a_type), random_matrix(rng, (45, 21), b_type)
    result = compiled(a, b, np.zeros((19, 21), sums))
    np.testing.assert_array_equal(result, 2 * product(a, b, sums))


def test_generated_code_serves_an_intrinsic_with_no_ukernel():
    swapped = "avx512bf16_16x1x2_f32_bf16"
    compiled = Compiled("bf16", "?x?x?", "--ukernels", "--intrinsic", swapped, target="znver4")
    assert f"kernel=generated (no ukernel for {swapped})" in compiled.plan
    compiled.check(70, 9, 33)


def test_ukernels_are_off_unless_asked_for():
    assert "kernel=generated scratch" in Compiled("f32").plan


@pytest.mark.parametrize("more", [[], ["-O0"], ["-g"], ["-march=haswell"]])
def test_the_guides_ukernel(more):
    compiled = Compiled(
        "f32", "?x?x?", "--ukernel-file", bitcode(EXAMPLE.read_text(), *AVX2, *more)
    )
    assert "kernel=innertile_ukernel_avx2_1x8x1_f32_f32" in compiled.plan
    compiled.check(23, 41, 1100)


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("void NAME(float* a) {}", [], "NAME has the wrong signature"),
        (f"int NAME({PARAMETERS}) {{ return 0; }}", [], "NAME has the wrong signature"),
        (f"void NAME({PARAMETERS}) {{}}", AVX512, "NAME is compiled for the wrong target: haswell"),
        (f"void NAME({PARAMETERS}) {{}}", ["--target=aarch64-linux-gnu"], "wrong target, aarch64"),
        (
            f"void innertile_ukernel_x({PARAMETERS}) {{}}",
            [],
            "ukernel_x is named after no intrinsic",
        ),
        ("void other(void) {}", [], "no function's name begins with innertile_ukernel_"),
    ],
)
def test_bad_ukernel(source, flags, cause):
    name = "innertile_ukernel_avx2_1x8x1_f32_f32"
    path = bitcode(source.replace("NAME", name), *flags)
    message = refusal("--types", "f32", "--target", "haswell", "--ukernel-file", path)
    assert "mine.bc: " in message
    assert cause.replace("NAME", name) in message


def test_file_that_is_no_bitcode():
    assert "clang-22 -c -emit-llvm" in refusal("--types", "f32", "--ukernel-file", EXAMPLE)
    assert "cannot read none.bc" in refusal("--types", "f32", "--ukernel-file", "none.bc")
