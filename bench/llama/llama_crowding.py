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
from llama_speed import IK, add_ik_options, rates_of, ratio_cell, ratios_over, sides_for, verdict_on
from llama_turns import OURS, STOCK, Rates, Runner

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

KEEPERS = {STOCK: "stock keeps", IK: "ik_llama.cpp keeps", OURS: "Innertile keeps"}
COLUMNS = ["condition", "test", *KEEPERS.values(), "over stock", "over ik"]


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


def sides_under(condition: Condition, runner: Runner) -> list[str]:
    if condition.threads_for_a_core == 1:
        return sides_for(runner.row, runner.options)
    # ggml's own pool then takes seconds for a token.
    is_hopeless = condition.threads_for_a_core == 16 and not runner.row.has_openmp
    return [OURS] if is_hopeless else [STOCK, OURS]


def add_rows(table: harness.SavedTable, runner: Runner, build: str) -> None:
    names = [
        name
        for name, condition in CONDITIONS.items()
        if condition.threads_for_a_core == 1 or not runner.options.busy_only
    ]
    sides = {name: sides_under(CONDITIONS[name], runner) for name in names}
    turns = {
        f"{side} {name}": functools.partial(rates_under, CONDITIONS[name], runner, side)
        for name in names
        for side in sides[name]
    }
    rates = harness.alternate(turns, runner.options.rounds)
    rounds = {
        name: [
            {side: rates[f"{side} {name}"][index] for side in sides[name]}
            for index in range(runner.options.rounds)
        ]
        for name in names
    }

    def kept(name: str, side: str, test: str) -> harness.Figure | str:
        crowded, idle = (rates_of(rounds[each], side, test) for each in (name, IDLE))
        if not crowded:
            return "not run"
        shares = harness.ratios(crowded, idle)
        target = CONDITIONS[name].least_kept if side == OURS else None
        return harness.figure(shares, "{:.0%}" + verdict_on(statistics.median(shares), target))

    for name in names[1:]:
        for test in runner.tests:
            table.add(
                f"{name}, {build}",
                test,
                *(kept(name, side, test) for side in KEEPERS),
                *(ratio_cell(ratios_over(rounds[name], peer, test), None) for peer in (STOCK, IK)),
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/crowding", description=__doc__)
    parser.add_argument("--model", choices=GROUPS["current"], default="qwen3.5")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument(
        "--busy-only", action="store_true", help="only beside a busy core, on ggml's own pool"
    )
    add_ik_options(parser)
    add_common_options(parser)
    parser.set_defaults(quick=False)
    options = parse(parser, "crowding")
    # The busy loop must share a core with llama.cpp.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    plain = GROUPS["current"][options.model]
    title = f"L2: {plain.about} on a crowded machine"
    rows = {"ggml's pool": plain}
    if not options.busy_only:
        rows["OpenMP"] = GROUPS["current-openmp"][f"{options.model}-openmp"]
    table = harness.SavedTable(title, options.threads, COLUMNS, options.json, versions(options))
    for build, row in rows.items():
        add_rows(table, Runner(dataclasses.replace(row, generated=32), options), build)


if __name__ == "__main__":
    main()
