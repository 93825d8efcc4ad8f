"""Runs the libFuzzer targets of tests/fuzz, starting from the files that the other tests use.

Each takes a fixed number of inputs from a fixed seed, or runs for INNERTILE_FUZZ_SECONDS.
"""

import os
import re
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from command import BUILD, small
from gguf_files import write_model, write_raw
from test_gguf import DAMAGE
from test_npy import BAD_FILES, written

LONGEST = 4096


def npy_seeds():
    yield from (contents for contents, _ in BAD_FILES.values())
    for dtype in ("<f4", ">f8", "f2", "i1", ">i2", "u8", "?", "c8", ">c16"):
        for array in (small(dtype=dtype), small(2, 0, dtype=dtype), small(2, 3, 2, dtype=dtype).T):
            for version in ((1, 0), (3, 0)):
                yield written(np.lib.format.write_array, np.asarray(array), version)


def gguf_seeds():
    def describe(writer):
        writer.add_custom_alignment(8)
        writer.add_expert_used_count(2)
        writer.add_array("nested", [["a"], [1.5]])
        writer.add_int64("split.count", 1)
        writer.add_int16("split.no", 0)

    blocks = (np.zeros((2, 1, 18), np.uint8), gguf.GGMLQuantizationType.Q4_0)
    yield Path(write_model({"w": small(2, 3), "q": blocks}, customize=describe)).read_bytes()
    for damage in DAMAGE.values():
        write_raw(**damage)
        yield Path("m.gguf").read_bytes()


def argument_seeds():
    for types in ("f32", "Float64", "half", "bf16", "s16", "int8", "u8 x i8", "Q4-K", "q4_k_m"):
        for shape in ("64x64x256", "1×4096×4096", "?, 3, 0", "7 * 1 * 4503599627370496"):
            yield f"{types}\n{shape}".encode()


SEEDS = {"npy": npy_seeds, "gguf": gguf_seeds, "arguments": argument_seeds}


@pytest.mark.parametrize("name", SEEDS)
def test_fuzzer_finds_nothing(name):
    corpus = Path("corpus")
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / str(number)).write_bytes(seed[:LONGEST])
    seconds = os.environ.get("INNERTILE_FUZZ_SECONDS")
    extent = [f"-max_total_time={seconds}"] if seconds else ["-runs=3000", "-seed=1"]
    program = BUILD / "tests" / (f"long_fuzz_{name}" if seconds else f"fuzz_{name}")
    limits = [f"-max_len={LONGEST}", "-malloc_limit_mb=64", "-timeout=60"]
    done = subprocess.run(
        [program, corpus, *extent, *limits, f"-artifact_prefix={program}-"],
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-6000:]
    summary = re.search(r"#\d+\s+DONE\s+cov: (\d+).*", done.stderr)
    print(f"{name}: {summary[0]}")
    assert int(summary[1]) > 200, "the fuzzer does not see into the code"
