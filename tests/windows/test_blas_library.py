"""innertile_blas.dll has no other BLAS to lean on, so each of its names is held against NumPy."""

import itertools
import re
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from toolchains import MINGW_C, exports, run
from wine import BUILD, ROOT, windows_path, wine

LIBRARY = BUILD / "bin/innertile_blas.dll"
ON_PATH = {"WINEPATH": windows_path(LIBRARY.parent)}
BASE = 1 << 42
ROW_MAJOR, COLUMN_MAJOR = 101, 102
FLAGS = {"N": 111, "T": 112, "C": 113, "U": 121, "L": 122, "?": 0}
TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128, "sb": np.float32}
NAME = re.compile(r"(?:scipy_)?(cblas_)?(sb|[sdcz])([a-z_]+?)_?(64_)?")


class Image:
    """The memory and the calls of one run of blas_caller.c."""

    def __init__(self):
        self.memory, self.calls, self.expected = bytearray(), [], []

    def put(self, data):
        self.memory += bytes(-len(self.memory) % 16)
        address = BASE + len(self.memory)
        self.memory += data if isinstance(data, bytes) else data.tobytes()
        return address

    def run(self, caller, **variables):
        calls = self.put(b"".join(self.calls))
        header = struct.pack("<4Q", BASE, len(self.memory), calls, len(self.calls))
        Path("image").write_bytes(header + self.memory)
        done = wine(caller, **ON_PATH, **variables)
        assert done.returncode == 0, done.stderr
        after = Path("image").read_bytes()
        assert self.expected
        for label, address, wanted in self.expected:
            found = np.frombuffer(after, wanted.dtype, wanted.size, address - BASE)
            np.testing.assert_array_equal(found, wanted.ravel(), label)
        return done.stderr.splitlines()


class Routine:
    """Lays out the operands of one exported name, and adds its calls to an image."""

    def __init__(self, image, name, by_rows=False):
        cblas, letter, self.kind, wide = NAME.fullmatch(name).groups()
        self.image, self.name, self.is_cblas = image, name, bool(cblas)
        self.by_rows = by_rows and self.is_cblas
        self.int = np.int64 if wide else np.int32
        self.type = TYPES[letter]
        self.input = ml_dtypes.bfloat16 if letter == "sb" else self.type
        self.is_complex = letter in ("c", "z")
        self.random = np.random.default_rng([*name.encode(), len(image.calls)])

    def numbers(self, *shape):
        """They are small integers, so that every sum is exact."""
        real, imaginary = self.random.integers(-3, 4, (2, *shape)).astype(float)
        return real + 1j * imaginary if self.is_complex else real

    def stored(self, matrix, dtype):
        """Each line is followed by a gap, which must stay as it is."""
        lines = matrix if self.by_rows else matrix.swapaxes(-1, -2)
        padded = np.full((*lines.shape[:-1], lines.shape[-1] + 2), np.nan, dtype)
        padded[..., :-2] = lines
        return padded

    def operand(self, matrix, flag):
        """The result is the address, the leading dimension and the elements of one matrix."""
        given = matrix if flag == "N" else matrix.swapaxes(-1, -2)
        data = self.stored(given.conj() if flag == "C" else given, self.input)
        return self.address(data), data.shape[-1], data.shape[-1] * data.shape[-2]

    def result(self, before, after):
        data = self.stored(before, self.type)
        address = self.address(data)
        self.expect(address, self.stored(after, self.type))
        return address, data.shape[-1], data.shape[-1] * data.shape[-2]

    def address(self, data):
        return np.uint64(self.image.put(data))

    def expect(self, address, data):
        self.image.expected.append(
            (f"call {len(self.image.calls)}, {self.name}", int(address), data)
        )

    def word(self, argument):
        if isinstance(argument, np.uint64):
            return int(argument)
        is_list = isinstance(argument, list)
        values = argument if is_list else [argument]
        if isinstance(values[0], str):
            flags = np.array([FLAGS[flag] for flag in values], np.int32)
            data = flags if self.is_cblas else np.array(values, "S1")
        else:
            data = np.array(values, self.int if isinstance(values[0], int) else None)
        if is_list or not self.is_cblas or data.dtype.kind == "c":
            return self.image.put(data)
        # The rest of a narrow argument's word may hold anything.
        return int.from_bytes(data.tobytes().ljust(8, b"\xa5"), "little")

    def __call__(self, *arguments):
        layout = [ROW_MAJOR if self.by_rows else COLUMN_MAJOR] if self.is_cblas else []
        words = [*layout, *map(self.word, arguments)]
        words += [0] * (18 - len(words))
        self.image.calls.append(struct.pack("<48s18Q", self.name.encode(), *words))

    def factors(self, beta):
        if self.kind == "herk":
            return self.type(2).real, self.type(beta).real
        return self.type(2 - 1j if self.is_complex else 2), self.type(beta)

    def start(self, beta, *shape):
        """The result is C, and beta·C. Under a beta of 0, C must not be read."""
        c = self.numbers(*shape)
        return (c, beta * c) if beta else (np.full_like(c, np.nan), 0 * c)


def add_gemm(routine, m, n, k, flags, beta):
    alpha, beta = routine.factors(beta)
    count = 3 if "batch" in routine.kind else 1
    a, b = routine.numbers(count, m, k), routine.numbers(count, k, n)
    c, scaled = routine.start(beta, count, m, n)
    operands = [routine.operand(a, flags[0]), routine.operand(b, flags[1])]
    operands.append(routine.result(c, alpha * (a @ b) + scaled))
    if routine.kind == "gemm":
        a, b, c = (each[:2] for each in operands)
        routine(*flags, m, n, k, alpha, *a, *b, beta, *c)
    elif routine.kind == "gemm_batch_strided":
        a, b, c = operands
        routine(*flags, m, n, k, alpha, *a, *b, beta, *c, count)
    else:
        steps = np.arange(count, dtype=np.uint64) * np.uint64(alpha.itemsize)
        a, b, c = ((list(at + steps * np.uint64(size)), [ld] * 2) for at, ld, size in operands)
        shapes = ([each] * 2 for each in (*flags, m, n, k, alpha))
        routine(*shapes, *a, *b, [beta] * 2, *c, 2, [1, 2])


