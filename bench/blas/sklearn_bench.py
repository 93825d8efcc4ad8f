"""Times scikit-learn in two processes that take turns: one stock, and one with the drop-in."""

import argparse
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import sklearn_cases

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


def compare(case: str, stock: Contender, ours: Contender, rounds: int) -> None:
    (_, expected), (_, result) = stock.run(case), ours.run(case)
    if not math.isclose(result, expected, rel_tol=1e-3):
        raise SystemExit(f"{case} gives {result} with the drop-in, and {expected} without")
    times = [(stock.run(case)[0], ours.run(case)[0]) for _ in range(rounds)]
    ratios = [theirs / own for theirs, own in times]
    theirs, own = (statistics.median(each) * 1e3 for each in zip(*times, strict=True))
    print(
        f"{case:24}{theirs:9.1f} ms{own:9.1f} ms"
        f"{statistics.median(ratios):7.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def main() -> None:
    names = list(sklearn_cases.CASES)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libinnertile_blas.so")
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    types = ["float32", "float64"]
    parser.add_argument("--types", nargs="+", choices=types, default=types)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if not options.library.is_file():
        parser.error(f"{options.library} does not exist")
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    stock, ours = Contender(""), Contender(str(options.library.resolve()))
    print(f"{'case':24}{'stock':>12}{'drop-in':>12}  speed-up")
    for name in options.cases:
        for dtype in options.types:
            compare(f"{name} {dtype}", stock, ours, options.rounds)


if __name__ == "__main__":
    main()
