"""The example, built outside the checkout against the installed package; and the JIT's library."""

import shutil
import subprocess
import sys

import pytest
from compiling import BUILD, ROOT

JIT = BUILD / "lib/libinnertile_jit.so"

USE_JIT = f"""
import ctypes as c
import struct
jit = c.CDLL({str(JIT)!r}, c.RTLD_GLOBAL)
problem = struct.pack("Nqqq5iP P3iPNq", 112, 1, 1, 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 32768)
kernel = c.c_void_p()
assert jit.innertile_jit_compile(problem, c.byref(kernel)) == 0
jit.innertile_jit_function_of.restype = c.CFUNCTYPE(None, *[c.c_void_p] * 4)
out = c.c_float()
pair = (c.c_float * 2)(3, 4)
jit.innertile_jit_function_of(kernel)(pair, pair, c.byref(out), None)
print(out.value)
"""
USE_NUMBA = """
import numba
print(numba.njit(lambda x: x * x)(5.0))
"""


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_example_builds_and_runs(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "first place")
    prefix = shutil.move(tmp_path / "first place", tmp_path / "moved here")
    shutil.copytree(ROOT / "examples/compiled", "source")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_COMPILER=clang-22"]
    output_of("cmake", "-S", "source", "-B", "built", "-G", "Ninja", *settings)
    output_of("cmake", "--build", "built")
    assert output_of("built/ahead_of_time") == "-2 1 / -4 3\n100 92\n"
    assert output_of("built/jit") == "17 1 / 26 0\n"


def test_jit_keeps_its_llvm_to_itself():
    symbols = output_of("llvm-nm-22", "--dynamic", "--defined-only", "-j", JIT).split()
    names = ["compile", "function_of", "last_error", "release"]
    assert symbols == [f"innertile_jit_{name}" for name in names]
    assert "LLVM" not in output_of("llvm-readelf-22", "--needed-libs", JIT)


@pytest.fixture(scope="module")
def numba_folder():
    folder = BUILD / "numba"
    if not (folder / "numba").exists():
        output_of(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "numba")
    return folder


@pytest.mark.parametrize(
    "order", [(USE_JIT, USE_NUMBA), (USE_NUMBA, USE_JIT)], ids=["before", "after"]
)
def test_jit_beside_numba(numba_folder, order):
    script = f"import sys; sys.path.insert(0, {str(numba_folder)!r})" + "".join(order * 2)
    assert output_of(sys.executable, "-c", script) == "25.0\n" * 4
