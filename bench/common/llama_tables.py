"""The manual's tables of llama.cpp."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from page_tables import cell, chosen, grid
from saved_runs import NoDataError, Row, Runs, Table

CURRENT_MODELS = r".*(Qwen|Granite|Gemma)[^,]*"
BUSY = "beside a busy core"
CROWDED = " on a crowded machine"
SIDES = ("stock", "ik_llama.cpp", "Innertile")


class Case(NamedTuple):
    name: str
    reading: Row
    generating: Row

    def both(self, column: str) -> str:
        if self.reading.median(column) is None:
            return "–"
        return f"{self.reading.brief(column)}, {self.generating.brief(column)}"


def cases(table: Table, pattern: str) -> list[Case]:
    """llama-bench calls a prompt's test "pp512", and generation's "tg128"."""
    tests = {(name, test[:2]): row for (name, test), row in chosen(table, pattern).items()}
    return [
        Case(name, row, tests[name, "tg"])
        for (name, test), row in tests.items()
        if test == "pp" and (name, "tg") in tests
    ]


def headline_cases(runs: Runs) -> list[Case]:
    """The current models on an idle machine, and then those that ran beside a busy core."""
    busy = [
        case._replace(name=f"{table.subject.removesuffix(CROWDED)}, {BUSY}")
        for table in runs.all("L2")
        for case in cases(table, f"{BUSY}, ggml's pool")
    ]
    if not busy:
        raise NoDataError("L2")
    return cases(runs.table("L1"), CURRENT_MODELS) + busy


def gains(rows: Iterable[Case]) -> str:
    ratios = ("over stock", "over ik")
    return grid(
        ["model", "reading, over stock", "over ik", "generating, over stock", "over ik"],
        ([name, *(cell(row, ratio) for row in tests for ratio in ratios)] for name, *tests in rows),
    )


def pairs(rows: Iterable[Case], corner: str, suffix: str = "") -> str:
    return grid(
        [corner, *SIDES],
        ([case.name, *(case.both(side + suffix) for side in SIDES)] for case in rows),
    )


def crowding(runs: Runs, model: str) -> str:
    return pairs(cases(runs.table("L2", model), ""), "condition", " keeps")


def chats(runs: Runs, pattern: str) -> str:
    columns = ("stock", "Innertile", "over stock")
    rows = chosen(runs.table("L3"), pattern).items()
    return grid(["use", "chats", *columns], ([*key, *map(row.brief, columns)] for key, row in rows))


LLAMA_TABLES: dict[str, Callable[[Runs, str], str]] = {
    "headline": lambda runs, _: gains(headline_cases(runs)),
    "llama": lambda runs, pattern: gains(cases(runs.table("L1"), pattern)),
    "llama-rates": lambda runs, _: pairs(cases(runs.table("L1"), CURRENT_MODELS), "model"),
    "llama-crowding": crowding,
    "llama-chats": chats,
}
