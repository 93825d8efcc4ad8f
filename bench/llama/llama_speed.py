"""Times llama.cpp with and without the plug-in, and ik_llama.cpp, in turns."""

import argparse
import functools
import itertools
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from llama_programs import WINDOWS_PLUGIN, add_common_options, parse, versions
from llama_rows import GROUPS, LEAST_MEAN_OVER_IK, MOST_PRIVATE_SHARE, ROWS, Row
from llama_turns import IK_SIDES, OURS, PRIVATE_SHARE, STOCK, Rates, Runner

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

# Stands for the better of IK_SIDES.
IK = "ik"

COLUMNS = ["model", "test", "stock", "ik_llama.cpp", "Innertile", "over stock", "over ik", "rounds"]
TITLE = "L1: llama.cpp in tokens a second"

Round = dict[str, Rates]


def rates_of(rounds: list[Round], side: str, test: str) -> list[float]:
    """Empty for a side that did not run."""
    names = IK_SIDES if side == IK else (side,)
    turns = ([each[name][test] for name in names if name in each] for each in rounds)
    return [max(rates) for rates in turns if rates]


def add_ik_options(parser: argparse.ArgumentParser) -> None:
    def program(text: str) -> Path:
        if not Path(text).is_file():
            raise argparse.ArgumentTypeError(f"{text} is no file")
        return Path(text).absolute()

    parser.add_argument("--ik", type=program, help="the path of ik_llama.cpp's llama-bench")
    parser.add_argument(
        "--rtr", choices=("0", "1"), help="its -rtr (default: the better, in each test)"
    )


def sides_for(row: Row, options: argparse.Namespace) -> list[str]:
    sides = [STOCK, OURS]
    if options.ik and row.suits_ik:
        sides += [side for side in IK_SIDES if options.rtr in (None, side[-1])]
    return sides


def measure(runner: Runner, options: argparse.Namespace) -> list[Round]:
    sides = sides_for(runner.row, options)
    turns = {side: functools.partial(runner.rates, side) for side in sides}
    most_seconds = runner.row.seconds if options.rounds is None else None
    rates = harness.alternate(turns, options.rounds or (1 if options.quick else 5), most_seconds)
    return [dict(zip(sides, each, strict=True)) for each in zip(*rates.values(), strict=True)]


def ratios_over(rounds: list[Round], peer: str, test: str) -> list[float]:
    """Empty for a peer that did not run."""
    ours, theirs = rates_of(rounds, OURS, test), rates_of(rounds, peer, test)
    return [our / their for our, their in zip(ours, theirs, strict=False)]


def verdict_on(ratio: float, target: float | None) -> str:
    return "" if target is None else f", {'meets' if ratio >= target else 'MISSES'} {target}×"


def ratio_cell(ratios: list[float], target: float | None) -> harness.Figure | str:
    if not ratios:
        return "missing"
    verdict = verdict_on(statistics.median(ratios), target)
    return harness.figure(ratios, "{:.2f}× ({:.2f}–{:.2f})" + verdict)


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


def add_row(table: harness.SavedTable, row: Row, rounds: list[Round], judges: bool) -> None:
    for test in rounds[0][STOCK]:
        sides = [rates_of(rounds, side, test) for side in (STOCK, IK, OURS)]
        form = "{:.0%} of the file" if test == PRIVATE_SHARE else "{:.1f}"
        if row.times_loading:
            sides, form = [[1 / rate for rate in rates] for rates in sides], "{:.2f} s"
        cells: list[harness.Figure | str] = [
            harness.figure(samples, form) if samples else "" for samples in sides
        ]
        if test == PRIVATE_SHARE:
            verdict = "meets" if max(sides[-1]) < MOST_PRIVATE_SHARE else "MISSES"
            cells += [f"{verdict} {MOST_PRIVATE_SHARE:.0%}" if judges else "", ""]
        else:
            kind = test.rstrip("0123456789") if judges else ""
            cells.append(ratio_cell(ratios_over(rounds, STOCK, test), row.targets.get(kind)))
            over_ik = ratio_cell(ratios_over(rounds, IK, test), row.ik_targets.get(kind))
            cells.append(over_ik if row.suits_ik else "")
        table.add(row.about, test, *cells, str(len(rounds)))


def reason_to_skip(row: Row) -> str | None:
    if row.build == "windows" and not WINDOWS_PLUGIN.exists():
        return "`make windows` has not built the plug-in"
    flags = harness.cpu_fact("flags").split()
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
    add_ik_options(parser)
    parser.add_argument("--rounds", type=int, help="default: up to 5, as a row's time allows")
    parser.add_argument("--quick", action="store_true", help="only show that every row runs")
    add_common_options(parser)
    options = parse(parser, "speed")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    title = "L0: a quick run on cut models, whose figures mean nothing" if options.quick else TITLE
    table = harness.SavedTable(title, options.threads, COLUMNS, options.json, versions(options))
    notes = []
    formats = []
    for name in options.rows:
        row = ROWS[name]
        if missing := reason_to_skip(row):
            notes.append(f"No figure for {row.about}: {missing}.")
            continue
        rounds = measure(Runner(row, options), options)
        add_row(table, row, rounds, judges=not options.quick)
        if name in GROUPS["formats"]:
            formats.append(rounds)
    if len(formats) > 1:
        notes += means_of_formats(formats, judges=not options.quick)
    for note in notes:
        table.note(note)


if __name__ == "__main__":
    main()
