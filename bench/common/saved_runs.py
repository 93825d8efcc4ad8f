"""The tables that the benchmarks saved, merged over several runs."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SHAPE = "M×N×K"
# The manual's name for each CPU that it cites, and the target that the CPU gets by default.
KNOWN_CPUS = {
    "(family 25, model 1)": ("Zen 3", "znver3"),
    "(family 26, model 2)": ("Zen 5", "znver5"),
    "(family 6, model 207)": ("Emerald Rapids", "emeraldrapids"),
}


def machine_name(cpu: str, target: str) -> str:
    """It names the target too, unless that is known to be the CPU's default."""
    name, default = next((v for key, v in KNOWN_CPUS.items() if cpu.endswith(key)), (cpu, ""))
    return name if target == default else f"{name} as {target}"


@dataclass
class Row:
    fields: dict[str, Any]

    @property
    def types(self) -> str:
        return self.text("types")

    @property
    def shape(self) -> str:
        return self.text(SHAPE)

    @property
    def m(self) -> int:
        return int(self.shape.split("×")[0])

    def text(self, column: str) -> str:
        cell = self.fields[column]
        return str(cell["text"] if isinstance(cell, dict) else cell)

    def brief(self, column: str) -> str:
        """Without the range of the rounds, or a verdict."""
        return re.sub(r" \(.*\)|, (meets|MISSES) .*", "", self.text(column))

    def median(self, column: str) -> float | None:
        cell = self.fields[column]
        return float(cell["median"]) if isinstance(cell, dict) else None


@dataclass
class Table:
    suite: str
    subject: str
    threads: int
    columns: list[str]
    by_problem: dict[tuple[str, str], Row] = field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        return list(self.by_problem.values())


class NoDataError(Exception):
    """The runs lack what a table or chart needs."""


class Runs:
    """A later run's row replaces an earlier one's for the same problem, which two columns name."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.machine = ""
        self.tables: dict[tuple[str, str, int], Table] = {}
        for path in paths:
            try:
                self._add(path, json.loads(path.read_text()))
            except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
                raise ValueError(
                    f"{path} is not a run that a benchmark saved: {error!r}"
                ) from error

    def _add(self, path: Path, run: dict[str, Any]) -> None:
        machine = machine_name(run["cpu"], run["target"])
        if self.machine not in ("", machine):
            raise ValueError(f"{path} is from {machine}, but earlier runs from {self.machine}")
        self.machine = machine
        for saved in run["tables"]:
            title = re.fullmatch(r"(\w+): (.*), (\d+) threads?", saved["title"])
            if title is None:
                raise KeyError(saved["title"])
            key = (title[1], title[2], int(title[3]))
            table = self.tables.setdefault(key, Table(*key, saved["columns"]))
            for row in map(Row, saved["rows"]):
                first, second = saved["columns"][:2]
                table.by_problem[row.text(first), row.text(second)] = row

    def all(self, suite: str) -> list[Table]:
        """On two threads."""
        return [t for t in self.tables.values() if t.suite == suite and t.threads == 2]

    def table(self, suite: str, about: str = "") -> Table:
        """Of several seeds, the one that was given last."""
        tables = [table for table in self.all(suite) if about in table.subject]
        if not tables:
            raise NoDataError(suite)
        return tables[-1]
