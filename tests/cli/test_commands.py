"""Usage, the spellings of --shape and --types, and that each other command runs."""

import json
import re
from pathlib import Path

import pytest
from command import fail, refused_matmul, run, small, succeed

COMMANDS = ["matmul", "bench", "explain", "trace", "info"]


def explain(types="f32", shape="64x48x32"):
    return json.loads(succeed("explain", "--types", types, "--shape", shape, "--json"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    assert command in succeed("--help").decode()
    assert f"innertile {command}" in succeed(command, "--help").decode()


def test_version():
    assert re.fullmatch(rb"innertile \d+\.\d+\.\d+\n", succeed("--version"))


def test_bench_report():
    page = succeed("bench", "--report", "--types", "i8", "--shape", "64x64x64").decode()
    cpu, instructions, kernels, speeds = page.split("\n### ")[1:]
    assert re.search(rf"\| target +\| {explain()['target']} ", cpu)
    assert re.search(rf"\| {explain('bf16', '512x512x512')['intrinsic']} +\| agrees ", instructions)
    assert len(re.findall(r"\| right ", kernels)) >= 25
    assert "of peak" in speeds
    assert "--json" in fail("bench", "--report", "--json")


def test_bad_usage():
    bare = run()
    assert bare.returncode == 2
    assert b"matmul" in bare.stderr
    assert fail("matmull").endswith("matmull; see innertile --help")
    assert fail("matmul", "a", "b").endswith("--output is required; see innertile matmul --help")


@pytest.mark.parametrize(
    "shape", ["64X48X32", "64,48,32", "64×48×32", " 64 x 48 x 32 ", "64 48 32"]
)
def test_spellings_of_a_shape(shape):
    assert explain(shape=shape) == explain()
    assert explain(shape=shape) != explain(shape="48x64x32")


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("float32", "f32"),
        ("FP16", "f16"),
        ("double", "f64"),
        ("BFloat16", "bf16"),
        ("int8", "i8"),
        ("int16", "i16"),
        ("u8s8", "u8i8"),
        ("uint8,int8", "u8i8"),
    ],
)
def test_spellings_of_types(spelling, name):
    assert explain(types=spelling) == explain(types=name)


@pytest.mark.parametrize(
    ("types", "shape", "cause"),
    [
        ("f32", "64x64", "expected MxNxK"),
        ("f32", "1x2x3x4", "expected MxNxK"),
        ("f32", "1.5x2x3", "expected MxNxK"),
        ("f32", "4x-1x4", "negative"),
        ("f32", f"{2**63}x1x1", "64 bits"),
        ("f32", "?x4x4", "needs numbers"),
        ("complex32", "4x4x4", "unknown type 'complex32'"),
        ("complex64", "4x4x4", "only `innertile matmul` takes complex"),
        ("u8", "4x4x4", "try u8i8"),
        ("int32", "4x4x4", "results only"),
    ],
)
def test_bad_types_and_shapes(types, shape, cause):
    assert cause in fail("bench", "--types", types, "--shape", shape)


def test_explain_plans_for_another_target():
    arguments = ["explain", "--types", "i8", "--shape", "512x512x512", "--target"]
    assert b"vnni" in succeed(*arguments, "znver4")
    assert b"avx512" not in succeed(*arguments, "haswell")
    assert "pentium9" in fail(*arguments, "pentium9")


def test_unknown_target_in_the_environment():
    assert "z80" in refused_matmul(small(2, 2), small(2, 2), env={"INNERTILE_TARGET": "z80"})


def test_info_shows_the_threads():
    lines = succeed("info", env={"INNERTILE_THREADS": "37"}).decode().lower().splitlines()
    assert any("thread" in line and "37" in line for line in lines)


def test_output_that_cannot_be_written_is_a_failure():
    with Path("/dev/full").open("wb") as full:
        assert "cannot write" in fail("info", stdout=full)


def test_bench():
    arguments = ["bench", "--types", "bf16", "--shape", "64x48x32", "--threads", "1"]
    assert "Gop/s" in succeed(*arguments).decode()
    assert "bf16" in json.dumps(json.loads(succeed(*arguments, "--json")))


def test_bench_of_attention():
    arguments = ["--attention", "--types", "Q8_0", "--shape", "20x100x32", "--threads", "1"]
    (row,) = json.loads(succeed("bench", "--json", *arguments))["rows"]
    assert "attention queries=20 keys=100 heads=32/8 depth=32/32 types=f32,q8_0" in json.dumps(row)
    assert "at least as many keys" in fail("bench", "--attention", "--shape", "9x8x32")
    assert "q4_k" in fail("bench", "--attention", "--types", "q4_k")


@pytest.mark.parametrize(
    ("flags", "shape", "words"),
    [
        (["--attention"], "20x100x32", "attention queries=20 keys=100 heads=32/8 "),
        (["--linear-attention"], "9x3x20", "tokens=9 heads=3/3 depth=20/20 types=bf16,bf16,bf16,"),
        (["--linear-attention", "--rule", "KDA"], "9x3x20", " rule=delta decay=column "),
        (["--linear-attention", "--rule", "mamba2"], "1x3x64", " rule=plain decay=head "),
        (["--causal-conv"], "9x70x3", "causal_conv tokens=9 channels=70 taps=3 types=bf16,"),
    ],
)
def test_bench_runs_the_plan_that_explain_shows(flags, shape, words):
    arguments = [*flags, "--types", "bf16", "--shape", shape, "--threads", "1"]
    plan = json.loads(succeed("explain", "--json", *arguments))["plan"]
    assert words in plan
    assert succeed("explain", *arguments).decode() == f"{plan}\n"
    (row,) = json.loads(succeed("bench", "--json", *arguments))["rows"]
    assert row["plan"] == plan


@pytest.mark.parametrize("command", ["bench", "explain"])
@pytest.mark.parametrize(
    ("flags", "types", "shape", "cause"),
    [
        (["--linear-attention"], "f32", "4x4x1025", "depth is 1025"),
        (["--linear-attention"], "f32", f"4x{2**62}x16", "heads is"),
        (["--linear-attention"], "q4_0", "4x4x32", "q4_0"),
        (["--linear-attention", "--rule", "rwkv"], "f32", "4x4x4", "rwkv"),
        (["--rule", "kda"], "f32", "4x4x4", "--linear-attention"),
        (["--causal-conv"], "f32", "4x4x17", "taps is 17"),
        (["--causal-conv"], "i8", "4x4x4", "x.type is i8"),
        (["--causal-conv", "--attention"], "f32", "4x4x4", "excludes"),
    ],
)
def test_bad_recurrent_layers(command, flags, types, shape, cause):
    assert cause in fail(command, *flags, "--types", types, "--shape", shape)


def test_only_bench_needs_memory_for_a_layer():
    arguments = ["--linear-attention", "--types", "f32", "--shape", f"{10**9}x64x128"]
    assert b"tokens=1000000000 " in succeed("explain", *arguments)
    assert "too much memory" in fail("bench", *arguments)
    assert "size of 0" in fail("bench", "--causal-conv", "--shape", "0x4x4")
