"""What Netlib's testers leave out: other names, batches, gemmt, bf16, NaN and overlap."""

import ctypes
import re

import ml_dtypes
import numpy as np
import pytest
from preload import ALL_SERVED, LIBRARY

ROW_MAJOR, COLUMN_MAJOR = 101, 102
NO, YES, ADJOINT, CONJUGATE, UPPER, LOWER = 111, 112, 113, 114, 121, 122
LETTERS = {NO: b"n", YES: b"T", ADJOINT: b"c", CONJUGATE: b"R", UPPER: b"U", LOWER: b"l"}


@pytest.fixture(autouse=True)
def _all_served(monkeypatch):
    for name, value in ALL_SERVED.items():
        monkeypatch.setenv(name, value)


class Routine:
    """Calls a routine with Python values, by reference if it is Fortran's."""

    def __init__(self, name):
        self.function = getattr(ctypes.CDLL(LIBRARY), name)
        self.is_cblas = "cblas" in name
        self.int = np.int64 if name.endswith("64_") else np.int32
        self.real = np.float64 if re.search("[dz]gem", name) else np.float32

    def flags(self, *transposes):
        if self.is_cblas:
            return np.array(transposes, np.int32)
        return np.array([LETTERS[flag] for flag in transposes])

    def __call__(self, transposes, *arguments, layout=COLUMN_MAJOR):
        passed = [layout] if self.is_cblas else []
        for flag in transposes:
            if isinstance(flag, list):
                passed.append(self.flags(*flag).ctypes)
            else:
                passed.append(flag if self.is_cblas else self.flags(flag).ctypes)
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                passed.append(argument.ctypes)
                continue
            is_real = np.asarray(argument).dtype.kind == "f"
            value = np.array(argument, self.real if is_real else self.int)
            by_value = self.is_cblas and value.ndim == 0
            scalar = np.ctypeslib.as_ctypes_type(value.dtype)
            passed.append(scalar(argument) if by_value else value.ctypes)
        self.function(*passed)


def names(routine, prefixes=("",)):
    return pytest.mark.parametrize(
        "name",
        [
            prefix + form.format(letter + routine) + suffix
            for prefix in prefixes
            for form in ("{}_", "cblas_{}")
            for letter in "sd"
            for suffix in ("", "64_")
        ],
    )


