"""The manual's tables of single operations. Their figures are plain: no target shows in them."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence

from saved_runs import SHAPE, NoDataError, Row, Runs, Table


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def chosen(table: Table, pattern: str) -> dict[tuple[str, str], Row]:
    """The rows whose whole first cell matches the regular expression. An empty one takes all."""
    wanted = re.compile(pattern or ".*")
    rows = {key: row for key, row in table.by_problem.items() if wanted.fullmatch(key[0])}
    if not rows:
        raise NoDataError(table.suite)
    return rows


def cell(row: Row | None, *columns: str) -> str:
    """Leaves out a ratio that has no peer."""
    figures = [row.brief(c) for c in columns if row.median(c) is not None] if row else []
    return ", ".join(figures) or "–"


def by_type(rows: Sequence[Row], *columns: str, corner: str = SHAPE) -> str:
    """Only for the types that have a real peer."""
    types = dict.fromkeys(row.types for row in rows if row.median(columns[-1]) is not None)
    found = {(row.types, row.shape): row for row in rows}
    shapes = dict.fromkeys(row.shape for row in rows)
    return grid(
        [corner, *types],
        ([s, *(cell(found.get((t, s)), *columns) for t in types)] for s in shapes),
    )


def by_tokens(rows: Sequence[Row], *columns: str) -> str:
    found = {(row.types, row.m): row for row in rows}
    tokens = sorted({row.m for row in rows})
    return grid(
        ["tokens", *map(str, tokens)],
        (
            [types, *(cell(found.get((types, m)), *columns) for m in tokens)]
            for types in dict.fromkeys(row.types for row in rows)
        ),
    )


def rows_of(runs: Runs, suite: str, types: str, about: str = "") -> list[Row]:
    return list(chosen(runs.table(suite, about), types).values())


def mean(rows: Iterable[Row], column: str) -> str:
    ratios = [ratio for row in rows if (ratio := row.median(column)) is not None]
    return f"{statistics.geometric_mean(ratios):.2f}×" if ratios else "–"


def is_behind(row: Row) -> bool:
    return (row.median("to fastest") or 1) < 1


def prompts_and_tokens(prompts: list[Row], tokens: list[Row], name: Callable[[Row], str]) -> str:
    one_token = {name(row): row for row in tokens}
    return grid(
        ["weights", "256 tokens", "over ggml", "one token", "over ggml"],
        (
            [
                name(row),
                cell(row, "Innertile", "of peak"),
                cell(row, "to ggml"),
                cell(token, "Innertile", "of DRAM"),
                cell(token, "to ggml"),
            ]
            for row in prompts
            if (token := one_token.get(name(row)))
        ),
    )


def formats(runs: Runs, types: str) -> str:
    prompts, tokens = (rows_of(runs, suite, types) for suite in ("Q1", "Q3"))
    return prompts_and_tokens(prompts, tokens, lambda row: row.types)


def experts(runs: Runs, types: str) -> str:
    prompts, tokens = (rows_of(runs, "Q4", types, about) for about in ("prompt", "one token"))
    return prompts_and_tokens(
        prompts, tokens, lambda row: f"{row.types} {row.shape.split('×', 1)[1]}"
    )


def attention(runs: Runs, suite: str, types: str) -> str:
    return by_type(rows_of(runs, suite, types), "of limit", "to ggml", corner="queries×keys×depth")


def programs(runs: Runs, types: str) -> str:
    """Only the shapes in which some type is behind a peer."""
    rows = rows_of(runs, "D9", types)
    shapes = {row.shape for row in rows if is_behind(row)}
    text = by_type([row for row in rows if row.shape in shapes], "to fastest")
    count = len({row.shape for row in rows})
    return f"{text}\n\nThe geometric mean of all {count} shapes is {mean(rows, 'to fastest')}."


def sweep(runs: Runs, pattern: str) -> str:
    def cells(types: str) -> list[str]:
        own = [row for row in rows if row.types == types]
        worst = min(own, key=lambda row: row.median("to fastest") or 0)
        least = f"{worst.brief('to fastest')} at {worst.shape}"
        return [types, str(len(own)), mean(own, "to fastest"), least]

    rows = [row for row in rows_of(runs, "W1", pattern) if row.median("to fastest")]
    return grid(
        ["types", "problems", "geometric mean", "least"],
        map(cells, dict.fromkeys(row.types for row in rows)),
    )


def recurrent(runs: Runs, types: str) -> str:
    columns = ("Innertile", "of limit", "to ggml")
    rows = (row for suite in ("R1", "R2", "R3") for row in rows_of(runs, suite, types))
    return grid(
        ["tokens×heads×depth", "Gop/s", "of limit", "over ggml"],
        ([row.shape, *map(row.brief, columns)] for row in rows),
    )


def whole_token(runs: Runs, models: str) -> str:
    kinds = ("like cores", "a quarter slow", "one busy")
    return grid(
        ["model", "machine", *kinds],
        (
            [
                row.types,
                row.shape,
                *(f"{row.brief(f'{k}: walked')}, {row.brief(f'{k}: barriers')}" for k in kinds),
            ]
            for row in rows_of(runs, "S7", models)
        ),
    )


TABLES: dict[str, Callable[[Runs, str], str]] = {
    "formats": formats,
    "few-tokens": lambda runs, types: by_tokens(rows_of(runs, "Q7", types), "of limit"),
    "experts": experts,
    "narrow-experts": lambda runs, types: by_type(rows_of(runs, "Q8", types), "of peak", "to ggml"),
    "in-place": lambda runs, types: by_tokens(rows_of(runs, "Q6", types), "to packed", "to ggml"),
    "attention-prompt": lambda runs, types: attention(runs, "A1", types),
    "attention-token": lambda runs, types: attention(runs, "A2", types),
    "recurrent": recurrent,
    "whole-token": whole_token,
    "dense": lambda runs, types: by_type(rows_of(runs, "D2", types), "Innertile", "to fastest"),
    "programs": programs,
    "sweep": sweep,
    "packed": lambda runs, types: by_type(rows_of(runs, "D3", types), "to oneDNN"),
}
