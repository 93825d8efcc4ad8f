"""Times the drop-in's triangles and complex products beside OpenBLAS and MKL, in one process."""

import argparse
import ctypes
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

PEERS = {"OpenBLAS": "libopenblas.so.0", "MKL": "libmkl_rt.so"}
DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
ROW_MAJOR, UPPER = 101, 121
TRANSPOSES = {"N": 111, "T": 112, "C": 113}
CPUS = sorted(os.sched_getaffinity(0))[:2]
TARGET = 0.95
TURN_SECONDS = 0.03
# The peers' threads spin for about this long after a call.
PAUSE_SECONDS = 0.12


@dataclass
class Case:
    routine: str
    transposes: str
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.routine} {self.transposes} {self.m}×{self.n}×{self.k}"


def cases() -> Iterator[Case]:
    for routine in ("ssyrk", "dsyrk", "csyrk", "zsyrk", "cherk", "zherk"):
        across = "C" if "herk" in routine else "T"
        yield Case(routine, "N", 1024, 1024, 1024)
        yield Case(routine, across, 256, 256, 20_000)  # a covariance
        yield Case(routine, "N", 2000, 2000, 64)  # a Gram matrix
        yield Case(routine, "N", 48, 48, 48)
    for letter in "sd":
        yield Case(f"{letter}gemmt", "NN", 1024, 1024, 1024)
    for letter in "cz":
        yield Case(f"{letter}gemm", "NN", 1024, 1024, 1024)
        yield Case(f"{letter}gemm", "CN", 300, 300, 2000)
        yield Case(f"{letter}gemm", "NN", 8, 2048, 2048)
        yield Case(f"{letter}gemm", "NN", 32, 32, 32)
        for transposes in "NC":
            yield Case(f"{letter}gemv", transposes, 3000, 1, 3000)
            yield Case(f"{letter}gemv", transposes, 200, 1, 200)


def address(array: Any) -> Any:
    """It keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def factor(case: Case, value: float) -> Any:
    letter = case.routine[0]
    if letter in "cz" and "herk" not in case.routine:
        return address(np.array([value], DTYPES[letter]))
    return ctypes.c_float(value) if letter in "sc" else ctypes.c_double(value)


def arguments(case: Case) -> tuple[list[Any], Any]:
    """CBLAS's arguments, and the array that receives the result."""
    dtype, m, n, k = DTYPES[case.routine[0]], case.m, case.n, case.k
    generator = np.random.default_rng(0)

    def matrix(rows: int, columns: int, transpose: str) -> list[Any]:
        shape = (rows, columns) if transpose == "N" else (columns, rows)
        real, imaginary = generator.standard_normal((2, *shape))
        values = real + 1j * imaginary if case.routine[0] in "cz" else real
        return [address(values.astype(dtype)), shape[1]]

    flags = [TRANSPOSES[letter] for letter in case.transposes]
    c = np.zeros((m, n), dtype)
    inputs = [factor(case, 1), *matrix(m, k, case.transposes[0])]
    if not case.routine.endswith("rk"):
        inputs += matrix(k, n, case.transposes[1:] or "N")
    sizes = {"gemm": [*flags, m, n, k], "gemv": [*flags, m, k]}.get(
        case.routine[1:], [UPPER, *flags, n, k]
    )
    return [ROW_MAJOR, *sizes, *inputs, factor(case, 0), address(c), n], c


def seconds_a_call(call: Callable[[], None]) -> float:
    time.sleep(PAUSE_SECONDS)
    harness.keep_threads_apart(CPUS)
    call()
    seconds = harness.seconds_per_call(call, TURN_SECONDS)
    os.sched_setaffinity(0, CPUS)
    return seconds


def compare(
    case: Case, libraries: dict[str, ctypes.CDLL], rounds: int, table: harness.SavedTable
) -> float:
    """Adds a row, and gives Innertile's speed over the fastest of the others."""
    passed, c = arguments(case)
    calls = {
        name: functools.partial(getattr(library, f"cblas_{case.routine}"), *passed)
        for name, library in libraries.items()
    }
    results = []
    for call in calls.values():
        c[...] = 0
        call()
        results.append(c.copy())
    if np.abs(results[0] - results[1]).max() > 1e-4 * np.abs(results[1]).max():
        raise SystemExit(f"{case} differs from {list(libraries)[1]}")
    turns = {name: functools.partial(seconds_a_call, call) for name, call in calls.items()}
    own, *others = harness.alternate(turns, rounds).values()
    lead = harness.times(harness.ratios(map(min, zip(*others, strict=True)), own))
    table.add(
        f"{case.routine} {case.transposes}",
        f"{case.m}×{case.n}×{case.k}",
        *(harness.figure((1e6 * each for each in side), "{:.1f}") for side in (own, *others)),
        lead,
        "met" if lead.median >= TARGET else "MISSED",
    )
    return lead.median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libinnertile_blas.so")
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--baseline", type=Path, help="another build's drop-in, in place of the peers"
    )
    parser.add_argument("--json", type=Path, help="default: a new file in build/bench-results")
    options = parser.parse_args()
    chosen = [case for case in cases() if options.only in str(case)]
    if not chosen or options.rounds < 1:
        parser.error("--only must be part of a case's name, and --rounds at least 1")
    if len(CPUS) < 2:
        parser.error("this needs two CPUs")
    os.sched_setaffinity(0, CPUS)
    os.environ |= {"MKL_THREADING_LAYER": "GNU", "KMP_BLOCKTIME": "50", "OMP_NUM_THREADS": "2"}
    paths = {name: harness.ROOT / "build-peers/conda/lib" / file for name, file in PEERS.items()}
    if options.baseline:
        paths = {"baseline": options.baseline}
    paths = {"Innertile": options.library} | paths
    libraries = {name: ctypes.CDLL(str(path.resolve())) for name, path in paths.items()}
    title = "B3: beside another build" if options.baseline else "B1: BLAS routines"
    columns = ["routine", "M×N×K", *libraries, "to fastest", "verdict"]
    table = harness.SavedTable(f"{title} in microseconds", 2, columns, options.json)
    leads = [compare(case, libraries, options.rounds, table) for case in chosen]
    mean = statistics.geometric_mean(leads)
    table.note(f"The geometric mean is {mean:.2f}×, and the least {min(leads):.2f}×.")


if __name__ == "__main__":
    main()