def add_gemv(routine, m, _, k, flags, beta):
    m, k = max(m, 1), max(k, 1)
    alpha, beta = routine.factors(beta)
    a, x = routine.numbers(m, k), routine.numbers(k)
    y, scaled = routine.start(beta, m)
    y_at = routine.address(np.repeat(y, 2).astype(routine.type))
    routine.expect(y_at, np.stack([alpha * (a @ x) + scaled, y], 1).astype(routine.type))
    sizes = (m, k) if flags[0] == "N" else (k, m)
    x_at = routine.address(x[::-1].astype(routine.type))
    routine(flags[0], *sizes, alpha, *routine.operand(a, flags[0])[:2], x_at, -1, beta, y_at, 2)


def add_triangle(routine, _, n, k, flags, beta):
    alpha, beta = routine.factors(beta)
    a, (c, scaled) = routine.numbers(n, k), routine.start(beta, n, n)
    b = {"syrk": a.T, "herk": a.conj().T}.get(routine.kind, routine.numbers(k, n))
    whole = alpha * (a @ b) + scaled
    if routine.kind == "herk":
        np.fill_diagonal(whole, whole.diagonal().real)
    half = routine.random.choice(["U", "L"])
    wanted = (np.triu if half == "U" else np.tril)(np.ones((n, n), bool))
    c = routine.result(c, np.where(wanted, whole, c))[:2]
    if routine.kind.startswith("gemmt"):
        a, b = routine.operand(a, flags[0])[:2], routine.operand(b, flags[1])[:2]
        routine(half, *flags, n, k, alpha, *a, *b, beta, *c)
    else:
        flag = "N" if flags[0] == "N" else {"syrk": "T", "herk": "C"}[routine.kind]
        routine(half, flag, n, k, alpha, *routine.operand(a, flag)[:2], beta, *c)


ADDERS = {
    **dict.fromkeys(["gemm", "gemm_batch", "gemm_batch_strided"], add_gemm),
    **dict.fromkeys(["gemmt", "gemmtr", "syrk", "herk"], add_triangle),
    "gemv": add_gemv,
}


def calls_of(names, shapes):
    image = Image()
    ways = itertools.cycle(itertools.product("NTC", "NTC", (0, -3), (False, True)))
    for name, shape in itertools.product(names, shapes):
        *flags, beta, by_rows = next(itertools.islice(ways, 6, None))
        routine = Routine(image, name, by_rows)
        ADDERS[routine.kind](routine, *shape, flags, beta)
    return image


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    program = tmp_path_factory.mktemp("caller") / "caller.exe"
    run(MINGW_C, Path(__file__).with_name("blas_caller.c"), "-o", program)
    return program


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plain_names():
    return [name for name in exports(LIBRARY) if not re.search("scipy|64", name)]


def test_every_name_from_empty_sizes_up(caller):
    shapes = [(0, 0, 3), (4, 3, 0), (1, 1, 1), (2, 3, 5), (7, 1, 9), (1, 18, 4), (19, 35, 23)]
    names = exports(LIBRARY)
    assert {"sgemm_", "cblas_zherk64_", "cblas_dgemm_batch", "sbgemm_"} <= set(names)
    assert calls_of(names, shapes).run(caller) == []


def test_products_that_threads_share(caller):
    assert calls_of(plain_names(), [(150, 131, 170)]).run(caller, INNERTILE_THREADS=3) == []


def test_plain_loops_stand_in_where_the_library_cannot_run(caller):
    (warning,) = calls_of(plain_names(), [(5, 6, 7)]).run(caller, INNERTILE_TARGET="nonsense")
    assert "falls back on slow loops" in warning


def test_a_result_may_overlap_an_input(caller):
    dgemm = Routine(Image(), "dgemm_")
    a = dgemm.numbers(40, 40)
    c = dgemm.result(a, a @ a)[:2]
    dgemm("N", "N", 40, 40, 40, np.float64(1), *c, *c, np.float64(0), *c)
    assert dgemm.image.run(caller) == []


def test_an_illegal_argument_is_named_and_nothing_is_written(caller):
    image, lines = Image(), []
    for name, first in [("dgemm_", 1), ("cblas_dgemm", 2)]:
        for index, value in [(0, "?"), (1, "?"), (2, -1), (3, -1), (4, -1), (7, 2), (12, 2)]:
            dgemm = Routine(image, name)
            a = dgemm.numbers(3, 3)
            c, a = dgemm.result(a, a)[:2], dgemm.operand(a, "N")[:2]
            arguments = ["N", "N", 3, 3, 3, np.float64(1), *a, *a, np.float64(0), *c]
            arguments[index] = value
            dgemm(*arguments)
            lines.append(f"innertile: argument {first + index} of {name} has an illegal value")
    assert image.run(caller) == lines


def test_a_program_that_links_it_and_exports_its_handlers_hears_of_errors():
    source = ROOT / "tests/blas/own_handlers.c"
    libraries = ["-L", BUILD / "lib", "-linnertile_blas"]
    run(MINGW_C, source, *libraries, "-Wl,--export-all-symbols", "-o", "handlers.exe")
    done = wine("handlers.exe", **ON_PATH)
    assert (done.stdout, done.stderr) == ("'DGEMV ' 6\ncblas_dgemv 3\n", "")
