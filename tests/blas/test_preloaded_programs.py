import re
import subprocess
import sys

from preload import LIBRARY, ROOT, run_preloaded, served

NUMPY_AND_SCIPY = """
import numpy as np
from scipy.linalg import blas, get_blas_funcs, solve

a, b = np.random.default_rng(0).integers(-4, 5, (2, 70, 70))
for dtype, gemm, gemv in ("f", blas.sgemm, blas.sgemv), ("d", blas.dgemm, blas.dgemv):
    x, y = a.astype(dtype), b.astype(dtype)
    # NumPy multiplies integers without BLAS.
    assert np.array_equal(x @ y.T, a @ b.T)
    assert np.array_equal(x @ y[0], a @ b[0])
    assert np.array_equal(gemm(2, x, y, trans_a=True), 2 * a.T @ b)
    assert np.array_equal(gemv(2, x, y[0]), 2 * a @ b[0])
for dtype in "fdFD":
    x = (a + 1j * b if dtype.isupper() else a).astype(dtype)
    gram = np.einsum("ik,jk", x, x)  # in NumPy's own loops
    assert np.array_equal(x @ x.T, gram)
    assert np.array_equal(x @ x.T.copy(), gram)
    assert np.array_equal(x @ x[0], gram[0])
    assert np.array_equal(get_blas_funcs("syrk", [x])(1, x), np.triu(gram))
x = a + 1j * b
assert np.array_equal(blas.zherk(1, x, lower=True), np.tril(np.einsum("ik,jk", x, x.conj())))
assert np.allclose(solve(a, a @ b), b)
"""


def test_numpy_and_scipy_wheels():
    calls = served(run_preloaded(sys.executable, "-c", NUMPY_AND_SCIPY))
    assert all(calls[f"cblas_{routine}"] for routine in ("cgemm", "zgemm", "cgemv", "zgemv"))
    assert calls["zherk_"] == 1
    for routine in ("sgemm", "dgemm", "sgemv", "dgemv", "ssyrk", "dsyrk", "csyrk", "zsyrk"):
        assert calls[f"cblas_{routine}"] >= 1
        assert calls[f"{routine}_"] >= 1


def test_numpy_finds_no_floating_point_error():
    script = """
import numpy as np
np.seterr(all="raise")
for m, n, k in [(2, 2, 2), (3, 37, 5), (1, 99, 70), (99, 1, 70), (150, 130, 700)]:
    for dtype in "fdFD":
        np.ones((m, k), dtype) @ np.ones((k, n), dtype)
        x = np.ones((m + 1, k), dtype)
        x @ x.T
"""
    assert served(run_preloaded(sys.executable, "-c", script)).total() == 40


def test_results_are_right_when_no_kernel_can_run():
    done = run_preloaded(sys.executable, "-c", NUMPY_AND_SCIPY, env={"INNERTILE_TARGET": "z80"})
    [warning] = done.stderr.splitlines()
    assert "falls back on slow loops" in warning
    assert "z80" in warning


def test_the_manuals_example():
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/blas.md").read_text(), re.DOTALL)
    path = f"{sys.prefix}/bin:{LIBRARY.parents[1]}/bin:/usr/bin:/bin"
    done = run_preloaded(
        "sh", "-ec", script, env={"LD_PRELOAD": "", "PATH": path, "INNERTILE_BLAS_HAND_BACK": ""}
    )
    assert done.stdout == "600.0\n"
    assert served(done)["cblas_dgemm"] == 1


def test_a_linked_program_gets_errors_in_its_own_handlers(tmp_path):
    program = tmp_path / "own_handlers"
    source = ROOT / "tests/blas/own_handlers.c"
    subprocess.run(["clang-22", source, LIBRARY, "-o", program], check=True)
    output = subprocess.check_output(program, env={"LD_LIBRARY_PATH": LIBRARY.parent}, text=True)
    assert output.splitlines() == ["'DGEMV ' 6", "cblas_dgemv 3"]


def test_only_multiplication_and_dlclose_are_exported():
    command = ["llvm-nm-22", "--dynamic", "--defined-only", "-j", LIBRARY]
    symbols = subprocess.check_output(command, text=True).split()
    kinds = "gemv|gemm(t|tr|_batch|_batch_strided)?|syrk|herk"
    routine = re.compile(rf"(scipy_)?(cblas_)?([sdcz]|sb)({kinds})_?(64_)?")
    assert [symbol for symbol in symbols if not routine.fullmatch(symbol)] == ["dlclose"]
    assert len(symbols) == 213
