"""Times llama.cpp with and without the plug-in, and ik_llama.cpp, in turns."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llama_programs import add_common_options, cpu_fact, parse, save
from llama_rows import GROUPS, LEAST_MEAN_OVER_IK, MOST_PRIVATE_SHARE, ROWS, Row
from llama_turns import IK_SIDES, OURS, PRIVATE_SHARE, STOCK, Rates, Runner

# Stands for the better of IK_SIDES.
IK = "ik"

Round = dict[str, Rates]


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


def rates_of(rounds: list[Round], side: str, test: str) -> list[float]:
    """Empty for a side that did not run."""
    names = IK_SIDES if side == IK else (side,)
    turns = ([each[name][test] for name in names if name in each] for each in rounds)
    return [max(rates) for rates in turns if rates]


def measure(runner: Runner, options: argparse.Namespace) -> list[Round]:
    sides = [STOCK, OURS]
    if options.ik and runner.row.suits_ik:
        sides += [side for side in IK_SIDES if options.rtr in (None, side[-1])]
    rounds: list[Round] = []
    start = time.perf_counter()
    with busy_loop(runner.row.is_busy):
        while len(rounds) < (options.rounds or (1 if options.quick else 5)):
            rounds.append({side: runner.rates(side) for side in sides})
            sides.reverse()
            next_end = (time.perf_counter() - start) * (len(rounds) + 1) / len(rounds)
            if options.rounds is None and next_end > runner.row.seconds:
                break
    return rounds


def ratios_over(rounds: list[Round], peer: str, test: str) -> list[float]:
    """Empty for a peer that did not run."""
    ours, theirs = rates_of(rounds, OURS, test), rates_of(rounds, peer, test)
    return [our / their for our, their in zip(ours, theirs, strict=False)]


def verdict_on(ratio: float, target: float | None) -> str:
    return "" if target is None else f", {'meets' if ratio >= target else 'MISSES'} {target}×"


def ratio_cell(ratios: list[float], target: float | None) -> str:
    if not ratios:
        return "missing"
    ratio = statistics.median(ratios)
    return f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f}){verdict_on(ratio, target)}"


def means_of_formats(formats: list[list[Round]], judges: bool) -> Iterator[str]:
    for test, peer in itertools.product(formats[0][0][STOCK], (STOCK, IK)):
        if ratios_over(formats[0], peer, test):
            medians = [statistics.median(ratios_over(rounds, peer, test)) for rounds in formats]
            mean = statistics.geometric_mean(medians)
            verdict = verdict_on(mean, LEAST_MEAN_OVER_IK if judges and peer == IK else None)
            yield (
                f"{test} over {peer} in {len(formats)} formats: least {min(medians):.2f}×, "
                f"geometric mean {mean:.2f}×{verdict}."
            )


def print_row(row: Row, rounds: list[Round], judges: bool) -> None:
    for test in rounds[0][STOCK]:
        sides = [rates_of(rounds, side, test) for side in (STOCK, IK, OURS)]
        medians = [statistics.median(rates) if rates else None for rates in sides]
        if test == PRIVATE_SHARE:
            cells = ["" if share is None else f"{share:.0%} of the file" for share in medians]
            verdict = "meets" if max(sides[-1]) < MOST_PRIVATE_SHARE else "MISSES"
            cells += [f"{verdict} {MOST_PRIVATE_SHARE:.0%}" if judges else "", ""]
        else:
            cells = [
                "" if rate is None else f"{1 / rate:.2f} s" if row.times_loading else f"{rate:.1f}"
                for rate in medians
            ]
            kind = test.rstrip("0123456789") if judges else ""
            cells.append(ratio_cell(ratios_over(rounds, STOCK, test), row.targets.get(kind)))
            over_ik = ratio_cell(ratios_over(rounds, IK, test), row.ik_targets.get(kind))
            cells.append(over_ik if row.suits_ik else "")
        print("| " + " | ".join([row.about, test, *cells, str(len(rounds))]) + " |", flush=True)


def reason_to_skip(row: Row) -> str | None:
    flags = cpu_fact("flags").split()
    if row.is_avx2 and "avx2" not in flags:
        return "this CPU lacks AVX2"
    if row.is_avx2 and not {"avx512f", "avx_vnni"} & set(flags):
        return "AVX2 is the most that this CPU has, so every row is held to it"
    return None


def row_names(text: str) -> list[str]:
    names = [name for word in text.lower().split(",") for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in ROWS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]} is none of {', '.join([*GROUPS, *ROWS])}")
    return names


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/run", description=__doc__)
    parser.add_argument(
        "--rows",
        type=row_names,
        default="default",
        help=f"with commas, some of the groups {', '.join(GROUPS)} or the rows {', '.join(ROWS)}",
    )
    parser.add_argument("--ik", type=Path, help="the path of ik_llama.cpp's llama-bench")
    parser.add_argument(
        "--rtr", choices=("0", "1"), help="its -rtr (default: the better, in each test)"
    )
    parser.add_argument("--rounds", type=int, help="default: up to 5, as a row's time allows")
    parser.add_argument("--quick", action="store_true", help="only show that every row runs")
    add_common_options(parser)
    options = parse(parser, "speed")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.ik and not options.ik.is_file():
        parser.error(f"{options.ik} is no file")
    options.ik = options.ik and options.ik.absolute()
    # The busy loop must share a core with llama.cpp.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    print(f"{cpu_fact('model name')}, {options.threads} threads, in tokens a second")
    if options.quick:
        print("A quick run, on cut models and few tokens: its figures mean nothing.")
    print("\n| model | test | stock | ik_llama.cpp | Innertile | over stock | over ik | rounds |")
    print("|---" * 8 + "|", flush=True)
    saved = []
    notes = []
    formats = []
    for name in options.rows:
        row = ROWS[name]
        missing = reason_to_skip(row)
        rounds = []
        try:
            if missing is None:
                rounds = measure(Runner(row, options), options)
                print_row(row, rounds, judges=not options.quick)
        except TimeoutError as error:
            missing = str(error)
        if missing is not None:
            notes.append(f"No figure for {row.about}: {missing}.")
        elif name in GROUPS["formats"]:
            formats.append(rounds)
        saved.append({"row": name, "quick": options.quick, "rounds": rounds, "missing": missing})
        save(options, saved)
    if len(formats) > 1:
        notes += means_of_formats(formats, judges=not options.quick)
    print("", *notes, f"Saved in {options.json}", sep="\n")


if __name__ == "__main__":
    main()
