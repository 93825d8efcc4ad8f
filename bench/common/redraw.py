"""Redraws the tables and charts of the manual from runs that the benchmarks saved."""

import argparse
import re
from pathlib import Path

from llama_tables import LLAMA_TABLES
from page_charts import CHARTS, save
from page_tables import TABLES
from program_tables import PROGRAM_TABLES
from saved_runs import NoDataError, Runs

ROOT = Path(__file__).resolve().parents[2]
ALL_TABLES = TABLES | PROGRAM_TABLES | LLAMA_TABLES
REGION = re.compile(r"^<!-- redraw ([^\n]+) -->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL)
# A region names its machine, so that no other's runs can come to stand under its caption.
NAME = re.compile(r"(?P<kind>[\w-]+)(:(?P<pattern>.*))? on (?P<machine>.+)")


def manual(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def draw(name: re.Match[str], runs: Runs, page: Path) -> str:
    kind = name["kind"]
    if name["machine"] != runs.machine:
        raise NoDataError(name["machine"])
    if kind in ALL_TABLES:
        return ALL_TABLES[kind](runs, name["pattern"] or "")
    docs = page.with_name("docs")
    chart = (docs if docs.is_dir() else page.parent) / f"{kind}.svg"
    save(CHARTS[kind](runs), chart)
    return f"![Chart: {kind.replace('-', ' ')}]({chart.relative_to(page.parent)})"


def redraw(page: Path, runs: Runs) -> list[str]:
    """Gives the regions that were left alone for want of data."""
    left = []

    def replace(region: re.Match[str]) -> str:
        title, old = region.groups()
        name = NAME.fullmatch(title)
        if name is None or name["kind"] not in {*ALL_TABLES, *CHARTS}:
            raise ValueError(f"in {page}, the region {title} names no table or chart on a machine")
        if "<!-- redraw" in old:
            raise ValueError(f"in {page}, the region {title} lacks its <!-- end -->")
        try:
            return f"<!-- redraw {title} -->\n\n{draw(name, runs, page)}\n\n<!-- end -->"
        except NoDataError:
            left.append(title)
            return region[0]

    page.write_text(REGION.sub(replace, page.read_text()))
    return left


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/redraw", description=__doc__)
    parser.add_argument(
        "runs", nargs="+", type=Path, help="later files' cells replace earlier ones'"
    )
    parser.add_argument("--page", type=Path, help="default: the README and all of docs/")
    options = parser.parse_args()
    try:
        runs = Runs(options.runs)
        pages = [options.page] if options.page else manual(ROOT)
        left = [name for page in pages for name in redraw(page, runs)]
    except (OSError, ValueError, re.error) as error:
        parser.exit(1, f"redraw: {error}\n")
    if left:
        print(f"These runs on {runs.machine} leave some regions as they were:", *left, sep="\n  ")


if __name__ == "__main__":
    main()
