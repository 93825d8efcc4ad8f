"""bench/redraw, on made-up runs and a copy of the real manual."""

import json
import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench/common"))

from redraw import NAME, REGION, ROOT, manual, redraw
from saved_runs import Runs

ZEN_3 = {"cpu": "AMD EPYC (family 25, model 1)", "target": "znver3"}
ZEN_5 = {"cpu": "AMD EPYC (family 26, model 2)", "target": "znver5"}
PERFORMANCE = ROOT / "docs/performance.md"


def figure(value, form="{}"):
    return {"text": form.format(value), "median": value}


def times(value):
    return figure(value, "{:.2f}× (0.1–9), MISSES 9×")


def row(shape, lead, types="f32", **more):
    cells = {"Innertile": figure(100), "to fastest": times(lead), "verdict": "MISSED"}
    return {"types": types, "M×N×K": shape} | cells | more


@pytest.fixture
def run(tmp_path):
    def write(tables, machine=ZEN_5):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        saved = [
            {"title": f"{title}, 2 threads", "columns": list(rows[0]), "rows": rows}
            for title, rows in tables.items()
        ]
        path.write_text(json.dumps(machine | {"tables": saved}))
        return path

    return write


@pytest.fixture
def readme(tmp_path):
    """A copy of the manual, without its charts."""
    (tmp_path / "docs").mkdir()
    for each in manual(ROOT):
        (tmp_path / each.relative_to(ROOT)).write_text(each.read_text())
    return tmp_path / "README.md"


@pytest.fixture
def page(readme):
    return readme.parent / "docs/performance.md"


def regions(page):
    return dict(REGION.findall(page.read_text()))


def test_later_cells_replace_earlier_and_all_else_stays(page, run):
    first = run({"D2: plain": [row("1×1×1", 0.5), row("2×2×2", 0.8)]})
    second = run({"D2: plain": [row("1×1×1", 1.25)]})
    left = redraw(page, Runs([first, second]))
    new, old = regions(page), regions(PERFORMANCE)
    assert "| 1×1×1 | 100, 1.25× |\n| 2×2×2 | 100, 0.80× |" in new["dense on Zen 5"]
    assert set(left) == set(old) - {"dense on Zen 5"}
    assert all(new[name] == old[name] for name in left)
    assert REGION.sub("", page.read_text()) == REGION.sub("", PERFORMANCE.read_text())


@pytest.mark.parametrize("machine", [ZEN_3, ZEN_5 | {"target": "haswell"}, ZEN_5 | {"cpu": "New"}])
def test_another_cpu_or_target_leaves_a_table_alone(page, run, machine):
    redraw(page, Runs([run({"D2: plain": [row("1×1×1", 2, "bf16")]}, machine)]))
    assert page.read_text() == PERFORMANCE.read_text()


def test_every_region_is_known_and_its_section_names_its_machine(readme):
    for each in manual(readme.parent):
        text = each.read_text()
        assert len(redraw(each, Runs([]))) == text.count("\n<!-- end -->")
        assert each.read_text() == text
        for section in re.split(r"^#+ ", text, flags=re.MULTILINE):
            for title, drawn in REGION.findall(section):
                # A chart has its machine in its own title.
                caption = title if "![Chart" in drawn else REGION.sub("", section)
                words = " ".join(caption.split())
                assert all(part in words for part in NAME.fullmatch(title)["machine"].split(" as "))


def test_only_shapes_that_are_behind_are_listed_and_all_with_a_peer_are_averaged(page, run):
    alone = row("1×1×1", 9) | {"to fastest": "dropped"}
    redraw(page, Runs([run({"D9: shapes": [alone, row("2×2×2", 8), row("3×3×3", 0.5)]})]))
    assert regions(page)["programs on Zen 5"].endswith(
        "|---|\n| 3×3×3 | 0.50× |\n\nThe geometric mean of all 3 shapes is 2.00×.\n\n"
    )


def test_tokens_become_columns(page, run):
    cells = [("q4_k", 2, 90), ("q4_k", 16, 80), ("q8_0", 16, 70)]
    rows = [row(f"{m}×8×8", 1, t, **{"of limit": figure(share, "{}%")}) for t, m, share in cells]
    redraw(page, Runs([run({"Q7: few": rows}, ZEN_3)]))
    assert regions(page)["few-tokens on Zen 3"].strip() == (
        "| tokens | 2 | 16 |\n|---|---|---|\n| q4_k | 90% | 80% |\n| q8_0 | – | 70% |"
    )


def test_the_headline_has_current_models_idle_and_busy(readme, run):
    def tests(name, reading, generating, ik):
        return [
            {"name": name, "test": test, "over stock": times(gain), "over ik": ik}
            for test, gain in (("pp512", reading), ("tg32", generating))
        ]

    idle = tests("Qwen9", 2, 3, times(1.5)) + tests("Qwen9, with OpenMP", 7, 7, "")
    busy = tests("beside a busy core, ggml's pool", 4, 5, "missing")
    busy += tests("2 threads a core, ggml's pool", 7, 7, "missing")
    saved = run({"L1: speed": idle, "L2: Qwen9 on a crowded machine": busy}, ZEN_3)
    assert redraw(readme, Runs([saved])) == []
    assert regions(readme)["headline on Zen 3"].endswith(
        "|---|\n| Qwen9 | 2.00× | 1.50× | 3.00× | 1.50× |\n"
        "| Qwen9, beside a busy core | 4.00× | – | 5.00× | – |\n\n"
    )
    assert "(docs/current-models.svg)" in readme.read_text()
    chart = (readme.parent / "docs/current-models.svg").read_text()
    assert all(label in chart for label in ("Zen 3", "Qwen9", "beside a busy core"))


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
    with pytest.raises(ValueError, match="is from Zen 3, but earlier runs from Zen 5"):
        Runs([run({}), run({}, ZEN_3)])
    for title in ("D99 on Zen 5", "dense"):
        page.write_text(f"<!-- redraw {title} -->\n<!-- end -->\n")
        with pytest.raises(ValueError, match=f"region {title} names no"):
            redraw(page, Runs([]))
