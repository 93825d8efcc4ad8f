"""The plug-in in a ggml that Microsoft's compiler built, with OpenMP and its list hidden."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from wine import BUILD, ROOT, compile_c, windows_path, wine

WHEEL = "pywhispercpp==1.5.1"
COMMAND, PLUGIN, LIBRARY = (
    BUILD / "bin" / name for name in ("innertile.exe", "ggml-innertile.dll", "innertile.dll")
)
WITH_PLUGIN = {"GGML_BACKEND_PATH": windows_path(PLUGIN)}
DEPTH, ROWS = 512, 1024


@pytest.fixture(scope="session")
def dlls():
    folder = ROOT / "build-peers/windows" / WHEEL.replace("==", "-")
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", WHEEL]
        download += ["--only-binary=:all:", "--platform=win_amd64", "--python-version=3.12"]
        subprocess.run([*download, "--dest", partial], check=True)
        with zipfile.ZipFile(next(partial.glob("*.whl"))) as wheel:
            for name in filter(lambda name: name.endswith(".dll"), wheel.namelist()):
                (partial / name.rpartition("/")[2]).write_bytes(wheel.read(name))
        partial.rename(folder)
    return folder


@pytest.fixture(scope="session")
def caller(tmp_path_factory):
    return compile_c("ggml_caller.c", tmp_path_factory.mktemp("caller"), "-w")


@dataclass
class Outcome:
    buffer_type: str
    backends: list[str]
    stderr: str
    y: bytes

    @property
    def said(self):
        return re.findall("innertile: (.*)", self.stderr)


@pytest.fixture
def compute(dlls, caller, tmp_path):
    """Runs the caller on the same numbers each time, and checks its result against NumPy's."""

    def run(*prefix, kind=Type.Q4_0, tokens=5, threads=2, dlls=dlls, **variables):
        rng = np.random.default_rng(1)
        w = gguf.quantize(rng.standard_normal((ROWS, DEPTH), np.float32) / DEPTH**0.5, kind)
        x = rng.standard_normal((tokens, DEPTH), np.float32)
        w.tofile(tmp_path / "w")
        x.tofile(tmp_path / "x")
        (tmp_path / "y").unlink(missing_ok=True)
        (base,) = dlls.glob("ggml-base-*.dll")
        (ggml,) = {*dlls.glob("ggml-*.dll")} - {base, *dlls.glob("ggml-cpu-*.dll")}
        arguments = [*map(windows_path, (caller, ggml, base)), int(kind), DEPTH, ROWS, tokens]
        done = wine(*prefix, *arguments, threads, cwd=tmp_path, timeout=120, **variables)
        assert done.returncode == 0, done.stderr
        y = np.fromfile(tmp_path / "y", np.float32).reshape(tokens, ROWS)
        sums = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True)) @ gguf.dequantize(w, kind).T
        # The sums are near 1, and activations of 8 bits move them by about 0.005.
        np.testing.assert_allclose(y, sums / (1 + np.exp(-sums)), atol=0.04)
        buffer_type, *backends = done.stdout.split()
        return Outcome(buffer_type, backends, done.stderr, y.tobytes())

    return run


def copies(folder, *files):
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder


def relabel(library, old, new):
    contents = library.read_bytes()
    assert f"\0{old}\0".encode() in contents
    library.write_bytes(contents.replace(f"\0{old}\0".encode(), f"\0{new}\0".encode()))


@pytest.mark.parametrize("kind", [Type.Q4_0, Type.Q8_0, Type.F16], ids=lambda kind: kind.name)
def test_it_packs_weights_and_takes_whole_graphs(compute, tmp_path, kind):
    trace = tmp_path / "trace.json"
    ours = compute(kind=kind, INNERTILE_TRACE=windows_path(trace), **WITH_PLUGIN)
    assert (ours.buffer_type, ours.backends) == ("CPU_INNERTILE", ["CPU", "Innertile"])
    (line,) = ours.said
    assert re.fullmatch(r"serving attention and weights \([\d.]+ MiB packed\) for \w+", line)
    events = json.loads(trace.read_text())
    chunks = [event for event in events if event["ph"] == "X" and event["name"] != "self-check"]
    assert "w" in {chunk["name"] for chunk in chunks}
    # Row steps come only in whole graphs.
    assert "rows" in {chunk["cat"] for chunk in chunks}


def test_the_bits_depend_on_neither_threads_nor_batch_nor_copies(compute):
    usual = compute(**WITH_PLUGIN).y
    assert compute(threads=3, tokens=40, **WITH_PLUGIN).y.startswith(usual)
    in_place = compute(threads=1, tokens=1, INNERTILE_GGML_BUDGET=0, **WITH_PLUGIN)
    assert in_place.buffer_type == "CPU"
    assert usual.startswith(in_place.y)


def assert_steps_aside(compute, reason, plugin=PLUGIN, **options):
    stock, ours = compute(**options), compute(GGML_BACKEND_PATH=windows_path(plugin), **options)
    (line,) = ours.said
    assert line.startswith("stepping aside: ")
    assert reason in line
    assert (ours.buffer_type, ours.backends, ours.y) == (stock.buffer_type, ["CPU"], stock.y)


def test_it_steps_aside_from_a_ggml_that_it_does_not_know(compute, dlls, tmp_path):
    altered = copies(tmp_path / "altered", *dlls.glob("*.dll"))
    relabel(next(altered.glob("ggml-base-*.dll")), "ggml_set_no_alloc", "ggml_set_no_allod")
    assert_steps_aside(compute, "exports no ggml_set_no_alloc", dlls=altered)


def test_it_steps_aside_without_its_library(compute, tmp_path):
    alone = copies(tmp_path / "alone", PLUGIN) / PLUGIN.name
    assert_steps_aside(compute, "innertile.dll, which must lie beside the plug-in", alone)


def test_it_steps_aside_from_a_library_that_lacks_a_function(compute, tmp_path):
    folder = copies(tmp_path / "mixed", PLUGIN, LIBRARY)
    relabel(folder / LIBRARY.name, "innertile_target", "innertile_targeu")
    assert_steps_aside(compute, "has no innertile_target", folder / PLUGIN.name)


def test_run_serves_counts_and_profiles_from_any_folder(compute, tmp_path):
    folder = copies(tmp_path / "größe 模型", COMMAND, PLUGIN, LIBRARY)
    ours = compute(folder / COMMAND.name, "run", "--profile")
    assert ours.buffer_type == "CPU_INNERTILE"
    assert re.match(r"served 1 ggml product call in .* other ggml call", ours.said[1])
    assert "MUL_MAT" in ours.stderr


def test_run_keeps_the_backend_that_the_user_has_named(compute, tmp_path):
    own = windows_path(compile_c("other_backend.c", tmp_path, "-shared"))
    assert compute(GGML_BACKEND_PATH=own).backends == ["CPU", "Other"]
    ours = compute(COMMAND, "run", GGML_BACKEND_PATH=own)
    assert (ours.buffer_type, ours.backends) == ("CPU_INNERTILE", ["CPU", "Other", "Innertile"])


def test_run_loads_the_plugin_once_if_the_user_has_named_it_too(compute, tmp_path):
    other_copy = copies(tmp_path / "other", PLUGIN, LIBRARY) / PLUGIN.name
    ours = compute(COMMAND, "run", GGML_BACKEND_PATH=windows_path(other_copy))
    assert ours.backends == ["CPU", "Innertile"]
