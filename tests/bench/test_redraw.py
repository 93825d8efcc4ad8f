"""bench/redraw, on made-up runs and a copy of the real page."""

import json
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench/common"))

from redraw import PAGE, REGION, redraw
from saved_runs import Runs


def figure(value, form="{}"):
    return {"text": form.format(value), "median": value}


def row(shape, lead, **more):
    verdict = "met" if lead >= 0.97 else "MISSED"
    return {
        "types": "f32",
        "M×N×K": shape,
        "Innertile": figure(100),
        "to fastest": figure(lead, "{:.2f}× (0.1–9)"),
        "verdict": verdict,
    } | more


@pytest.fixture
def run(tmp_path):
    def write(tables, cpu="A CPU"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        saved = [
            {"title": f"{title}, 2 threads", "columns": list(rows[0]), "rows": rows}
            for title, rows in tables.items()
        ]
        path.write_text(json.dumps({"cpu": cpu, "target": "znver3", "peers": {}, "tables": saved}))
        return path

    return write


@pytest.fixture
def page(tmp_path):
    copy = tmp_path / PAGE.name
    copy.write_text(PAGE.read_text())
    return copy


def regions(page):
    return dict(REGION.findall(page.read_text()))


def test_later_cells_replace_earlier_and_all_else_stays(page, run):
    first = run({"D2: plain": [row("1×1×1", 0.5), row("2×2×2", 0.8)]})
    second = run({"D2: plain": [row("1×1×1", 1.25)]})
    left = redraw(page, Runs([first, second]))
    new, old = regions(page), regions(PAGE)
    assert "| 1×1×1 | 100, 1.25× |\n| 2×2×2 | **100, 0.80×** |" in new["dense"]
    assert "the geometric mean is 1.00×, and the least 0.80×" in new["dense"]
    assert set(left) == set(old) - {"dense", "machine"}
    assert all(new[name] == old[name] for name in left)
    assert REGION.sub("", page.read_text()) == REGION.sub("", PAGE.read_text())


def test_a_cell_without_a_peer_stays_out_of_the_mean(page, run):
    alone = row("1×1×1", 9, verdict="not judged") | {"to fastest": "dropped"}
    redraw(page, Runs([run({"D2: plain": [alone, row("2×2×2", 2)]})]))
    dense = regions(page)["dense"]
    assert "| 1×1×1 | 100 |" in dense
    assert "the geometric mean is 2.00×, and the least 2.00×" in dense


def test_charts_show_losses_and_come_out_the_same_twice(page, run):
    curve = [
        row(f"{m}×8×8", lead, MKL=figure(100 / lead), limit=figure(200))
        for m, lead in ((1, 0.8), (2, 1.5))
    ]
    runs = Runs([run({"W4: plain": curve})])

    def charts():
        redraw(page, runs)
        return {path.name: path.read_text() for path in page.parent.glob("*.svg")}

    drawn = charts()
    assert drawn == charts()
    assert all(f"({name})" in page.read_text() for name in drawn)
    assert all(label in drawn["speed-against-m.svg"] for label in ("MKL", "behind a peer"))


def test_bad_input_is_named(page, run):
    with pytest.raises(ValueError, match=r"performance\.md is not a run"):
        Runs([page])
    with pytest.raises(ValueError, match="is from Another"):
        Runs([run({}), run({}, cpu="Another")])
    page.write_text("<!-- redraw D99 -->\n<!-- end -->\n")
    with pytest.raises(ValueError, match="D99"):
        redraw(page, Runs([]))
