"""Times scikit-learn in two processes that take turns: one stock, and one with the drop-in."""

import argparse
import functools
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import sklearn_cases

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

# OpenBLAS's threads spin for about a tenth of a second after a call.
PAUSE_SECONDS = 0.12


class Contender:
    def __init__(self, preload: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, sklearn_cases.__file__],
            env=os.environ | {"LD_PRELOAD": preload},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, case: str) -> tuple[float, float]:
        """Returns the seconds that it took, and its result."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        time.sleep(PAUSE_SECONDS)
        print(case, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit(f"{case} has failed")
        seconds, result = map(float, answer.split())
        return seconds, result


def compare(case: str, stock: Contender, ours: Contender, rounds: int) -> list[harness.Figure]:
    """Gives the milliseconds of each, and the speed-up."""
    (_, expected), (_, result) = stock.run(case), ours.run(case)
    if not math.isclose(result, expected, rel_tol=1e-3):
        raise SystemExit(f"{case} gives {result} with the drop-in, and {expected} without")
    turns = {"stock": functools.partial(stock.run, case), "ours": functools.partial(ours.run, case)}
    theirs, own = (
        [1e3 * seconds for seconds, _ in side] for side in harness.alternate(turns, rounds).values()
    )
    speed_up = harness.times(harness.ratios(theirs, own))
    return [harness.figure(theirs, "{:.1f}"), harness.figure(own, "{:.1f}"), speed_up]


def main() -> None:
    names = list(sklearn_cases.CASES)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libinnertile_blas.so")
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    types = ["float32", "float64"]
    parser.add_argument("--types", nargs="+", choices=types, default=types)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--json", type=Path, help="default: a new file in build/bench-results")
    options = parser.parse_args()
    if not options.library.is_file():
        parser.error(f"{options.library} does not exist")
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    stock, ours = Contender(""), Contender(str(options.library.resolve()))
    columns = ["estimator", "types", "stock", "drop-in", "speed-up"]
    title = "B2: scikit-learn in milliseconds"
    table = harness.SavedTable(title, options.threads, columns, options.json)
    for name in options.cases:
        for dtype in options.types:
            table.add(name, dtype, *compare(f"{name} {dtype}", stock, ours, options.rounds))


if __name__ == "__main__":
    main()
