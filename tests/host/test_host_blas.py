"""Programs with a BLAS of their own get its results, and Innertile's only where it is sure."""

import sys

import pytest
from hosts import alone, assert_unchanged, build, counts, hosting, reference_blas

WIDE = "-DINT=int64_t"


def test_tiny_products_go_back_and_are_counted_once():
    done = assert_unchanged(build("blas_host.c", reference_blas()), "tiny", "large", "tiny")
    assert (done.stdout, counts(done)) == ("2\n320\n2\n", (1, 2))


def test_handing_back_can_be_turned_off():
    program = build("blas_host.c", reference_blas())
    done = assert_unchanged(program, "tiny", env={"INNERTILE_BLAS_HAND_BACK": "Off"})
    assert counts(done) == (1, 0)


@pytest.mark.parametrize("wide", [False, True])
def test_a_result_that_overlaps_an_input_stays_with_innertile(wide):
    program = build("blas_host.c", reference_blas(wide), *[WIDE] * wide)
    done = hosting(program, "tiny", "in-place")
    assert (done.stdout, counts(done)) == ("2\n3\n", (1, 1))


def test_the_own_blas_takes_over_when_no_kernel_can_run():
    program = build("blas_host.c", reference_blas())
    done = assert_unchanged(program, "large", env={"INNERTILE_TARGET": "z80"})
    assert "falls back on the program's own BLAS" in done.stderr
    assert counts(done) == (0, 1)


@pytest.mark.parametrize("hand_back", ["1", "0"])
def test_mkls_64_bit_interface(mkl, hand_back):
    parts = [next(mkl.glob(f"libmkl_{p}.so.*")) for p in ("intel_ilp64", "sequential", "core")]
    program = build("blas_host.c", WIDE, *parts, "-lm")
    steps = ["groups", "far", "tiny", "large"]
    done = assert_unchanged(program, *steps, env={"INNERTILE_BLAS_HAND_BACK": hand_back})
    assert done.stdout == "6 6\n12\n2\n320\n"
    assert counts(done) == ((1, 3) if hand_back == "1" else (5, 0))


def test_mkls_single_library_with_its_width_in_a_variable(mkl):
    program = build("blas_host.c", WIDE, next(mkl.glob("libmkl_rt.so.*")))
    settings = {"MKL_INTERFACE_LAYER": "ILP64", "MKL_THREADING_LAYER": "SEQUENTIAL"}
    done = assert_unchanged(
        program, "groups", "far", env=settings | {"INNERTILE_BLAS_HAND_BACK": 0}
    )
    assert (done.stdout, counts(done)) == ("6 6\n12\n", (3, 0))


def test_a_routine_that_the_own_blas_lacks_has_its_width():
    done = hosting(build("blas_host.c", WIDE, reference_blas(wide=True)), "groups")
    assert (done.stdout, counts(done)) == ("6 6\n", (2, 0))


def test_a_blas_of_unknown_width_gets_every_call_unread():
    blas = build("unknown_blas.c", "-shared", "-fPIC", name="libunknown.so")
    script = """
import ctypes, sys
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
for first_or_later in range(2):
    ctypes.CDLL(None).sgemm_(*[None] * 13, ctypes.c_size_t(7), ctypes.c_size_t(8))
"""
    for hand_back in "10":
        settings = {"INNERTILE_BLAS_HAND_BACK": hand_back}
        done = assert_unchanged(sys.executable, "-c", script, blas, env=settings)
        assert (done.stdout, counts(done)) == ("lengths 7 8\n" * 2, (0, 2))


def module(wide, *options):
    flags = ["-shared", "-fPIC", *[WIDE] * wide, *options]
    return build("blas_host.c", reference_blas(wide), *flags, name=f"module{int(wide)}.so")


@pytest.mark.parametrize(
    "between", ["", "_ctypes.dlclose(narrow._handle)"], ids=["both", "in turn"]
)
def test_modules_with_different_widths_in_one_process(between):
    script = f"""
import ctypes, _ctypes
narrow = ctypes.CDLL("{module(False)}")
narrow.Step(b"tiny"), narrow.Step(b"groups")
{between}
wide = ctypes.CDLL("{module(True)}")
wide.Step(b"far"), wide.Step(b"groups")
"""
    done = hosting(sys.executable, "-c", script)
    assert done.stdout == "2\n6 6\n12\n6 6\n", done.stderr


def test_a_module_that_has_multiplied_can_be_unloaded():
    script = f"""
import ctypes, _ctypes
module = ctypes.CDLL("{module(False)}")
module.Step(b"tiny"), module.Step(b"large")
_ctypes.dlclose(module._handle)
print("module0" in open("/proc/self/maps").read())
"""
    assert assert_unchanged(sys.executable, "-c", script).stdout.endswith("False\n")


def test_a_constructor_and_its_worker_may_multiply_while_it_holds_the_loaders_lock():
    script = f"""import ctypes; ctypes.CDLL("{module(False, '-DAT_LOAD="large"')}")"""
    assert counts(assert_unchanged(sys.executable, "-c", script)) == (2, 0)


def test_the_blas_inside_numpys_and_scipys_wheels():
    script = """
import numpy as np
from scipy.linalg import blas, cython_blas
for side in 3, 400:
    a, b = np.ones((2, side, side))
    print((a @ b).sum(), blas.dgemm(1, a, b).sum())
"""
    served, handed_back = counts(assert_unchanged(sys.executable, "-c", script))
    assert served == 2 <= handed_back


