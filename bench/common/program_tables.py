"""The manual's tables of whole programs: BLAS, scikit-learn and PyTorch."""

import math
from collections.abc import Callable

from page_tables import chosen, grid, mean
from saved_runs import Row, Runs, Table

# The classes of BLAS calls, each with the microseconds that it ends at.
DURATIONS = {"under 1 µs": 1, "1 to 20 µs": 20, "longer": math.inf}
STORES = {
    "eager": "f32",
    "None": "the model's own type",
    "bf16": "16 bits",
    "int8": "8 bits, and a scale for each output",
    "q8_0": "8 bits, and a scale for each 32",
    "q6_k": "6.6 bits",
    "q5_k": "5.5 bits",
    "q4_k": "4.5 bits",
    "q4_0": "4.5 bits",
}


def pivoted(table: Table, pattern: str, column: str) -> str:
    """The first cell of a saved row names a line, and its second a column. Eager is always 1×."""
    rows = {key: row for key, row in chosen(table, pattern).items() if key[1] != "eager"}
    lines, columns = (dict.fromkeys(names) for names in zip(*rows, strict=True))
    return grid(
        [table.columns[0], *columns],
        (
            [line, *(rows[line, c].brief(column) if (line, c) in rows else "–" for c in columns)]
            for line in lines
        ),
    )


def plain(table: Table, pattern: str, *columns: str) -> str:
    rows = chosen(table, pattern).items()
    return grid(
        [*table.columns[:2], *columns], ([*key, *map(row.brief, columns)] for key, row in rows)
    )


def any_call(runs: Runs, pattern: str) -> str:
    def summary(rows: list[Row], duration: str) -> str:
        return mean((row for row in rows if duration_of(row) == duration), "speed-up")

    def duration_of(row: Row) -> str:
        return next(name for name, end in DURATIONS.items() if (row.median("alone") or 0) < end)

    hosts = [
        list(chosen(runs.table("B4", f"over {host} "), pattern).values())
        for host in ("OpenBLAS", "MKL")
    ]
    return grid(
        ["a call that takes the BLAS", "over OpenBLAS", "over MKL"],
        ([duration, *(summary(rows, duration) for rows in hosts)] for duration in DURATIONS),
    )


def choice_of_weights(runs: Runs, pattern: str) -> str:
    rows = chosen(runs.table("P6"), pattern)

    def cell(key: tuple[str, str], *columns: str) -> str:
        return ", ".join(map(rows[key].brief, columns)) if key in rows else "–"

    header = ["BERT-base: MB, error", "MiniLM: error", "SmolLM2-135M: MB, top tokens changed"]
    return grid(
        ["`weights`", "stores", *header],
        (
            [
                weights,
                stores,
                cell(("bert", weights), "MB", "error"),
                cell(("minilm", weights), "error"),
                cell(("smollm2", weights), "MB", "top tokens changed"),
            ]
            for weights, stores in STORES.items()
        ),
    )


PROGRAM_TABLES: dict[str, Callable[[Runs, str], str]] = {
    "blas": lambda runs, pattern: plain(runs.table("B1"), pattern, "to fastest"),
    "blas-sweep": any_call,
    "sklearn": lambda runs, pattern: pivoted(runs.table("B2"), pattern, "speed-up"),
    "pytorch": lambda runs, pattern: pivoted(runs.table("P1"), pattern, "to eager"),
    "pytorch-attention": lambda runs, pattern: pivoted(runs.table("P2"), pattern, "to PyTorch"),
    "pytorch-lora": lambda runs, pattern: plain(
        runs.table("P4"), pattern, "first loss", "last loss", "unseen loss", "to eager"
    ),
    "pytorch-loading": lambda runs, pattern: pivoted(runs.table("P5"), pattern, "peak MB"),
    "pytorch-weights": choice_of_weights,
}
