"""The text of each region of docs/performance.md. Misses are bold."""

import statistics
import textwrap
from collections.abc import Callable, Iterable, Sequence

from saved_runs import SHAPE, NoDataError, Row, Runs, Table, marked

# The column whose geometric mean has a target, and that target.
MEANS = {
    "D2": ("to fastest", 1.2),
    "D7": ("to LIBXSMM", 1.0),
    "Q1": ("to ggml", 2.0),
    "W1": ("to fastest", 1.25),
    "W2": ("to fastest", 1.25),
}
SHARES_TO_MEET = {"W3": 0.95}
WORST_ROWS = 10


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100)


def listing(rows: Iterable[Row], columns: Sequence[str], brief: bool = False) -> str:
    def cells(row: Row) -> list[str]:
        first, *rest = (row.brief(c) if brief else row.text(c) for c in columns)
        return [marked(first, row.missed), *rest]

    return grid(columns, map(cells, rows))


def unique(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def pivot(table: Table, ratio: str) -> str:
    def cell(row: Row | None) -> str:
        if row is None:
            return ""
        lead = "" if row.median(ratio) is None else ", " + row.brief(ratio)
        return marked(row.brief("Innertile") + lead, row.missed)

    types = unique(row.types for row in table.rows)
    shapes = unique(row.shape for row in table.rows)
    return grid(
        [SHAPE, *types],
        ([shape, *(cell(table.by_problem.get((t, shape))) for t in types)] for shape in shapes),
    )


def span(figures: Sequence[float]) -> str:
    return f"{min(figures):.2f}× to {max(figures):.2f}×" if figures else "no figure"


def verdict(table: Table) -> str:
    """Counted again, since the rows may come from several runs."""
    words = [row.text("verdict") for row in table.rows]
    met, missed, unjudged = (words.count(word) for word in ("met", "MISSED", "not judged"))
    if met + missed == 0:
        return "not judged"
    holds = met / (met + missed) >= SHARES_TO_MEET.get(table.suite, 1)
    details = f"{met} met, {missed} missed" + (f", {unjudged} not judged" if unjudged else "")
    if table.suite in MEANS and (ratios := table.figures(MEANS[table.suite][0])):
        mean = statistics.geometric_mean(ratios)
        holds = holds and mean >= MEANS[table.suite][1]
        details += f"; geometric mean {mean:.2f}× over {len(ratios)}"
    return f"{'met' if holds else '**missed**'} ({details})"


def verdicts(runs: Runs, old: str) -> str:
    """Keeps the rows that were not measured, and the written cause of each remaining miss."""
    old_rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in old.splitlines()[2:])
    rows = {name: rest for name, *rest in old_rows}
    for table in runs.tables.values():
        if table.threads != 2 or table.suite in ("S4", "S5"):
            continue
        name = table.suite
        if name == "Q4":
            name += " prompt" if "prompt" in table.subject else " one token"
        if name == "W4":
            name += " dense" if "plain" in table.subject else " quantized"
        text = verdict(table)
        rows[name] = [text, rows[name][1] if name in rows and "**" in text else ""]
    return grid(
        ["target", "verdict", "likely cause of the misses"],
        ([n, *rows[n]] for n in sorted(rows, key=lambda name: name.split()[0])),
    )


def peers(runs: Runs) -> str:
    names = [f"{name} {version}" for name, version in runs.peers.items() if "Innertile" not in name]
    runs.table("D2")  # a partial run would name only some
    return paragraph(f"Peers: {', '.join(sorted(names))}.")


def peak(runs: Runs) -> str:
    def cells(row: Row) -> list[str]:
        return [
            row.types,
            row.text("Innertile"),
            row.text("peak"),
            marked(row.text("of peak"), row.missed),
            *(runs.cell("D1", row.types, column, threads=1) for column in ("Innertile", "of peak")),
        ]

    header = ["types", "Innertile", "peak", "of peak", "one thread", "of its peak"]
    return grid(header, map(cells, runs.table("D1").rows))


def plain_operands(runs: Runs) -> str:
    table = runs.table("D2")
    text = pivot(table, "to fastest")
    floats = (row.median("to fastest") for row in table.rows if row.types in ("f32", "f64"))
    if ratios := [ratio for ratio in floats if ratio is not None]:
        mean = statistics.geometric_mean(ratios)
        text += (
            f"\n\nOver f32 and f64, where the peers are strong, the geometric mean is {mean:.2f}×."
        )
    return text


def static_cubes(runs: Runs) -> str:
    table = runs.table("D7")
    sides = sorted({row.m for row in table.rows})
    return grid(
        ["side", *map(str, sides)],
        (
            [types, *(runs.cell("D7", types, "to LIBXSMM", side) for side in sides)]
            for types in unique(row.types for row in table.rows)
        ),
    )


def block_formats(runs: Runs) -> str:
    columns = {
        "M=256, Gop/s": ("Q1", "Innertile", 256),
        "of peak": ("Q1", "of peak", 256),
        "to ggml": ("Q1", "to ggml", 256),
        "M=16, to ggml": ("Q2", "to ggml", 16),
        "M=4, to ggml": ("Q2", "to ggml", 4),
        "M=1, GB/s": ("Q3", "Innertile", 1),
        "of DRAM": ("Q3", "of DRAM", 1),
        "M=1, to ggml": ("Q3", "to ggml", 1),
    }

    def cells(types: str) -> list[str]:
        alone = (runs.cell(suite, types, "Innertile", threads=1) for suite in ("Q1", "Q3"))
        figures = (runs.cell(suite, types, column, m) for suite, column, m in columns.values())
        return [types, *figures, ", ".join(alone)]

    formats = unique(row.types for suite in ("Q1", "Q2", "Q3") for row in runs.table(suite).rows)
    return grid(["format", *columns, "one thread"], map(cells, formats))


