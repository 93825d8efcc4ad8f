"""What innertile-compile refuses, and the files that it writes."""

import subprocess
from pathlib import Path

import pytest
from compiling import emit, refusal, run


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--shape 4x4x4", "--types is required"),
        ("--types f32 --fast", "--fast"),
        ("--types f33", "unknown type 'f33'"),
        ("--types f32 --shape 4x4", "expected MxNxK"),
        ("--types f32 --shape 9999999999x9999999999x9", "too large"),
        ("--types f32 --emit exe", "--emit"),
        ("--types f32 --target pentium9", "unknown target 'pentium9'"),
        ("--types f32 --target znver4 --tile 32x16", "does not fit the registers"),
        ("--types f32 --target haswell --tile 7x16", "it needs 17, and there are 16"),
        ("--types f32 --target haswell --tile 99999999999x8", "does not fit the registers"),
        ("--types f32 --target haswell --tile 5x7", "not a whole number of avx2_1x8x1"),
        ("--types f32 --target haswell --tile 0x8", "not a whole number"),
        ("--types f32 --tile 6", "expected MxN"),
        ("--types f32 --target haswell --intrinsic fma", "haswell has sse2_1x4x1_f32_f32"),
        (
            "--types f32 --target haswell --intrinsic avx512_1x16x1_f32_f32",
            "needs sse2 avx2 avx512",
        ),
        ("--types f32 --target haswell --intrinsic avx2_1x8x2_i32_i16", "does not multiply these"),
        ("--types i8 --target haswell --intrinsic avx2_1x16x2_i16_i8u8", "does not multiply these"),
        ("--types f32 --name 3d", "no C identifier"),
        ("--types f32 --name a-b", "no C identifier"),
        ("--types f32 --name x;*/\n", "no C identifier"),
        ("--types f32 --name é", "no C identifier"),
        ("--types f32 --name class", "keyword"),
        ("--types f32 --name innertile_matmul", "the library's own"),
        ("--types f32 --stack-budget -1", "budget"),
        ("--types f32 --stack-budget lots", "--stack-budget"),
        ("--types f32 --epilogue tanh", "'tanh' is unknown; the steps are alpha=NUMBER"),
        ("--types f32 --epilogue clamp=1", "must be written clamp=LOW:HIGH"),
        ("--types f32 --epilogue alpha=nan", "must be written alpha=NUMBER"),
        ("--types f32 --epilogue clamp=2:1", "LOW above HIGH"),
        ("--types f32 --epilogue requantize=1:0,relu", "must be the last"),
        ("--types f32 --epilogue requantize=0:0", "positive"),
        ("--types f32 --epilogue requantize=1:128", "zero point"),
        ("--types i8 --epilogue gelu", "ask for a result of f32"),
        ("--types i8 --out-type i8", "without a requantize step"),
        ("--types f64 --out-type f32", "cannot hold sums of f64"),
        ("--types q4_k", "--emit asm"),
        ("--types f32 --header missing/out.h", "missing/out.h"),
        ("--types f32 --header out.o", "would both be"),
    ],
)
def test_refused(flags, cause):
    assert cause in refusal(*flags.split(" "))


def test_output_that_cannot_be_written_leaves_no_header():
    Path("out.o").mkdir()
    assert run("--types", "f32", "-o", "out.o").returncode == 1
    assert not Path("out.h").exists()


@pytest.mark.parametrize("language", ["c", "c++"])
def test_header_declares_what_the_problem_takes(language):
    flags = ["--types", "bf16", "--shape", "?x8x?", "--epilogue", "bias, ReLU, add, bias"]
    assert run(*flags, "--name", "layer", "-o", "my layer.o").returncode == 0
    source = """#include "my layer.h"
        int (*f)(const uint16_t*, const uint16_t*, float*, const float*, const float*,
                 const float*, int64_t, int64_t) = layer;"""
    command = ["clang-22", "-x", language, "-Werror", "-pedantic", "-I.", "-fsyntax-only", "-"]
    subprocess.run(command, input=source.encode(), check=True)


def test_ir_and_assembly_are_whole_modules():
    Path("a.ll").write_text(emit("ir", "--types", "i8", "--target", "znver4"))
    Path("b.s").write_text(emit("asm", "--types", "i8", "--target", "znver4"))
    subprocess.run(["clang-22", "-c", "a.ll", "b.s"], check=True)
    for name in ("a.o", "b.o"):
        assert b" T matmul\n" in subprocess.check_output(["llvm-nm-22", name])


def test_block_format_shows_the_librarys_kernels():
    assert "vpdpbusd" in emit("asm", "--types", "q4_k", "--shape", "1x?x?", "--target", "znver4")
