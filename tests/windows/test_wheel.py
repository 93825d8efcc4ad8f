"""The win_amd64 wheels, in conda-forge's Pythons for Windows.

The stable ABI's wheel takes the tests of tests/python. INNERTILE_TEST_WHEEL adds Python 3.11's
wheel, a later Python, and some tests of PyTorch that need transformers.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ggml_paths import install
from wine import BUILD, ROOT, compile_c, windows_path, wine

UV = Path(sys.executable).parent / "uv"
REQUIREMENTS = ROOT / "scripts/requirements.txt"
TESTS_ALL = bool(os.environ.get("INNERTILE_TEST_WHEEL"))
slow = pytest.mark.skipif(not TESTS_ALL, reason="`make test-all` runs this")
VERSIONS = ["3.12", pytest.param("3.11", marks=slow), pytest.param("3.14", marks=slow)]
FOR_WINE = {
    # NumPy calls functions that Wine's own C runtime lacks.
    "WINEDLLOVERRIDES": "ucrtbase=n,b",
    # Intel's OpenMP would ask for the NUMA nodes by a function that Wine 8 lacks.
    "KMP_AFFINITY": "disabled",
}


def run_here(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@functools.cache
def wheel_for(version):
    abi = "cp311" if version == "3.11" else "abi3"
    run_here(ROOT / "scripts/build-windows-wheels", BUILD / "wheels", abi)
    [wheel] = BUILD.glob(f"wheels/innertile-*-{abi}-win_amd64.whl")
    return wheel


class Python:
    """An installation with the wheel in it. The rest of it is kept from run to run."""

    def __init__(self, version):
        self.version = version
        self.home = BUILD / f"Pythön ж {version}"
        self.package = self.home / "Lib/site-packages/innertile"
        stamp = self.home / "installed"
        if not stamp.exists() or stamp.read_text() != REQUIREMENTS.read_text():
            shutil.rmtree(self.home, ignore_errors=True)
            run_here(ROOT / "scripts/conda/install", "--windows", self.home, f"python={version}")
            # Wine 8 aborts in this module's calls. Python's `platform` can do without it.
            (self.home / "DLLs/_wmi.pyd").unlink(missing_ok=True)
            shutil.copy(REQUIREMENTS, stamp)
        self.add("pip", "ml_dtypes", "numpy", "threadpoolctl")
        pip = [
            "-m",
            "pip",
            "install",
            "--no-index",
            "--no-compile",
            "--disable-pip-version-check",
        ]
        self.run(*pip, "--force-reinstall", "--no-deps", windows_path(wheel_for(version)))

    def add(self, *packages):
        target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", self.version]
        target += ["--python", sys.executable, "--target", self.package.parent]
        run_here(UV, "pip", "install", *target, "--no-build", "-c", REQUIREMENTS, *packages)

    def start(self, program, *arguments, **options):
        return wine(self.home / program, *arguments, **({"cwd": self.home} | FOR_WINE | options))

    def run(self, *arguments, **options):
        done = self.start("python.exe", *arguments, **options)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-3000:]
        return done.stdout

    def run_tests(self, folder, names, *options):
        self.add("gguf", "hypothesis", "pytest", "torch")
        files = [f"tests/python/test_{name}.py" for name in names]
        options += ("-p", "no:cacheprovider", f"--basetemp={windows_path(folder)}")
        # That folder has no build, so the tests import the installed package.
        settings = {"INNERTILE_BUILD_DIR": windows_path(folder), "timeout": 1800}
        report = self.run("-m", "pytest", *options, *files, cwd=ROOT, **settings)
        print(report)
        assert re.search(r"(?m)^\d+ passed", report), report


installed = functools.cache(Python)


@pytest.fixture
def python():
    return installed("3.12")


@pytest.mark.parametrize("version", VERSIONS[:2])
def test_a_wheel_holds_everything_and_needs_only_the_system_and_python(version, tmp_path):
    with zipfile.ZipFile(wheel_for(version)) as wheel:
        wheel.extractall(tmp_path)
    package = tmp_path / "innertile"
    for name in (
        "py.typed",
        "torch/__init__.py",
        "bin/innertile.exe",
        "bin/ggml-innertile.dll",
        "bin/innertile_blas.dll",
        "lib/innertile_blas.lib",
        "doc/LICENSE",
        "doc/nanobind.copyright",
    ):
        assert (package / name).is_file()
    binaries = [path for path in tmp_path.rglob("*") if path.suffix in (".dll", ".exe", ".pyd")]
    listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", *binaries], text=True)
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)\.dll", listing)}
    system = {"advapi32", "kernel32", "msvcrt", "shell32", "api-ms-win-core-synch-l1-2-0"}
    assert needed - system == {"innertile", "python311" if version == "3.11" else "python3"}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_module_multiplies(version):
    code = "import innertile; print(innertile.matmul([[1.0, 2.0]], [[3.0], [4.0]]))"
    assert installed(version).run("-c", code) == "[[11.]]\n"


@pytest.mark.parametrize("command", [["Scripts/innertile.exe"], ["python.exe", "-m", "innertile"]])
def test_the_command_gets_its_arguments_and_gives_its_status(python, command, tmp_path):
    np.save(tmp_path / "a ж.npy", [[1.0, 2.0], [3.0, 4.0]])
    done = python.start(*command, "matmul", "a ж.npy", "a ж.npy", "-o", "c é.npy", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "c é.npy").tolist() == [[7, 10], [15, 22]]

    words = ['a "b" c', "", "d\\", "%PATH%", "ж"]
    code = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(42)"
    child = [windows_path(python.home / "python.exe"), "-c", code, *words]
    done = python.start(*command, "run", "--", *child)
    assert (done.returncode, json.loads(done.stdout)) == (42, words), done.stderr


@pytest.mark.parametrize("command", ["Scripts/innertile.exe", "python.exe -m innertile"])
def test_a_program_ends_if_the_command_is_killed(python, command, tmp_path):
    child = compile_c("run_child.c", tmp_path, "-municode")
    program, *words = command.split()
    words = [windows_path(python.home / program), *words, "run", windows_path(child), "linger"]
    assert wine(child, "kill", subprocess.list2cmdline(words), **FOR_WINE).stdout == "gone"


MOVES_ITS_STDERR = """
import os, innertile
log = open("log", "w")
os.dup2(log.fileno(), 2)
files = [open(f"{number}.dat", "wb", buffering=0) for number in range(4)]
product = innertile.matmul([[2.0]], [[3.0]])
for file in files:
    file.write(b"%d" % product[0, 0])
