"""How much of its speed a whole model keeps beside a busy loop, and with too many threads."""

import argparse
import dataclasses
import functools
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llama_programs import add_common_options, parse, versions
from llama_rows import GROUPS
from llama_speed import ratio_cell, verdict_on
from llama_turns import OURS, STOCK, Rates, Runner

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

TITLE = "L2: llama.cpp on a crowded machine"
COLUMNS = ["condition", "test", "stock keeps", "Innertile keeps", "over stock"]


@dataclasses.dataclass(frozen=True)
class Condition:
    is_busy: bool = False
    threads_for_a_core: int = 1
    least_kept: float = 0


IDLE = "idle"
CONDITIONS = {
    IDLE: Condition(),
    "beside a busy core": Condition(is_busy=True, least_kept=0.6),
    "2 threads a core": Condition(threads_for_a_core=2, least_kept=0.9),
    "16 threads a core": Condition(threads_for_a_core=16, least_kept=0.9),
}


@contextmanager
def busy_loop(wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as loop:
        try:
            os.sched_setaffinity(loop.pid, {max(os.sched_getaffinity(0))})
            yield
        finally:
            loop.kill()


def rates_under(condition: Condition, runner: Runner, side: str) -> Rates:
    runner.threads = runner.options.threads * condition.threads_for_a_core
    with busy_loop(condition.is_busy):
        return runner.rates(side)


def add_rows(table: harness.SavedTable, runner: Runner, build: str) -> None:
    # ggml's own pool then takes seconds for a token.
    skipped = set() if runner.row.has_openmp else {(STOCK, "16 threads a core")}
    turns = {
        f"{side} {name}": functools.partial(rates_under, condition, runner, side)
        for name, condition in CONDITIONS.items()
        for side in (STOCK, OURS)
        if (side, name) not in skipped
    }
    rounds = harness.alternate(turns, runner.options.rounds)

    def ratios(top: str, bottom: str, test: str) -> list[float]:
        pairs = zip(rounds.get(top, []), rounds.get(bottom, []), strict=False)
        return [first[test] / second[test] for first, second in pairs]

    for name, condition in list(CONDITIONS.items())[1:]:
        for test in runner.tests:
            theirs, ours = (ratios(f"{s} {name}", f"{s} {IDLE}", test) for s in (STOCK, OURS))
            verdict = verdict_on(statistics.median(ours), condition.least_kept)
            table.add(
                f"{name}, {build}",
                test,
                harness.figure(theirs, "{:.0%}") if theirs else "not run",
                harness.figure(ours, "{:.0%}" + verdict),
                ratio_cell(ratios(f"{OURS} {name}", f"{STOCK} {name}", test), None),
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/crowding", description=__doc__)
    parser.add_argument("--model", choices=GROUPS["current"], default="qwen3.5")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    add_common_options(parser)
    parser.set_defaults(quick=False)
    options = parse(parser, "crowding")
    # The busy loop must share a core with llama.cpp.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    table = harness.SavedTable(TITLE, options.threads, COLUMNS, options.json, versions(options))
    for has_openmp, build in ((False, "ggml's pool"), (True, "OpenMP")):
        row = dataclasses.replace(
            GROUPS["current"][options.model], generated=32, has_openmp=has_openmp
        )
        add_rows(table, Runner(row, options), build)


if __name__ == "__main__":
    main()