def small(*shape, dtype):
    """Read column-major, a C-ordered array is its transpose: so the tests expect B·A."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def exact(a, b):
    return a.astype(np.int64) @ b.astype(np.int64)


def pointers(*arrays):
    return np.array([array.ctypes.data for array in arrays], np.uintp)


@names("gemm", ("", "scipy_"))
def test_gemm_with_zero_beta_does_not_read_c(name):
    gemm = Routine(name)
    a, b = small(7, 3, dtype=gemm.real), small(17, 3, dtype=gemm.real)
    c = np.full((17, 7), np.nan, gemm.real)
    gemm([YES, NO], 7, 17, 3, 2.0, a, 3, b, 3, 0.0, c, 7)
    np.testing.assert_array_equal(c, 2 * exact(b, a.T))


@names("gemv", ("", "scipy_"))
def test_gemv_with_negative_increments(name):
    gemv = Routine(name)
    a, x, y = (small(*shape, dtype=gemv.real) for shape in [(5, 9), (5,), (17,)])
    expected = y.copy()
    expected[::-2] = exact(x[::-1], a) + 3 * y[::-2]
    gemv([NO], 9, 5, 1.0, a, 9, x, -1, 3.0, y, -2)
    np.testing.assert_array_equal(y, expected)


def test_zero_alpha_does_not_read_a():
    a, c = np.full((4, 4), np.nan), np.ones((4, 4))
    Routine("dgemm_")([NO, NO], 4, 4, 4, 0.0, a, 4, a, 4, 2.0, c, 4)
    np.testing.assert_array_equal(c, 2)


def test_an_empty_sum_clears_c_but_leaves_y():
    nothing, c, y = np.empty(0), np.full((4, 4), np.nan), np.full(4, 7.0)
    Routine("dgemm_")([NO, NO], 4, 4, 0, 1.0, nothing, 4, nothing, 1, 0.0, c, 4)
    np.testing.assert_array_equal(c, 0)
    Routine("dgemv_")([NO], 4, 0, 1.0, nothing, 4, nothing, 1, 0.0, y, 1)
    np.testing.assert_array_equal(y, 7)


def test_gemv_reads_neither_y_nor_a_under_a_zero_factor():
    ones, nans, y = np.ones((3, 3)), np.full((3, 3), np.nan), np.full(3, np.nan)
    Routine("dgemv_")([NO], 3, 3, 1.0, ones, 3, ones, 1, 0.0, y, 1)
    Routine("dgemv_")([YES], 3, 3, 0.0, nans, 3, nans, 1, 2.0, y, 1)
    np.testing.assert_array_equal(y, 6)


def test_offsets_beyond_32_bits_from_32_bit_arguments(tmp_path):
    far = 2**30
    sparse = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(4, far))
    sparse[:, 0] = [1, 2, 3, 4]
    five, b, c = np.full(1, 5, np.float32), sparse[0, 0:], sparse[0, 1:]
    Routine("sgemm_")([NO, NO], 1, 4, 1, 1.0, five, 1, b, far, 0.0, c, far)
    assert sparse[:, 1].tolist() == [5, 10, 15, 20]
    Routine("sgemv_")([YES], 1, 4, 1.0, b, far, five, 1, 1.0, c, -far)
    assert sparse[:, 1].tolist() == [25] * 4
    strided = Routine("sgemm_batch_strided_")
    strided([NO, NO], 1, 1, 1, 1.0, b, 1, far, b, 1, far, 0.0, c, 1, far, 4)
    assert sparse[:, 1].tolist() == [1, 4, 9, 16]
    (tmp_path / "sparse").unlink()


def test_c_may_overlap_a():
    a = small(40, 40, dtype=np.float64)
    expected = exact(a, a) + a
    Routine("dgemm_")([NO, NO], 40, 40, 40, 1.0, a, 40, a, 40, 1.0, a, 40)
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize("name", ["cblas_sbgemm", "cblas_sbgemm64_", "sbgemm_", "sbgemm_64_"])
def test_bf16(name):
    a, b = small(9, 33, dtype=ml_dtypes.bfloat16), small(20, 33, dtype=ml_dtypes.bfloat16)
    c = np.ones((9, 20), np.float32)
    Routine(name)([YES, NO], 20, 9, 33, 1.0, b, 33, a, 33, -1.0, c, 20)
    np.testing.assert_array_equal(c, exact(a, b.T) - 1)


@pytest.mark.parametrize("triangle", [UPPER, LOWER])
@names("gemmt", ("", "scipy_"))
def test_gemmt_leaves_the_other_triangle(name, triangle):
    gemmt = Routine(name)
    a, b = small(40, 9, dtype=gemmt.real), small(41, 9, dtype=gemmt.real)[1:]
    c = np.ones((40, 40), gemmt.real)
    gemmt([triangle, YES, NO], 40, 9, 2.0, a, 9, b, 9, 1.0, c, 40)
    keep = np.tril if triangle == UPPER else np.triu
    np.testing.assert_array_equal(c, 1 + keep(2 * exact(b, a.T)))


def complex_small(*shape):
    return small(*shape, 2, dtype=np.float64).view(complex)[..., 0]


def test_complex_gemmtr_by_rows():
    a, b, c = complex_small(9, 20), complex_small(21, 9)[1:], np.ones((20, 20), complex)
    alpha, beta = np.array([1j]), np.array([1 + 0j])
    gemmtr = Routine("cblas_zgemmtr")
    gemmtr([LOWER, ADJOINT, YES], 20, 9, alpha, a, 20, b, 9, beta, c, 20, layout=ROW_MAJOR)
    np.testing.assert_array_equal(c, 1 + np.tril(1j * np.einsum("ki,jk", a.conj(), b)))


@pytest.mark.parametrize("name", ["zgemm_", "cblas_zgemm"])
def test_a_conjugate_without_a_transpose_as_in_openblas(name):
    a, b, c = complex_small(3, 7), complex_small(5, 3), np.zeros((5, 7), complex)
    one = np.ones(1, complex)
    Routine(name)([CONJUGATE, NO], 7, 5, 3, one, a, 7, b, 3, one, c, 7)
    np.testing.assert_array_equal(c, np.einsum("ik,kj", b, a.conj()))
    real = np.zeros((5, 7))
    dgemm = Routine(name.replace("z", "d"))
    dgemm([CONJUGATE, NO], 7, 5, 3, 1.0, a.real.copy(), 7, b.real.copy(), 3, 1.0, real, 7)
    np.testing.assert_array_equal(real, exact(b.real, a.real))


def test_an_empty_operand_may_have_no_leading_dimension():
    nothing, c = np.empty(0), np.ones((4, 4))
    Routine("dgemm_")([NO, NO], 4, 4, 0, 1.0, nothing, 4, nothing, 0, 2.0, c, 4)
    np.testing.assert_array_equal(c, 2)


def test_a_complex_batch():
    a, b, c = complex_small(4, 3, 5), complex_small(4, 6, 3), np.zeros((4, 6, 5), complex)
    one = np.ones(1, complex)
    gemm = Routine("zgemm_batch_strided_")
    gemm([NO, NO], 5, 6, 3, one, a, 5, 15, b, 3, 18, one, c, 5, 30, 4)
    np.testing.assert_array_equal(c, np.einsum("bik,bkj->bij", b, a))


@names("gemm_batch_strided")
def test_strided_batch(name):
    gemm = Routine(name)
    a, b = small(3, 5, dtype=gemm.real), small(4, 6, 3, dtype=gemm.real)
    c = np.ones((4, 6, 5), gemm.real)
    gemm([NO, NO], 5, 6, 3, 1.0, a, 5, 0, b, 3, 18, 2.0, c, 5, 30, 4)
    np.testing.assert_array_equal(c, exact(b, a) + 2)
    total = np.zeros((6, 5), gemm.real)
    gemm([NO, NO], 5, 6, 3, 1.0, a, 5, 0, b, 3, 18, 1.0, total, 5, 0, 4)
    np.testing.assert_array_equal(total, exact(b, a).sum(axis=0))


@names("gemm_batch")
def test_groups(name, capfd):
    gemm = Routine(name)
    a, b = small(2, 3, 3, dtype=gemm.real), small(5, 5, dtype=gemm.real)
    c, d = np.ones_like(a), np.ones_like(b)
    inputs, outputs, sides = pointers(*a, b), pointers(*c, d), [3, 5]

    def call(ldc):
        products = ([1.0, 2.0], inputs, sides, inputs, sides, [0.0, 1.0], outputs, ldc)
        gemm([[NO, YES], [NO, NO]], sides, sides, sides, *products, 2, [2, 1])

    call(ldc=[3, 4])
    assert f"argument {13 + gemm.is_cblas} of " in capfd.readouterr().err
    np.testing.assert_array_equal(c, 1)
    call(ldc=sides)
    np.testing.assert_array_equal(c, exact(a, a))
    np.testing.assert_array_equal(d, 2 * exact(b, b.T) + 1)


def test_without_a_handler_an_error_is_one_line(capfd):
    a, c = np.ones((4, 4)), np.ones((4, 4))
    Routine("cblas_dgemm")([NO, NO], 4, 4, 4, 1.0, a, 3, a, 4, 0.0, c, 4, layout=ROW_MAJOR)
    assert capfd.readouterr().err == "innertile: argument 9 of cblas_dgemm has an illegal value\n"
    np.testing.assert_array_equal(c, 1)
