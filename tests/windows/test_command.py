"""innertile.exe: its files, its streams, its text and each subcommand."""

import contextlib
import io
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from wine import BUILD, ROOT, windows_path, wine

PROGRAM = BUILD / "bin/innertile.exe"
COMMAND = [ROOT / "scripts/wine", PROGRAM]
# No legacy code page has all of these letters.
ODD = "größe 行列 😀"
A = np.random.default_rng(1).integers(-9, 10, (300, 96)).astype(np.float32)
B = np.random.default_rng(2).integers(-9, 10, (96, 50)).astype(np.float32)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("b.npy", B)


def innertile(*arguments, **variables):
    done = wine(PROGRAM, *arguments, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def error_of(*arguments):
    done = wine(PROGRAM, *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def files():
    return {path.name for path in Path().iterdir()}


def on_console(*arguments):
    """The result is what Wine's console draws, without its spaces and escape sequences."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*COMMAND, *arguments], **streams):
        os.close(theirs)
        drawn = b""
        with contextlib.suppress(OSError):  # This is how a terminal ends.
            while piece := os.read(ours, 4096):
                drawn += piece
    os.close(ours)
    return re.sub(r"\x1b\[[?0-9;]*[A-Za-z]|\s", "", drawn.decode())


def test_paths_with_spaces_other_letters_and_either_slash():
    Path(ODD).mkdir()
    np.save(f"{ODD}/a {ODD}.npy", A)
    innertile("matmul", f"{ODD}\\a {ODD}.npy", windows_path("b.npy"), "-o", f"./{ODD}/{ODD}.npy")
    np.testing.assert_array_equal(np.load(f"{ODD}/{ODD}.npy"), A @ B)


def test_paths_of_more_than_260_letters():
    folder = Path(*["f" * 100] * 3)
    folder.mkdir(parents=True)
    np.save(folder / "a.npy", A)
    innertile("matmul", folder / "a.npy", "b.npy", "-o", folder / "c.npy")
    np.testing.assert_array_equal(np.load(folder / "c.npy"), A @ B)


def test_a_tensor_of_a_model_whose_path_has_a_drive():
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.ascontiguousarray(B.T), kind)
    writer = gguf.GGUFWriter(f"{ODD}.model", "llama")
    writer.add_tensor("blk.0.ffn_up.weight", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    model = windows_path(f"{ODD}.model")
    innertile("matmul", "a.npy", f"{model}:blk.0.ffn_up.weight", "-o", "c.npy")
    expected = A @ gguf.dequantize(blocks, kind).T
    assert np.linalg.norm(np.load("c.npy") - expected) < 0.01 * np.linalg.norm(expected)
    assert "ffn_up (1)" in innertile("bench", model)


def test_the_standard_streams_carry_bytes_as_they_are():
    # Text mode would end at 26, and change 10 and 13. The pipe outgrows its first buffers.
    a = np.tile(np.array([13, 10, 26, 10], np.int8), (2000, 25))
    np.save("b.npy", np.eye(100, dtype=np.int8))
    np.save(given := io.BytesIO(), a)
    command = [*COMMAND, "matmul", "-", "b.npy", "-o", "-"]
    done = subprocess.run(command, input=given.getvalue(), capture_output=True, check=True)
    np.testing.assert_array_equal(np.load(io.BytesIO(done.stdout)), a)


def test_the_output_may_be_a_mapped_input():
    np.save("c.npy", A @ B)
    innertile("matmul", "a.npy", "b.npy", "--c", "c.npy", "-o", "c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), 2 * A @ B)
    assert files() == {"a.npy", "b.npy", "c.npy"}


def test_a_failure_after_the_output_is_opened_leaves_the_old_file():
    Path("c.npy").write_text("old")
    assert "as --c" in error_of("matmul", "a.npy", "b.npy", "--c", "a.npy", "-o", "c.npy")
    assert Path("c.npy").read_text() == "old"
    assert files() == {"a.npy", "b.npy", "c.npy"}


def test_a_device_is_written_to_directly():
    innertile("matmul", "a.npy", "b.npy", "-o", "NUL")
    assert files() == {"a.npy", "b.npy"}


@pytest.mark.parametrize(
    ("a", "output", "message"),
    [
        (ODD, "c.npy", f"cannot read {ODD}: File not found"),
        ("*.npy", "c.npy", "cannot read *.npy: Invalid name"),
        ("folder", "c.npy", "cannot read folder: Is a directory"),
        ("empty", "c.npy", "cannot read empty: not a .npy file: it is empty"),
        ("a.npy", "folder", "cannot write folder: Is a directory"),
        ("a.npy", "missing\\c.npy", "cannot write missing\\c.npy: Path not found"),
    ],
)
def test_errors_name_the_file_and_the_cause(a, output, message):
    Path("folder").mkdir()
    Path("empty").touch()
    assert error_of("matmul", a, "b.npy", "-o", output) == f"innertile: {message}\n"


def test_a_console_shows_the_letters_and_is_spared_binary_output():
    assert "größe.npy" in on_console("matmul", "größe.npy", "b.npy", "-o", "c.npy")
    assert "M×K" in on_console("matmul", "--help")
    assert "garbletheterminal" in on_console("matmul", "a.npy", "b.npy", "-o", "-")


def test_a_trace_is_written_and_read():
    innertile("matmul", "a.npy", "b.npy", "-o", "c.npy", INNERTILE_TRACE=f"{ODD}.json")
    assert "300x50x96" in innertile("trace", f"{ODD}.json")


def test_explain_and_info_agree_on_the_kernel():
    info = dict(line.split(maxsplit=1) for line in innertile("info").splitlines())
    assert info["blas"] == windows_path(BUILD / "bin/innertile_blas.dll")
    assert info["f32"] in innertile("explain", "--types", "f32", "--shape", "512x512x512")


def test_bench_prints_json():
    result = json.loads(innertile("bench", "--types", "f32", "--shape", "64x64x64", "--json"))
    cpu = Path("/proc/cpuinfo").read_text()
    family, model = (
        re.search(rf"^{key}\s*: (\d+)", cpu, re.M)[1] for key in ("cpu family", "model")
    )
    assert result["cpu"].endswith(f"(family {family}, model {model})")
    assert len(result["rows"]) == 1


def test_the_report_names_the_system_and_its_checks_pass():
    report = innertile("bench", "--report", "--types", "f32", "--shape", "64x64x64")
    assert re.search(r"Windows 10\.0\.\d+ on x86_64, under Wine \d", report)
    assert all(word in report for word in ("agrees", "right", "64×64×64"))