def test_blocks_of_one_matrix_go_back_only_if_they_share_nothing():
    script = f"""
import ctypes, itertools, numpy as np
ctypes.CDLL("{reference_blas()}", ctypes.RTLD_GLOBAL)
one, whole = ctypes.c_double(1), np.empty((7, 7))
for row, column in itertools.product(range(6), range(5)):
    whole[:] = np.arange(49).reshape(7, 7)
    a, b, c = whole[2:4, 2:5], np.ones((3, 3)), whole[row : row + 2, column : column + 3]
    expected = a.astype(int) @ b.astype(int) + c
    operands = (a.ctypes, 7, b.ctypes, 3, one, c.ctypes, 7)
    ctypes.CDLL(None).cblas_dgemm(101, 111, 111, 2, 3, 3, one, *operands)
    assert (c == expected).all()
    print(int(np.shares_memory(a, c)))
"""
    done = hosting(sys.executable, "-c", script)
    shared = done.stdout.count("1")
    assert (done.returncode, shared, counts(done)) == (0, 15, (15, 15)), done.stderr


def test_forms_that_a_blas_may_lack_stay_and_illegal_ones_go_back():
    script = f"""
import ctypes, sys, numpy as np
ctypes.CDLL("{reference_blas()}", ctypes.RTLD_GLOBAL)
one, a, c = np.ones(1, complex), np.array([1j]), np.zeros(1, complex)
operands = (one.ctypes, a.ctypes, 1, one.ctypes, 1, one.ctypes, c.ctypes, 1)
ctypes.CDLL(None).cblas_zgemm(101, int(sys.argv[1]), 111, 1, 1, 1, *operands)
print(c[0].imag)
"""
    conjugated = hosting(sys.executable, "-c", script, 114)
    assert (conjugated.stdout, counts(conjugated)) == ("-1.0\n", (1, 0))
    plain, illegal = (way(sys.executable, "-c", script, 99) for way in (alone, hosting))
    assert "Illegal TransA" in plain.stderr
    assert (illegal.returncode, illegal.stderr[: len(plain.stderr)]) == (
        plain.returncode,
        plain.stderr,
    )


COUNTING_THREADS = """
import ctypes, os, sys
blas = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
a, c = (ctypes.c_double * 160000)(*[1] * 160000), (ctypes.c_double * 160000)()
one, zero = ctypes.c_double(1), ctypes.c_double(0)
for library in blas, ctypes.CDLL(None), ctypes.CDLL(None):
    library.cblas_dgemm(101, 111, 111, 400, 400, 400, one, a, 400, a, 400, zero, c, 400)
    total, c[:] = sum(c), [0] * 160000
names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
print(total, "innertile\\n" in names)
"""


@pytest.mark.parametrize("name", ["OpenBLAS", "MKL"])
def test_products_run_on_the_own_blass_threads(request, conda_python, name):
    blas = conda_python.parents[1] / "lib/libopenblas.so.0"
    if name == "MKL":
        blas = next(request.getfixturevalue("mkl").glob("libmkl_rt.so.*"))
    done = assert_unchanged(sys.executable, "-c", COUNTING_THREADS, blas)
    assert (done.stdout, counts(done)) == ("64000000.0 False\n", (2, 0))


def test_a_batch_does_not_go_to_openblas(conda_python):
    program = build("blas_host.c", conda_python.parents[1] / "lib/libopenblas.so.0")
    done = hosting(program, "groups")
    assert (done.stdout, counts(done)) == ("6 6\n", (2, 0))


@pytest.mark.parametrize("order", [(False, True), (True, False)], ids=str)
def test_tail_calls_into_libraries_of_both_widths(order):
    flags = ["-shared", "-fPIC", "-DIS_BLAS"]
    paths = [build("tail_calls.c", *flags, reference_blas(w), name=f"{w}.so") for w in order]
    script = """
import ctypes as c, sys
for library, wide in [(c.CDLL(path), "True.so" in path) for path in sys.argv[1:]]:
    four = ((c.c_int64 if wide else c.c_int32) * 2)(4, 4)
    ones, result, zero = (c.c_float * 16)(*[1] * 16), (c.c_float * 16)(), (c.c_float * 1)()
    library.Multiply(b"N", b"N", four, four, four, ones, ones, four, ones, four, zero, result, four)
    print(sum(result))
"""
    assert assert_unchanged(sys.executable, "-c", script, *paths).stdout == "64.0\n64.0\n"


def test_one_thread_forks_while_another_borrows_openblass_threads():
    """OpenBLAS alone does a product of this size on the calling thread."""
    script = """
import os, threading, time, numpy as np
a, b, done = np.ones((72, 72)), np.ones((72, 72)), threading.Event()
def multiply():
    while not done.is_set():
        assert (a @ b)[-1, -1] == 72
threading.Thread(target=multiply).start()
for _ in range(40):
    time.sleep(0.002)
    if os.fork() == 0:
        os._exit(int((a @ b)[0, 0] != 72))
    print(os.wait()[1])
done.set()
"""
    done = hosting(sys.executable, "-c", script)
    assert (done.stdout, "Error" in done.stderr) == ("0\n" * 40, False)


def test_an_mkl_that_is_only_loaded_can_still_be_set_up(mkl):
    script = """
import ctypes, sys, numpy as np
mkl = ctypes.CDLL(sys.argv[1])
np.ones((300, 300)) @ np.ones((300, 300))
print(mkl.MKL_Set_Interface_Layer(1))
"""
    done = assert_unchanged(sys.executable, "-c", script, next(mkl.glob("libmkl_rt.so.*")))
    assert (done.stdout, counts(done)[0]) == ("1\n", 1)
