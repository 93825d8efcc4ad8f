"""The Python benchmarks' harness, with contenders that only say when they ran."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench/common"))

import harness
from redraw import redraw
from saved_runs import Runs


def test_contenders_alternate_and_keep_their_own_samples():
    clock = iter(range(6))
    samples = harness.alternate(dict.fromkeys("ab", lambda: next(clock)), 3)
    assert samples == {"a": [0, 3, 4], "b": [1, 2, 5]}


def test_a_limit_on_time_still_leaves_one_round():
    assert harness.alternate({"a": lambda: 7}, 5, most_seconds=-1) == {"a": [7]}


def test_a_saved_table_redraws_the_rows_that_a_page_asks_for(tmp_path):
    columns = ["case", "contender", "to eager"]
    table = harness.SavedTable("P1: models", 2, columns, tmp_path / "run.json")
    table.add("bert 1x128", "q8_0", harness.times(harness.ratios([2, 9, 12], [1, 3, 3])))
    table.add("bert 1x128", "None", harness.times([1.25]))
    table.add("gpt2", "None", harness.times([5]))
    cell = json.loads(table.path.read_text())["tables"][0]["rows"][0]["to eager"]
    assert (cell["median"], cell["low"], cell["high"]) == (3, 2, 4)

    page = tmp_path / "page.md"
    runs = Runs([table.path])
    regions = [f"{name} on {runs.machine}" for name in ("pytorch:bert .*", "pytorch:t5", "sklearn")]
    page.write_text("".join(f"<!-- redraw {name} -->\n<!-- end -->\n" for name in regions))
    assert redraw(page, runs) == regions[1:]
    assert (
        "| case | q8_0 | None |\n|---|---|---|\n| bert 1x128 | 3.00× | 1.25× |\n\n"
        in page.read_text()
    )


def redrawn(tmp_path, region, *tables):
    page = tmp_path / "page.md"
    runs = Runs(table.path for table in tables)
    page.write_text(f"<!-- redraw {region} on {runs.machine} -->\n<!-- end -->\n")
    assert redraw(page, runs) == []
    return page.read_text()


def test_blas_calls_are_summed_up_by_how_long_they_take(tmp_path):
    tables = []
    for host, calls in {"OpenBLAS": [(0.5, 0.5), (30, 1), (900, 4)], "MKL": [(1, 3)]}.items():
        title = f"B4: any call over {host} in microseconds, seed 1"
        columns = ["call", "BLAS", "alone", "speed-up"]
        tables.append(table := harness.SavedTable(title, 2, columns, tmp_path / host))
        for micro, lead in calls:
            table.add(str(micro), host, harness.figure([micro], "{}"), harness.times([lead]))
    assert (
        "| under 1 µs | 0.50× | – |\n| 1 to 20 µs | – | 3.00× |\n| longer | 2.00× | – |\n"
    ) in redrawn(tmp_path, "blas-sweep", *tables)


def test_the_choice_of_weights_joins_the_models(tmp_path):
    columns = ["model", "weights", "MB", "error", "top tokens changed"]
    accuracy = harness.SavedTable("P6: accuracy", 2, columns, tmp_path / "accuracy")
    accuracy.add("bert", "bf16", "200", "1%", "")
    accuracy.add("smollm2", "bf16", "300", "", "2%")
    text = redrawn(tmp_path, "pytorch-weights", accuracy)
    assert "| bf16 | 16 bits | 200, 1% | – | 300, 2% |\n" in text
