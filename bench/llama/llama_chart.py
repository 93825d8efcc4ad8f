"""Draws tokens a second against depth, from what `bench/llama/run --rows chart` has saved."""

import argparse
import json
import statistics
import sys
from pathlib import Path

from llama_programs import ROOT
from llama_rows import CHART_DEPTHS
from llama_speed import IK, Round, rates_of
from llama_turns import OURS, STOCK
from matplotlib.figure import Figure

# The other charts' style.
sys.path.append(str(ROOT / "bench/common"))
import page_charts

LINES = {
    OURS: ("llama.cpp with Innertile", page_charts.OURS, 2.5),
    IK: ("ik_llama.cpp", page_charts.PEERS["oneDNN"], 1.5),
    STOCK: ("llama.cpp", page_charts.PEERS["ggml"], 1.5),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/chart", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="their rounds are pooled")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/speed-against-depth.svg")
    options = parser.parse_args()
    try:
        records = [json.loads(path.read_text()) for path in options.results]
        rows = [row for record in records for row in record["rows"] if not row["quick"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read the results of bench/llama/run: {error}")
    points: list[list[Round]] = []
    for name in (f"chart-{depth}" for depth in CHART_DEPTHS):
        points.append([each for row in rows if row["row"] == name for each in row["rounds"]])
        if not points[-1]:
            parser.error(f"the results have no round of {name}")

    figure = Figure(figsize=(9, 3.6))
    for index, test in enumerate(points[0][0][STOCK]):
        axes = figure.add_subplot(1, 2, index + 1)
        for side, (label, colour, width) in LINES.items():
            rates = [rates_of(rounds, side, test) for rounds in points]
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
    machine = f"{records[0]['threads']} threads of {records[0]['cpu']}"
    figure.suptitle(f"Llama 3.2 1B's shapes in Q4_K_M, on {machine}", fontsize=10)
    page_charts.save(figure, options.output)


if __name__ == "__main__":
    main()
