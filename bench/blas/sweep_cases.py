"""Random BLAS calls of every routine, from tiny and thin to large, and their arguments."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
ROUTINES = ["gemm"] * 5 + ["gemv"] * 3 + ["syrk", "syrk", "herk", "gemmt"]
ROUTINES += ["gemm_batch", "gemm_batch_strided"]
SIDES = [(1, 8), (8, 64), (64, 512), (64, 512), (512, 3000), (3000, 1_000_000)]
MOST_BYTES = 64 << 20  # of each operand
MOST_OPERATIONS = 1e9
ROW_MAJOR = 101
FLAGS = {"N": 111, "T": 112, "C": 113, "U": 121, "L": 122}


@dataclass(frozen=True)
class Case:
    letter: str
    routine: str
    is_cblas: bool  # and then row-major
    transposes: str
    m: int
    n: int
    k: int
    count: int = 1

    @property
    def symbol(self) -> str:
        name = self.letter + self.routine
        return f"cblas_{name}" if self.is_cblas else f"{name}_"

    def __str__(self) -> str:
        batch = f"{self.count} of " if "batch" in self.routine else ""
        return f"{self.symbol} {self.transposes} {batch}{self.m}×{self.n}×{self.k}"


# Ordinary programs make these calls.
COMMON = [
    *(Case(x, "gemv", True, t, n, 1, n) for x in "sd" for t in "NT" for n in (3, 100, 1200)),
    Case("d", "gemm", True, "NN", 200_000, 3, 3),
    Case("d", "gemm", True, "NN", 4, 4, 4),
    Case("d", "gemm", True, "NN", 1000, 1000, 1000),
    Case("s", "gemm_batch", True, "NN", 1, 1, 20, 1000),
    Case("d", "syrk", True, "N", 1, 1, 1_000_000),
]


def random_cases(seed: int) -> Iterator[Case]:
    generator = random.Random(seed)

    def side(ranges: list[tuple[int, int]]) -> int:
        return round(math.exp(generator.uniform(*map(math.log, generator.choice(ranges)))))

    while True:
        routine = generator.choice(ROUTINES)
        letter = generator.choice("cz" if routine == "herk" else "ssddcz")
        flags = {"gemv": 1, "syrk": 1, "herk": 1}.get(routine, 2)
        transposes = "".join(generator.choices("NC" if routine == "herk" else "NT", k=flags))
        m, n, k = (side(SIDES) for _ in range(3))
        n = 1 if routine == "gemv" else m if routine in ("syrk", "herk", "gemmt") else n
        count = side([(2, 1000)]) if "batch" in routine else 1
        size = np.dtype(TYPES[letter]).itemsize
        fits = count * size * max(m * n, m * k, n * k) <= MOST_BYTES
        if fits and count * m * n * k * (4 if letter in "cz" else 1) <= MOST_OPERATIONS:
            yield Case(letter, routine, generator.random() < 0.5, transposes, m, n, k, count)


class Arguments:
    """The words of a call with alpha = 1 and beta = 0, but for real factors passed by value."""

    def __init__(self, case: Case, a: int, b: int, c: int) -> None:
        self._case = case
        self._kept: list[Any] = []
        m, n, k, count = case.m, case.n, case.k, case.count
        size = np.dtype(TYPES[case.letter]).itemsize
        is_grouped = case.routine == "gemm_batch"
        self._by_value = case.is_cblas and not is_grouped

        def matrix(address: int, rows: int, columns: int, transpose: str = "N") -> list[int]:
            leading = self._integer(columns if case.is_cblas == (transpose == "N") else rows)
            if is_grouped:
                return [self._address(address + size * rows * columns * np.arange(count)), leading]
            return [address, leading, *[self._integer(rows * columns)] * ("batch" in case.routine)]

        flags = [self._flag(letter) for letter in case.transposes]
        first, last = case.transposes[0], case.transposes[-1]
        if case.routine == "gemv":
            one = self._integer(1)
            head = [*flags, *map(self._integer, (m, k) if first == "N" else (k, m))]
            inputs, result = [*matrix(a, m, k, first), b, one], [c, one]
        else:
            is_triangle = not case.routine.startswith("gemm") or case.routine == "gemmt"
            head = [*[self._flag("U")] * is_triangle, *flags]
            head += map(self._integer, (n, k) if is_triangle else (m, n, k))
            inputs, result = matrix(a, m, k, first), matrix(c, m, n)
            inputs += [] if case.routine.endswith("rk") else matrix(b, k, n, last)
        tail = [self._integer(count)] * ("batch" in case.routine)
        if is_grouped:
            tail.insert(0, 1 if case.is_cblas else self._integer(1))
        layout = [ROW_MAJOR] * case.is_cblas
        self.words = [*layout, *head, *self._factor(1), *inputs, *self._factor(0), *result, *tail]
        # An f32 is read from the low half of its register.
        one_as_f32 = float(np.array([1, 0], np.float32).view(np.float64)[0])
        self.alpha = one_as_f32 if case.letter in "sc" else 1.0

    def _address(self, array: Any) -> int:
        self._kept.append(array)
        return int(array.ctypes.data)

    def _integer(self, value: int) -> int:
        return value if self._by_value else self._address(np.array([value], np.int32))

    def _flag(self, letter: str) -> int:
        return self._integer(FLAGS[letter] if self._case.is_cblas else ord(letter))

    def _factor(self, value: float) -> list[int]:
        if self._by_value and (self._case.letter in "sd" or self._case.routine == "herk"):
            return []
        return [self._address(np.array([value], TYPES[self._case.letter]))]
