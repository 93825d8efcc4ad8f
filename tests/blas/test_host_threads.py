"""The drop-in takes as many threads as the program gives its BLAS."""

import ctypes.util
import os
import re
import subprocess
import sys

import pytest
from preload import ROOT, run_preloaded

VARIABLES = [f"{name}_NUM_THREADS" for name in ("OPENBLAS", "GOTO", "MKL", "BLIS", "OMP")]

BASELINE = "cortex-a53" if os.uname().machine == "aarch64" else "x86-64"

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")

# Innertile's own default is 5 here, on any machine.
PRELUDE = """
import ctypes, time
from ctypes import byref, c_float, c_int

process = ctypes.CDLL(None)
process.innertile_set_num_threads(5)

def multiply(fortran=False):
    n, one, zero = 200, c_float(1), c_float(0)
    a, c = (c_float * n**2)(), (c_float * n**2)()
    if fortran:
        n = byref(c_int(n))
        process.sgemm_(b"N", b"N", n, n, n, byref(one), a, n, a, n, byref(zero), c, n)
    else:
        process.cblas_sgemm(101, 111, 111, n, n, n, one, a, n, a, n, zero, c, n)

def load(path):
    library = ctypes.CDLL(path)
    time.sleep(0.03)  # the drop-in looks for new libraries every 10 ms
    return library

def limit(library, threads):
    c_int.in_dll(library, "threads").value = threads
"""


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in (*VARIABLES, "INNERTILE_THREADS"):
        monkeypatch.delenv(name, raising=False)


def threads_of(script, **variables):
    """The threads of each product."""
    done = run_preloaded(sys.executable, "-c", PRELUDE + script, env=variables)
    return [int(count) for count in re.findall(r"^innertile: .* threads=(\d+)", done.stderr, re.M)]


def mock(path, ask, *defines):
    source = ROOT / "tests/blas/mock_host.c"
    flags = ["-shared", "-fPIC", "-nostdlib", f"-DASK={ask}", *defines]
    subprocess.run(["clang-22", *flags, source, "-o", path], check=True)
    return f"load({str(path)!r})"


@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ({}, 5),
        ({"OPENBLAS_NUM_THREADS": "1"}, 1),
        ({"OPENBLAS_NUM_THREADS": "7", "GOTO_NUM_THREADS": "2", "OMP_NUM_THREADS": "1"}, 7),
        ({"GOTO_NUM_THREADS": "2"}, 2),
        ({"MKL_NUM_THREADS": " 2\r", "OPENBLAS_NUM_THREADS": "3"}, 2),
        ({"BLIS_NUM_THREADS": "3"}, 3),
        ({"OPENBLAS_NUM_THREADS": "0", "MKL_NUM_THREADS": "-1", "BLIS_NUM_THREADS": "all"}, 5),
        ({"OPENBLAS_NUM_THREADS": "1", "INNERTILE_THREADS": "5"}, 5),
    ],
    ids=str,
)
def test_variables(variables, threads):
    assert threads_of("multiply()", **variables) == [threads]


def test_variables_limit_only_the_drop_in():
    script = """
import os
os.environ["MKL_NUM_THREADS"] = "1"
multiply()
assert process.innertile_num_threads() == 5
"""
    assert threads_of(script) == [1]


@needs_two_cpus
@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ({}, [1, 1, 2, 2]),
        ({"OPENBLAS_NUM_THREADS": "1"}, [1, 1, 2, 2]),
        ({"INNERTILE_THREADS": "5"}, [1, 1, 5, 5]),
        ({"INNERTILE_THREADS": "5", "OPENBLAS_NUM_THREADS": "1"}, [5, 5, 5, 5]),
    ],
    ids=str,
)
def test_threadpoolctl_with_no_import_of_ours(variables, threads):
    script = """
import numpy as np, threadpoolctl
a = np.ones((200, 200))
for count in 1, 2:
    with threadpoolctl.threadpool_limits(count):
        a @ a.copy()
        np.ones((1000, 1000)) @ np.ones(1000)
"""
    assert threads_of(script, **variables) == threads


@pytest.mark.parametrize(
    ("file", "ask", "defines"),
    [
        ("libopenblas.so.0", "openblas_get_num_threads", ["-DTHREADING=1"]),
        ("libopenblaso.so.0", "omp_get_max_threads", ["-DTHREADING=2"]),
        ("libmkl_intel_lp64.so.2", "MKL_Get_Max_Threads", []),
        ("libblis.so.4", "bli_thread_get_num_threads", []),
    ],
)
def test_a_blas_that_is_loaded_late_is_followed(tmp_path, file, ask, defines):
    script = f"""
multiply()
library = {mock(tmp_path / file, ask, *defines)}
for threads in 3, 1, 64, -1:
    limit(library, threads)
    multiply()
"""
    assert threads_of(script) == [5, 3, 1, 5, 5]


def test_a_blas_without_threads_sets_no_limit(tmp_path):
    library = mock(tmp_path / "libopenblas.so", "openblas_get_num_threads", "-DTHREADING=0")
    assert threads_of(f"limit({library}, 1); multiply()") == [5]


def test_pytorchs_limit_spares_the_routines_of_numpy(tmp_path):
    library = mock(tmp_path / "libtorch_cpu.so", "MKL_Get_Max_Threads")
    assert threads_of(f"limit({library}, 1); multiply(); multiply(fortran=True)") == [5, 1]


@pytest.mark.parametrize("variables", [{}, {"INNERTILE_THREADS": "5"}], ids=str)
@pytest.mark.parametrize("runtime", ["gomp", "omp5"])
def test_one_thread_inside_a_parallel_region(runtime, variables):
    if (path := ctypes.util.find_library(runtime)) is None:
        pytest.skip(f"lib{runtime} is not installed")
    script = f"""
multiply()
openmp = load({path!r})
multiply()
if hasattr(openmp, "__kmpc_global_num_threads"):
    assert openmp["__kmpc_global_num_threads"](None) == 0, "the drop-in has started it"
body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: multiply())
for team in 2, 1:
    openmp.GOMP_parallel(body, None, team, 0)
multiply()
"""
    assert threads_of(script, **variables) == [5, 5, 1, 1, 5, 5]


def test_the_largest_product_that_asks_no_library_takes_one_thread():
    script = """
a, c = (ctypes.c_double * 256)(), (ctypes.c_double * 256)()
one = ctypes.c_double(1)
process.cblas_dgemm(101, 112, 112, 16, 16, 16, one, a, 16, a, 16, one, c, 16)
"""
    assert threads_of(script, INNERTILE_TARGET=BASELINE) == [1]
