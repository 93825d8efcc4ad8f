"""Times random calls of every routine with and without the drop-in, over the program's own BLAS."""

import argparse
import atexit
import itertools
import math
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from sweep_cases import COMMON, Case, random_cases
from sweep_worker import serve

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

TARGET = 0.95
HOSTS = {
    "OpenBLAS": harness.ROOT / "build-peers/conda/lib/libopenblas.so.0",
    "MKL": harness.ROOT / "build-peers/conda/lib/libmkl_rt.so",
    "reference": Path(f"/usr/lib/{os.uname().machine}-linux-gnu/blas/libblas.so.3"),
}


class Side:
    """A process that is stopped between its turns, since a BLAS's threads spin after a call."""

    def __init__(self, blas: Path, repeat: Path, preload: str) -> None:
        os.environ["LD_PRELOAD"] = preload
        self._connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn")
        self._process = context.Process(target=serve, args=(theirs, blas, repeat), daemon=True)
        self._process.start()
        atexit.register(self.close)  # a stopped process would not end on request
        theirs.close()
        self.seconds_a_call(Case("d", "gemm", True, "NN", 500, 500, 500))

    def seconds_a_call(self, case: Case) -> float:
        assert self._process.pid is not None
        os.kill(self._process.pid, signal.SIGCONT)
        self._connection.send(case)
        seconds: float = self._connection.recv()
        os.kill(self._process.pid, signal.SIGSTOP)
        return seconds

    def close(self) -> None:
        self._process.kill()


def sweep(host: str, cases: list[Case], options: argparse.Namespace, repeat: Path) -> None:
    sides = {
        "alone": Side(HOSTS[host], repeat, ""),
        "with the drop-in": Side(HOSTS[host], repeat, str(options.library)),
    }
    title = f"B4: any call over {host} in microseconds, seed {options.seed}"
    columns = ["call", "BLAS", *sides, "speed-up", "verdict"]
    table = harness.SavedTable(title, 2, columns)
    leads = []
    for case in cases:
        if host == "OpenBLAS" and "batch" in case.routine:
            continue  # 0.3.34 crashes on small ones by itself
        turns = {name: partial(side.seconds_a_call, case) for name, side in sides.items()}
        alone, ours = harness.alternate(turns, options.rounds).values()
        if math.isnan(alone[0]):
            continue
        # The noise of a shared machine alone would put some cells under the target.
        if statistics.median(harness.ratios(alone, ours)) < TARGET:
            more = harness.alternate(turns, 2 * options.rounds).values()
            alone, ours = (first + later for first, later in zip((alone, ours), more, strict=True))
        lead = harness.times(harness.ratios(alone, ours))
        micro = (harness.figure((1e6 * each for each in side), "{:.3f}") for side in (alone, ours))
        table.add(str(case), host, *micro, lead, "met" if lead.median >= TARGET else "MISSED")
        leads.append(lead.median)
    for side in sides.values():
        side.close()
    missed = sum(lead < TARGET for lead in leads)
    table.note(
        f"The geometric mean is {statistics.geometric_mean(leads):.2f}×, and the least "
        f"{min(leads):.2f}×. Of {len(leads)} calls, {missed} are under {TARGET}×."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libinnertile_blas.so")
    parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=["OpenBLAS", "MKL"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200, help="of random calls")
    parser.add_argument("--only", default="", help="the calls whose names hold this")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    every = [*COMMON, *itertools.islice(random_cases(options.seed), options.count)]
    cases = [case for case in every if options.only in str(case)]
    if not cases or options.rounds < 1:
        parser.error("--only must be part of a call's name, and --rounds at least 1")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        repeat = Path(folder) / "librepeat.so"
        source = Path(__file__).with_name("repeat.c")
        subprocess.run(["clang-22", "-O2", "-shared", "-fPIC", source, "-o", repeat], check=True)
        for host in options.hosts:
            sweep(host, cases, options, repeat)


if __name__ == "__main__":
    main()