def experts(runs: Runs) -> str:
    def layer(row: Row) -> tuple[str, str]:
        return row.types, row.shape.split("×", 1)[1]

    def cells(row: Row | None, *columns: str) -> list[str]:
        if row is None:
            return ["–"] * (1 + len(columns))
        return [marked(row.brief("Innertile"), row.missed), *map(row.brief, columns)]

    tokens = {layer(row): row for row in runs.table("Q4", "one token").rows}
    return grid(
        ["format", "N×K, experts", "Gop/s", "to ggml", "one token, GB/s", "of DRAM", "to ggml"],
        (
            [
                *layer(row),
                *cells(row, "to ggml"),
                *cells(tokens.get(layer(row)), "of DRAM", "to ggml"),
            ]
            for row in runs.table("Q4", "prompt").rows
        ),
    )


def packing(runs: Runs) -> str:
    table = runs.table("Q5")
    leads = [f"{r.brief('to ggml')} for {r.types}" for r in table.rows if r.median("to ggml")]
    text = f"Q5: packed weights take at most {max(table.figures('size')):.3f}× their GGUF bytes."
    if leads:
        text += (
            f" Against ggml's repack, which uses one thread, packing runs at {', '.join(leads)}."
        )
    return paragraph(text)


def unloaded(runs: Runs) -> str:
    even, crowded = runs.table("S2"), runs.table("S3")
    return paragraph(
        f"S2: over {len(even.rows)} products with no load, dynamic chunks run at "
        f"{span(even.figures('to static'))} a static split, and two threads at "
        f"{span(even.figures('to one thread'))} one. S3: with four threads for each core, products "
        f"keep {min(crowded.figures('kept')):.0%} or more."
    )


def worst(table: Table, ratio: str, columns: Sequence[str]) -> str:
    missed = sorted((row for row in table.rows if row.missed), key=lambda r: r.median(ratio) or 0)
    if not missed:
        return "No problem misses."
    shown = missed[:WORST_ROWS]
    return f"The worst {len(shown)} of {len(missed)} misses:\n\n" + listing(shown, columns, True)


def sweep(table: Table) -> str:
    def cells(types: str) -> list[str]:
        rows = [row for row in table.rows if row.types == types]
        ratios = [ratio for row in rows if (ratio := row.median("to fastest")) is not None]
        missed = sum(row.missed for row in rows)
        mean = f"{statistics.geometric_mean(ratios):.2f}×" if ratios else "–"
        return [
            types,
            str(len(rows)),
            str(len(ratios)),
            mean,
            span(ratios),
            marked(str(missed), missed > 0),
        ]

    header = ["types", "problems", "with a ratio", "geometric mean", "range", "under 0.9×"]
    return "\n\n".join(
        [
            f"{table.suite}, {table.subject.removesuffix(', Gop/s')}, against the fastest peer:",
            grid(header, map(cells, unique(row.types for row in table.rows))),
            worst(table, "to fastest", ["types", SHAPE, "Innertile", "to fastest"]),
        ]
    )


def cost_model(runs: Runs) -> str:
    table = runs.table("W3")
    near = sum(not row.missed for row in table.rows)
    text = f"W3: the chosen plan is within 5% of the best for {near} of {len(table.rows)} problems."
    return text + "\n\n" + worst(table, "of best", ["types", SHAPE, "of best", "chosen", "best"])


def simulated(runs: Runs) -> str:
    tables = sorted(runs.all("S5", threads=None), key=lambda table: table.threads)
    if not tables:
        raise NoDataError("S5")

    def cell(row: Row | None) -> str:
        if row is None:
            return "–"
        text = ", ".join(row.text(c) for c in ("a quarter slow: idle", "one slow: idle", "packed"))
        return f"({text})" if row.text("verdict") == "not judged" else marked(text, row.missed)

    return grid(
        ["types", SHAPE, *(f"{table.threads} threads" for table in tables)],
        ([*key, *(cell(t.by_problem.get(key)) for t in tables)] for key in tables[0].by_problem),
    )


def columns_of(suite: str, columns: Sequence[str], brief: bool = False) -> Callable[[Runs], str]:
    return lambda runs: listing(runs.table(suite).rows, ["types", *columns], brief)


TABLES: dict[str, Callable[[Runs], str]] = {
    "peers": peers,
    "D1": peak,
    "D2": plain_operands,
    "D3": lambda runs: pivot(runs.table("D3"), "to oneDNN"),
    "D4": columns_of("D4", ["Innertile", "mmt4d", "to mmt4d"]),
    "D5": columns_of(
        "D5",
        [
            "IREE mmt4d, ukernels",
            "IREE inner_tiled",
            "Innertile, ukernels",
            "Innertile, generated",
            "to ukernels",
            "ukernel in cache",
        ],
        brief=True,
    ),
    "D6": columns_of("D6", ["A", "A transposed", "B", "B transposed"], brief=True),
    "D7": static_cubes,
    "Q1-Q3": block_formats,
    "Q4": experts,
    "Q5": packing,
    "S1": columns_of("S1", [SHAPE, "kept", "static kept"]),
    "S2-S3": unloaded,
    "S5": simulated,
    "W1": lambda runs: sweep(runs.table("W1")),
    "W2": lambda runs: sweep(runs.table("W2")),
    "W3": cost_model,
}
