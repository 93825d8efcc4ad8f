"""The tables that the benchmarks saved, merged over several runs."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SHAPE = "M×N×K"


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

    @property
    def missed(self) -> bool:
        return self.text("verdict") == "MISSED"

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
        self.cpu = ""
        self.peers: dict[str, str] = {}
        self.tables: dict[tuple[str, str, int], Table] = {}
        for path in paths:
            try:
                self._add(path, json.loads(path.read_text()))
            except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
                raise ValueError(
                    f"{path} is not a run that a benchmark saved: {error!r}"
                ) from error

    def _add(self, path: Path, run: dict[str, Any]) -> None:
        cpu = f"{run['cpu']} with the {run['target']} kernels"
        if self.cpu not in ("", cpu):
            raise ValueError(f"{path} is from {cpu}, but the runs before it from {self.cpu}")
        self.cpu = cpu
        self.peers |= run["peers"]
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
