"""The plug-in in a llama.cpp that is built in the shape of its releases for Windows."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from ggml_paths import PEERS, install
from llama_accuracy import model_file
from wine import BUILD, ROOT, windows_path, wine

COMMAND = BUILD / "bin/innertile.exe"
WITH_PLUGIN = {"GGML_BACKEND_PATH": windows_path(BUILD / "bin/ggml-innertile.dll")}
TOKENS = 24


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """It lies beside llama.cpp's libraries, where ggml looks for its CPU backend."""
    folder = tmp_path_factory.mktemp("llama")
    for library in (install("windows") / "bin").glob("*.dll"):
        shutil.copy(library, folder)
    headers = [f"-I{PEERS / 'source' / each}" for each in ("include", "ggml/include")]
    command = ["x86_64-w64-mingw32-g++-posix", "-w", "-static", *headers]
    sources = [ROOT / "tests/ggml/chat_logits.cpp", folder / "llama.dll"]
    subprocess.run([*command, *sources, "-o", folder / "chat_logits.exe"], check=True)
    return folder / "chat_logits.exe"


def chat(program, kind, *prefix, threads=2, at_once=TOKENS, **variables):
    """Gives each token's logits, and the log."""
    model = windows_path(model_file(PEERS, "smollm2", kind))
    command = [*prefix, windows_path(program), model, threads, at_once, 1, 0]
    done = subprocess.run(
        [ROOT / "scripts/wine", *map(str, command)],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=300,
        check=False,
    )
    log = done.stderr.decode(errors="replace")
    assert done.returncode == 0, log[-3000:]
    # The program's stdout is in text mode, which puts a return before each line feed.
    return np.frombuffer(done.stdout.replace(b"\r\n", b"\n"), np.float32).reshape(TOKENS, -1), log


def divergence(base, other):
    p, q = (x - np.logaddexp.reduce(x, axis=1, keepdims=True) for x in np.float64([base, other]))
    return np.sum(np.exp(p) * (p - q), axis=1).mean()


def test_this_ggml_hides_its_list():
    library = install("windows") / "bin/ggml-cpu.dll"
    exports = subprocess.check_output(["llvm-readobj-22", "--coff-exports", library], text=True)
    assert "ggml_backend_init" in exports
    assert "extra_buffer" not in exports


@pytest.mark.parametrize("kind", ["Q4_K_M", "Q8_0"])
def test_a_real_model_is_packed_and_predicts_as_well_as_without(program, kind):
    exact, _ = chat(program, "F16")
    stock, stock_log = chat(program, kind)
    ours, log = chat(program, kind, **WITH_PLUGIN)
    assert "innertile" not in stock_log
    (line,) = re.findall("innertile: (.*)", log)
    packed = re.match(r"serving attention and weights \(([\d.]+) MiB packed\)", line)
    assert float(packed[1]) * 2**20 > 0.9 * model_file(PEERS, "smollm2", kind).stat().st_size
    assert not np.array_equal(ours, stock)
    # Over so few tokens, the two ways of rounding differ by chance.
    assert divergence(exact, ours) < 1.5 * divergence(exact, stock)


def test_the_bits_depend_on_neither_threads_nor_batch_nor_copies(program):
    usual, _ = chat(program, "Q4_K_M", **WITH_PLUGIN)
    singly, _ = chat(program, "Q4_K_M", threads=1, at_once=1, **WITH_PLUGIN)
    in_place, log = chat(program, "Q4_K_M", INNERTILE_GGML_BUDGET="0", **WITH_PLUGIN)
    assert "in place beyond the budget" in log
    assert np.array_equal(usual, singly)
    assert np.array_equal(usual, in_place)


def test_run_serves_every_node(program):
    _, log = chat(program, "Q4_K_M", COMMAND, "run", "--profile")
    summary = re.search("innertile: served (.*)", log)[1]
    assert re.match(r"\d+ ggml product calls .* ggml attention calls .* other ggml calls", summary)
    assert "to ggml" not in summary
    assert "MUL_MAT" in log.partition(summary)[2]


def test_turned_off_it_changes_no_bit(program):
    turned_off, _ = chat(program, "Q4_K_M", INNERTILE_GGML="0", **WITH_PLUGIN)
    assert np.array_equal(turned_off, chat(program, "Q4_K_M")[0])


def test_compare_tabulates_llama_bench():
    install("windows-bench")
    bench = windows_path(PEERS / "windows/bin/llama-bench.exe")
    model = windows_path(model_file(PEERS, "smollm2", "Q4_K_M"))
    options = ["-m", model, "-p", 8, "-n", 2, "-r", 1, "-t", 1]
    done = wine(COMMAND, "compare", "--rounds", 1, bench, *options)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^\| *(pp8|tg2) *\| *[\d.]+ *\| *[\d.]+ ", done.stdout, re.M) == [
        "pp8",
        "tg2",
    ]