"""


def test_messages_stay_out_of_the_files_of_a_program_without_a_console(python, tmp_path):
    done = python.start("pythonw.exe", "-c", MOVES_ITS_STDERR, cwd=tmp_path, INNERTILE_VERBOSE=1)
    assert done.returncode == 0, done.stderr
    assert [file.read_text() for file in tmp_path.glob("*.dat")] == ["6"] * 4


def test_long_doubles_are_doubles(python):
    code = (
        "import innertile, numpy\nfor t in 'gG': print(innertile.matmul(*[numpy.ones(3, t)] * 2))"
    )
    assert python.run("-c", code).split() == ["3.0", "(3+0j)"]


def test_the_drop_ins_are_where_info_says(python):
    info = python.start("Scripts/innertile.exe", "info").stdout
    for name, file in (("blas", "innertile_blas.dll"), ("ggml", "ggml-innertile.dll")):
        [path] = re.findall(rf"(?m)^{name} +(.*)$", info)
        assert path == windows_path(python.package / "bin" / file)


def test_a_launcher_without_its_package_says_so(python, tmp_path):
    done = wine(shutil.copy(python.home / "Scripts/innertile.exe", tmp_path), "info")
    assert done.returncode == 127
    assert "cannot find the package" in done.stderr


def test_the_tests_without_transformers(python, tmp_path):
    names = ["attention", "dlpack", "float8", "manuals", "numpy_matmul", "packed_weights"]
    names += ["python_threads", "quantize_k", "recurrent", "torch_multihead", "weights_in_place"]
    left_out = "pytorch.md"  # It needs transformers.
    [targets] = re.findall("KERNEL_TARGETS:.*=(.*)", (BUILD / "CMakeCache.txt").read_text())
    if targets and "x86-64" not in targets.split(";"):
        left_out += " or another_cpu"
    python.run_tests(tmp_path, names, "-k", f"not ({left_out})")


@slow
def test_the_tests_with_transformers(python, tmp_path):
    python.add("accelerate", "peft", "transformers")
    source, library = ROOT / "tests/windows/process_prng.c", python.home / "bcryptprimitives.dll"
    run_here("x86_64-w64-mingw32-gcc-posix", "-shared", source, "-o", library)
    # These use PyTorch's profiler, which crashes under Wine 8 even without Innertile.
    left_out = "it_is_innertile or left_to_pytorchs_amx"
    python.run_tests(tmp_path, ["torch_attention"], "-k", f"not ({left_out})")


# This stands in for llama-cpp-python, which has no wheel, and loads llama.dll as that does.
ENABLE = """
import ctypes, sys, types, innertile
package = types.SimpleNamespace(_lib=ctypes.CDLL(sys.argv[1] + "/llama.dll"))
sys.modules["llama_cpp.llama_cpp"] = package
innertile.ggml.enable()
"""


def test_the_plug_in_is_loaded_for_llama_cpp_python(python):
    folder = install("windows") / "bin"
    done = python.start("python.exe", "-c", ENABLE, windows_path(folder), cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "loaded Innertile backend" in done.stderr


ON_TORCHS_THREADS = """
import ctypes, json, threading, time, torch, innertile.torch
torch.set_num_threads(3)
layer, x = torch.nn.Linear(1024, 1024), torch.randn(512, 1024)
with torch.no_grad():
    expected = layer(x)
    innertile.torch.optimize(layer)
    for _ in range(20):
        torch.testing.assert_close(layer(x), expected, atol=1e-4, rtol=0)

team = set()
@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def note(*_):
    team.add(threading.get_native_id())
ctypes.CDLL("libiomp5md.dll")["__kmpc_fork_call"](None, 0, note)
print(json.dumps(list(team)))
"""


def test_products_run_on_pytorchs_threads(python, tmp_path):
    python.add("torch")
    trace = tmp_path / "trace.json"
    done = python.run("-c", ON_TORCHS_THREADS, INNERTILE_TRACE=windows_path(trace))
    workers = {event["tid"] for event in json.loads(trace.read_text()) if event["ph"] == "X"}
    assert len(workers) > 1
    assert workers <= set(json.loads(done))
