"""Draws tokens a second against depth, from what `bench/llama/run --rows chart` has saved."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from llama_rows import CHART_DEPTHS, ROWS
from llama_speed import TITLE
from matplotlib.figure import Figure

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import page_charts
from harness import ROOT

LINES = {
    "Innertile": ("llama.cpp with Innertile", page_charts.OURS, 2.5),
    "ik_llama.cpp": ("ik_llama.cpp", page_charts.PEERS["oneDNN"], 1.5),
    "stock": ("llama.cpp", page_charts.PEERS["ggml"], 1.5),
}


def pooled(rows: list[dict[str, Any]], side: str, test: str) -> list[float]:
    """Empty for a side that did not run."""
    cells = [row[side] for row in rows if row["test"] == test and row[side]]
    return [rate for cell in cells for rate in cell["samples"]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/chart", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="their rounds are pooled")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/speed-against-depth.svg")
    options = parser.parse_args()
    try:
        records = [json.loads(path.read_text()) for path in options.results]
        tables = [t for record in records for t in record["tables"] if t["title"].startswith(TITLE)]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read the results of bench/llama/run: {error}")
    rows = [row for table in tables for row in table["rows"]]
    points = []
    for name in (f"chart-{depth}" for depth in CHART_DEPTHS):
        points.append([row for row in rows if row["model"] == ROWS[name].about])
        if not points[-1]:
            parser.error(f"the results have no round of {name}")

    figure = Figure(figsize=(9, 3.6))
    for index, test in enumerate(dict.fromkeys(row["test"] for row in points[0])):
        axes = figure.add_subplot(1, 2, index + 1)
        for side, (label, colour, width) in LINES.items():
            rates = [pooled(point, side, test) for point in points]
            if all(rates):
                medians = [statistics.median(each) for each in rates]
                axes.plot(CHART_DEPTHS, medians, "o-", color=colour, lw=width, ms=4, label=label)
        axes.set_xticks(CHART_DEPTHS, [f"{depth:,}" for depth in CHART_DEPTHS])
        axes.set_ylim(bottom=0)
        title = f"reading {test[2:]} tokens" if test.startswith("pp") else "generating"
        axes.set(title=title, xlabel="tokens already in the conversation")
    figure.axes[0].set_ylabel("tokens a second")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
        frameon=False,
    )
    machine = f"{tables[0]['title'].rsplit(', ')[-1]} of {records[0]['cpu']}"
    figure.suptitle(f"Llama 3.2 1B's shapes in Q4_K_M, on {machine}", fontsize=10)
    page_charts.save(figure, options.output)


if __name__ == "__main__":
    main()
