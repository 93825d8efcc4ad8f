"""Contenders take turns in alternating rounds, and their figures are saved as bench/run's are.

Clocks drift, so a ratio is taken within each round, and a figure is the median of the rounds.
"""

import contextlib
import ctypes
import json
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]

Sample = TypeVar("Sample")


def alternate(
    turns: Mapping[str, Callable[[], Sample]], rounds: int, most_seconds: float | None = None
) -> dict[str, list[Sample]]:
    """Gives each contender's sample from each round. The order reverses from round to round.

    After the first, no round starts that would end later than `most_seconds`.
    """
    samples: dict[str, list[Sample]] = {name: [] for name in turns}
    order = list(turns)
    start = time.perf_counter()
    for done in range(1, rounds + 1):
        for name in order:
            samples[name].append(turns[name]())
        order.reverse()
        next_end = (time.perf_counter() - start) * (done + 1) / done
        if most_seconds is not None and next_end > most_seconds:
            break
    return samples


def seconds_per_call(call: Callable[[], object], seconds: float) -> float:
    """Repeats the call for so long, and at least once."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or calls == 0:
        call()
        calls += 1
    return elapsed / calls


def keep_threads_apart(cpus: Sequence[int]) -> None:
    """Gives the main thread the first CPU and all others the rest, since Linux often pairs them."""
    for task in Path("/proc/self/task").iterdir():
        thread = int(task.name)
        with contextlib.suppress(ProcessLookupError):  # it may have ended since
            os.sched_setaffinity(thread, cpus[:1] if thread == os.getpid() else cpus[1:])


def ratios(numerators: Iterable[float], denominators: Iterable[float]) -> list[float]:
    return [top / bottom for top, bottom in zip(numerators, denominators, strict=True)]


@dataclass(frozen=True)
class Figure:
    """A cell that sums up some rounds. It keeps their samples, so that runs can be pooled."""

    text: str
    median: float
    low: float
    high: float
    samples: list[float]

    def __str__(self) -> str:
        return self.text


def figure(samples: Iterable[float], form: str) -> Figure:
    """`form` is for str.format, which is given the median, the least and the greatest."""
    values = list(samples)
    summary = statistics.median(values), min(values), max(values)
    return Figure(form.format(*summary), *summary, values)


def times(speed_ratios: Iterable[float]) -> Figure:
    return figure(speed_ratios, "{:.2f}× ({:.2f}–{:.2f})")


def cpu_fact(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def cpu_name() -> str:
    """It is spelled as bench/run spells it, since only runs of one CPU are drawn together."""
    if (name := cpu_fact("model name")) != "unknown":
        return f"{name} (family {cpu_fact('cpu family')}, model {cpu_fact('model')})"
    return f"Arm (implementer {cpu_fact('CPU implementer')}, part {cpu_fact('CPU part')})"


def library_facts() -> dict[str, str]:
    """The version and the target of the library that this tree has built."""
    library = ctypes.CDLL(str(ROOT / "build/lib/libinnertile.so"))
    functions = {"innertile": library.innertile_version, "target": library.innertile_target}
    for function in functions.values():
        function.restype = ctypes.c_char_p
    return {name: (function() or b"none").decode() for name, function in functions.items()}


class SavedTable:
    """A run of one table, which prints and saves each row as it comes.

    The first two columns name a row. `title` is "SUITE: subject".
    """

    def __init__(
        self,
        title: str,
        threads: int,
        columns: Sequence[str],
        path: Path | None = None,
        peers: Mapping[str, str] | None = None,
    ) -> None:
        now = datetime.now(UTC)
        name = f"{now:%Y%m%d-%H%M%S}-{title.split(':')[0]}.json"
        self.path = path or ROOT / "build/bench-results" / name
        self._table: dict[str, Any] = {
            "title": f"{title}, {threads} thread{'' if threads == 1 else 's'}",
            "columns": list(columns),
            "rows": [],
            "notes": [],
        }
        self._run = {
            "date": f"{now:%Y-%m-%d %H:%M} UTC",
            "cpu": cpu_name(),
            **library_facts(),
            "peers": dict(peers or {}),
            "tables": [self._table],
        }
        self._save()
        print(f"### {self._table['title']}\n\n{self._run['cpu']}. Saved in {self.path}\n")
        print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)

    def add(self, *cells: str | Figure) -> None:
        saved = [cell if isinstance(cell, str) else asdict(cell) for cell in cells]
        self._table["rows"].append(dict(zip(self._table["columns"], saved, strict=True)))
        self._save()
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    def note(self, text: str) -> None:
        self._table["notes"].append(text)
        self._save()
        print(f"\n{text}", flush=True)

    def _save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self._run, indent=1) + "\n")
