"""Times llama.cpp with and without the plug-in, in turns, and prints the table of suite E1."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from llama_programs import add_common_options, cpu_fact, install, parse, run, save
from llama_random_models import random_model


@dataclass(frozen=True)
class Row:
    about: str
    model: str
    # No round starts that would end after this. The default rows come to 340 s.
    seconds: float
    targets: dict[str, float] = field(default_factory=dict)
    build: str = "host"
    prompt: int = 256
    generated: int = 64
    depth: int = 0
    sequences: int = 1
    is_busy: bool = False
    is_avx2: bool = False
    times_loading: bool = False
    is_default: bool = True


NO_WORSE = {"pp": 1.0, "tg": 1.0}
ROWS = {
    "q4_0": Row("Q4_0", "q4_0", 48, {"pp": 2.0, "tg": 1.2}),
    "q8_0": Row("Q8_0", "q8_0", 56, {"pp": 2.0, "tg": 1.2}),
    "q4_k_m": Row("Q4_K_M", "q4_k_m", 44, {"pp": 1.7, "tg": 1.15}),
    "mxfp4": Row("MXFP4 experts, 1/12 of gpt-oss-20b", "mxfp4", 24, {"pp": 2.0}),
    "depth": Row("Q4_0 at depth 4096, 1/8 of the model", "q4_0-eighth", 36, depth=4096),
    "parallel": Row("Q4_0, 8 sequences", "q4_0", 24, prompt=16, generated=16, sequences=8),
    "avx2": Row("Q4_0, both held to AVX2", "q4_0", 26, is_avx2=True),
    "conda": Row("Q4_0 in conda-forge's build, 1/8 of the model", "q4_0-eighth", 30, build="conda"),
    "busy": Row("Q4_0 beside a busy loop", "q4_0", 44, NO_WORSE, generated=32, is_busy=True),
    "load": Row("Q4_0, start to first token", "q4_0", 8, {"load": 1.0}, times_loading=True),
    "depth-whole": Row("Q4_0 at depth 4096", "q4_0", 600, depth=4096, is_default=False),
}
WARMING_TOKENS = 2
# Spinning threads that share a core can take seconds for a token.
LONGEST_BUSY_SECONDS = 40

Rates = dict[str, float]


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


class Runner:
    """Installs what a row needs, and then runs one side of it at a time."""

    def __init__(self, row: Row, options: argparse.Namespace) -> None:
        self.row = row
        self.programs = install(options.folder, row.build) / "bin"
        is_cut = options.quick and row.model == "q4_0"
        model = random_model(options.folder, "q4_0-eighth" if is_cut else row.model)
        with model.open("rb") as file:  # so that neither side waits for the disk
            while file.read(1 << 24):
                pass
        self.arguments = ["-m", model, "-t", options.threads, "-v"]
        divisor = 16 if options.quick else 1
        self.prompt, self.generated = (max(n // divisor, 4) for n in (row.prompt, row.generated))
        self.depth = row.depth // divisor
        self.settings = {}
        if row.is_avx2:
            library = install(options.folder, "ggml-avx2") / "lib/libggml-cpu.so"
            self.settings = {"LD_PRELOAD": str(library), "INNERTILE_TARGET": "haswell"}

    def rates(self, plugin: Path | None) -> Rates:
        """Tokens a second, or loads a second."""
        if self.row.times_loading:
            start = time.perf_counter()
            self._lines("llama-bench", ["-p", 0, "-n", 1, "-r", 1, "--no-warmup"], plugin)
            return {"load": 1 / (time.perf_counter() - start)}
        if self.row.sequences > 1:
            sizes = ["-npp", self.prompt, "-ntg", self.generated, "-npl", self.row.sequences]
            arguments = [*sizes, "-c", 2048, "--output-format", "jsonl"]
            (line,) = self._lines("llama-batched-bench", arguments, plugin)
            return {f"pp{self.prompt}": line["speed_pp"], f"tg{self.generated}": line["speed_tg"]}
        # llama-bench's own warming would run the whole prompt. A short one touches every weight.
        arguments = ["-p", f"{WARMING_TOKENS},{self.prompt}", "-n", self.generated, "--no-warmup"]
        arguments += ["-d", self.depth, "-r", 3 if self.depth else 1, "-o", "jsonl"]
        _, prompt, generation = self._lines("llama-bench", arguments, plugin)
        return {f"pp{self.prompt}": prompt["avg_ts"], f"tg{self.generated}": generation["avg_ts"]}

    def _lines(self, program: str, arguments: list[object], plugin: Path | None) -> list[Rates]:
        command = [self.programs / program, *self.arguments, *arguments]
        timeout = LONGEST_BUSY_SECONDS if self.row.is_busy else None
        try:
            output = run(command, plugin, self.settings, timeout).stdout
        except subprocess.TimeoutExpired:
            side = "ggml" if plugin is None else "Innertile"
            raise TimeoutError(f"a turn of {side}'s took over {timeout} s") from None
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def measure(runner: Runner, options: argparse.Namespace) -> list[dict[str, Rates]]:
    sides = [("ggml", None), ("innertile", options.plugin)]
    rounds: list[dict[str, Rates]] = []
    start = time.perf_counter()
    with busy_loop(runner.row.is_busy):
        while len(rounds) < (options.rounds or (1 if options.quick else 5)):
            rounds.append({side: runner.rates(plugin) for side, plugin in sides})
            sides.reverse()
            next_end = (time.perf_counter() - start) * (len(rounds) + 1) / len(rounds)
            if options.rounds is None and next_end > runner.row.seconds:
                break
    return rounds


def print_row(row: Row, rounds: list[dict[str, Rates]], judges: bool) -> None:
    for test in rounds[0]["ggml"]:
        theirs, ours = ([each[side][test] for each in rounds] for side in ("ggml", "innertile"))
        ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
        ratio = statistics.median(ratios)
        target = row.targets.get(test.rstrip("0123456789")) if judges else None
        verdict = "" if target is None else f"{target}×, {'met' if ratio >= target else 'MISSED'}"
        rates = [statistics.median(side) for side in (theirs, ours)]
        cells = [f"{1 / rate:.2f} s" if row.times_loading else f"{rate:.1f}" for rate in rates]
        cells += [f"{ratio:.2f}×", f"{min(ratios):.2f} to {max(ratios):.2f}", str(len(rounds))]
        print("| " + " | ".join([row.about, test, *cells, verdict]) + " |", flush=True)


def reason_to_skip(row: Row) -> str | None:
    flags = cpu_fact("flags").split()
    if row.is_avx2 and "avx2" not in flags:
        return "this CPU lacks AVX2"
    if row.is_avx2 and not {"avx512f", "avx_vnni"} & set(flags):
        return "AVX2 is the most that this CPU has, so every row is held to it"
    return None


def row_names(text: str) -> list[str]:
    names = text.lower().split(",")
    if unknown := [name for name in names if name not in ROWS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]} is none of {', '.join(ROWS)}")
    return names


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/run", description=__doc__)
    parser.add_argument(
        "--rows",
        type=row_names,
        default=[name for name, row in ROWS.items() if row.is_default],
        help=f"some of {', '.join(ROWS)}, with commas (default: all but the last)",
    )
    parser.add_argument("--rounds", type=int, help="default: up to 5, as a row's time allows")
    parser.add_argument("--quick", action="store_true", help="only show that every row runs")
    add_common_options(parser)
    options = parse(parser, "speed")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    # The busy loop must share a core with llama.cpp.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    print(f"{cpu_fact('model name')}, {options.threads} threads, in tokens a second")
    if options.quick:
        print("A quick run, on cut models and few tokens: its figures mean nothing.")
    print("\n| model | test | ggml | Innertile | ratio | range | rounds | target |")
    print("|---" * 8 + "|", flush=True)
    saved = []
    notes = []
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
        saved.append({"row": name, "quick": options.quick, "rounds": rounds, "missing": missing})
        save(options, saved)
    print("", *notes, f"Saved in {options.json}", sep="\n")


if __name__ == "__main__":
    main()
