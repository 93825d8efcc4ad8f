"""The manual's tables of single products. Figures that miss their targets are bold."""

import statistics
import textwrap
from collections.abc import Callable, Iterable, Sequence

from saved_runs import SHAPE, Row, Runs, Table


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def judged(row: Row | None, *columns: str) -> str:
    """Leaves out a ratio that has no peer."""
    figures = [row.brief(c) for c in columns if row.median(c) is not None] if row else []
    if row is None or not figures:
        return "–"
    return f"**{', '.join(figures)}**" if row.missed else ", ".join(figures)


def by_type(table: Table, *columns: str, corner: str = SHAPE) -> str:
    """Only for the types that have a real peer."""
    types = dict.fromkeys(row.types for row in table.rows if row.median(columns[-1]) is not None)
    shapes = dict.fromkeys(row.shape for row in table.rows)
    return grid(
        [corner, *types],
        ([s, *(judged(table.by_problem.get((t, s)), *columns) for t in types)] for s in shapes),
    )


def mean(rows: Iterable[Row], column: str) -> str:
    ratios = [ratio for row in rows if (ratio := row.median(column)) is not None]
    if not ratios:
        return "none, for want of a peer"
    return f"{statistics.geometric_mean(ratios):.2f}×, and the least {min(ratios):.2f}×"


def with_mean(text: str, about: str, rows: Iterable[Row], column: str) -> str:
    return f"{text}\n\n{about}, the geometric mean is {mean(rows, column)}."


def machine(runs: Runs) -> str:
    runs.table("D2")  # a partial run would name only some peers
    peers = [f"{name} {version}" for name, version in runs.peers.items() if "Innertile" not in name]
    return textwrap.fill(f"Two threads of {runs.cpu}. Peers: {', '.join(sorted(peers))}.", 100)


def prompts_and_tokens(prompts: Table, tokens: Table, name: Callable[[Row], str]) -> str:
    one_token = {name(row): row for row in tokens.rows}
    header = ["weights", "256 tokens, Gop/s", "limit", "of limit", "over ggml"]
    text = grid(
        [*header, "one token, GB/s", "of DRAM", "over ggml"],
        (
            [
                name(row),
                row.brief("Innertile"),
                row.brief("peak"),
                judged(row, "of peak"),
                row.brief("to ggml"),
                token.brief("Innertile"),
                judged(token, "of DRAM"),
                token.brief("to ggml"),
            ]
            for row in prompts.rows
            if (token := one_token.get(name(row)))
        ),
    )
    return with_mean(text, "Over ggml on prompts", prompts.rows, "to ggml")


def experts(runs: Runs) -> str:
    return prompts_and_tokens(
        runs.table("Q4", "prompt"),
        runs.table("Q4", "one token"),
        lambda row: f"{row.types} {row.shape.split('×', 1)[1]}",
    )


def in_place(runs: Runs) -> str:
    rows = {(row.types, row.m): row for row in runs.table("Q6").rows}
    tokens = sorted({m for _, m in rows})
    return grid(
        ["tokens", *map(str, tokens)],
        (
            [types, *(judged(rows.get((types, m)), "to packed", "to ggml") for m in tokens)]
            for types in dict.fromkeys(types for types, _ in rows)
        ),
    )


def attention(runs: Runs) -> str:
    prompts, tokens = runs.table("A1"), runs.table("A2")
    both = Table(
        "", "", prompts.threads, prompts.columns, by_problem=prompts.by_problem | tokens.by_problem
    )
    return by_type(both, "of limit", "to ggml", corner="queries×keys×depth")


def dense(table: Table, *columns: str) -> str:
    floats = [row for row in table.rows if row.types in ("f32", "f64")]
    return with_mean(by_type(table, *columns), "Over f32 and f64", floats, "to fastest")


def sweep(runs: Runs) -> str:
    def cells(types: str) -> list[str]:
        rows = [row for row in table.rows if row.types == types and row.median("to fastest")]
        missed = [row for row in rows if row.missed]
        worst = min(rows, key=lambda row: row.median("to fastest") or 0)
        return [types, str(len(rows)), str(len(missed)), mean(rows, "to fastest"), worst.shape]

    table = runs.table("W1")
    return grid(
        ["types", "problems with a peer", "under 0.9×", "geometric mean", "the least is"],
        map(cells, dict.fromkeys(row.types for row in table.rows if row.median("to fastest"))),
    )


def listing(table: Table, columns: dict[str, str]) -> str:
    """`columns` has the page's name for each of the run's."""
    return grid(
        ["types", SHAPE, *columns.values()],
        ([row.types, row.shape, *(judged(row, c) for c in columns)] for row in table.rows),
    )


def recurrent(runs: Runs) -> str:
    columns = ("Innertile", "of limit", "to ggml")
    rows = (row for suite in ("R1", "R2", "R3") for row in runs.table(suite).rows)
    return grid(
        ["tokens×heads×depth", "Gop/s", "of limit", "over ggml"],
        ([row.shape, *map(row.brief, columns)] for row in rows),
    )


def whole_token(runs: Runs) -> str:
    kinds = ("like cores", "a quarter slow", "one busy")
    return grid(
        ["model", "machine", *kinds],
        (
            [
                row.types,
                row.shape,
                *(f"{row.brief(f'{k}: walked')}, {row.brief(f'{k}: barriers')}" for k in kinds),
            ]
            for row in runs.table("S7").rows
        ),
    )


TABLES: dict[str, Callable[[Runs], str]] = {
    "machine": machine,
    "formats": lambda runs: prompts_and_tokens(
        runs.table("Q1"), runs.table("Q3"), lambda row: row.types
    ),
    "experts": experts,
    "in-place": in_place,
    "attention": attention,
    "recurrent": recurrent,
    "whole-token": whole_token,
    "dense": lambda runs: dense(runs.table("D2"), "Innertile", "to fastest"),
    "programs": lambda runs: dense(runs.table("D9"), "to fastest"),
    "sweep": sweep,
    "packed": lambda runs: by_type(runs.table("D3"), "to oneDNN"),
    "layers": lambda runs: by_type(runs.table("D8"), "Innertile", "to oneDNN"),
    "iree": lambda runs: by_type(runs.table("D4"), "to mmt4d", "to inner_tiled"),
    "static": lambda runs: by_type(runs.table("D7"), "to LIBXSMM"),
    "slow-core": lambda runs: listing(runs.table("S6"), {"to static": "over equal parts"}),
}
