"""The charts of the manual."""

import math
from pathlib import Path

import matplotlib
from llama_tables import headline_cases
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from saved_runs import NoDataError, Row, Runs, Table

# These stay distinct to the colour-blind.
OURS, LOSS, LIMIT = "#0072b2", "#d55e00", "#555555"
PEERS = {"ggml": "#009e73", "oneDNN": "#e69f00", "OpenBLAS": "#cc79a7", "MKL": "#56b4e9"}

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "innertile",
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.constrained_layout.use": True,
    }
)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_curves(axes: Axes, table: Table, types: str) -> None:
    rows = sorted((row for row in table.rows if row.types == types), key=lambda row: row.m)
    sizes = [row.m for row in rows]

    def rates(column: str) -> list[float]:
        def rate(row: Row) -> float:
            median = row.median(column)
            return math.nan if median is None or "inexact" in row.text(column) else median

        return [rate(row) for row in rows]

    axes.plot(sizes, rates("limit"), "--", color=LIMIT, label="the machine's limit")
    for peer, colour in PEERS.items():
        if peer in table.columns and not all(map(math.isnan, rates(peer))):
            axes.plot(sizes, rates(peer), color=colour, label=peer)
    axes.plot(sizes, rates("Innertile"), color=OURS, linewidth=2.5, label="Innertile")
    behind = [i for i, row in enumerate(rows) if (row.median("to fastest") or 1) < 1]
    if behind:
        points = [sizes[i] for i in behind], [rates("Innertile")[i] for i in behind]
        axes.plot(*points, "v", color=LOSS, label="behind a peer")
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, [str(size) for size in sizes], fontsize=8)
    axes.set_ylim(bottom=0)
    axes.set(title=types.upper() if types.startswith("q") else types, xlabel="M, rows or tokens")


def speed_against_m(runs: Runs) -> Figure:
    tables = sorted(runs.all("W4"), key=lambda table: table.subject)
    panels = [(t, types) for t in tables for types in dict.fromkeys(r.types for r in t.rows)]
    if not panels:
        raise NoDataError("W4")
    figure = Figure(figsize=(10, 3.6))
    lines: dict[str, Artist] = {}
    for index, (table, types) in enumerate(panels):
        axes = figure.add_subplot(1, len(panels), index + 1)
        draw_curves(axes, table, types)
        lines |= {str(line.get_label()): line for line in axes.get_lines()}
    figure.axes[0].set_ylabel("Gop/s")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=7, frameon=False)
    layer = tables[0].rows[0].shape.split("×", 1)[1]
    figure.suptitle(f"M×{layer} on two {runs.machine} cores", fontsize=10)
    return figure


def draw_bars(axes: Axes, rows: list[Row]) -> None:
    """Stock's speed under the same conditions is 1."""
    ours = [row.median("over stock") or math.nan for row in rows]
    ik = [our / (row.median("over ik") or math.nan) for our, row in zip(ours, rows, strict=True)]
    bars = {
        "stock llama.cpp": ([1.0] * len(rows), PEERS["ggml"]),
        "ik_llama.cpp": (ik, PEERS["oneDNN"]),
        "llama.cpp with Innertile": (ours, OURS),
    }
    height = 0.26
    for index, (label, (lengths, colour)) in enumerate(bars.items()):
        places = [place + (index - 1) * height for place in range(len(rows))]
        axes.barh(places, lengths, height, color=colour, label=label)
    axes.xaxis.set_major_formatter("{x:g}×")


def current_models(runs: Runs) -> Figure:
    cases = headline_cases(runs)
    figure = Figure(figsize=(9, 1.2 + 0.42 * len(cases)))
    reading, generating = figure.subplots(1, 2, sharex=True, sharey=True)
    draw_bars(reading, [case.reading for case in cases])
    draw_bars(generating, [case.generating for case in cases])
    reading.set_title("reading a prompt")
    generating.set_title("generating")
    reading.set_yticks(range(len(cases)), [case.name.replace(", ", ",\n") for case in cases])
    reading.invert_yaxis()
    figure.legend(
        *reading.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.suptitle(f"Speed over stock llama.cpp, on two {runs.machine} cores", fontsize=10)
    return figure


CHARTS = {"speed-against-m": speed_against_m, "current-models": current_models}
