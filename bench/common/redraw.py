"""Redraws the tables and charts of the manual from runs that the benchmarks saved."""

import argparse
import re
from pathlib import Path

from page_charts import CHARTS, save
from page_tables import TABLES
from program_tables import PROGRAM_TABLES
from saved_runs import NoDataError, Runs

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
REGION = re.compile(r"^<!-- redraw ([^\n]+) -->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL)


def draw(name: str, runs: Runs, page: Path) -> str:
    kind, _, pattern = name.partition(":")
    if kind in PROGRAM_TABLES:
        return PROGRAM_TABLES[kind](runs, pattern)
    if name in TABLES:
        return TABLES[name](runs)
    save(CHARTS[name](runs), page.with_name(f"{name}.svg"))
    return f"![Chart: {name.replace('-', ' ')}]({name}.svg)"


def redraw(page: Path, runs: Runs) -> list[str]:
    """Gives the regions that were left alone for want of data."""
    text = page.read_text()
    for name, old in REGION.findall(text):
        if name not in {*TABLES, *CHARTS} and name.partition(":")[0] not in PROGRAM_TABLES:
            raise ValueError(f"{page} has a region named {name}, which is no table or chart")
        if "<!-- redraw" in old:
            raise ValueError(f"in {page}, the region {name} lacks its <!-- end -->")
    left = []

    def replace(region: re.Match[str]) -> str:
        name = region[1]
        try:
            return f"<!-- redraw {name} -->\n\n{draw(name, runs, page)}\n\n<!-- end -->"
        except NoDataError:
            left.append(name)
            return region[0]

    page.write_text(REGION.sub(replace, text))
    return left


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/redraw", description=__doc__)
    parser.add_argument(
        "runs", nargs="+", type=Path, help="later files' cells replace earlier ones'"
    )
    parser.add_argument("--page", type=Path, help="default: all of docs/; charts go beside it")
    options = parser.parse_args()
    try:
        runs = Runs(options.runs)
        pages = [options.page] if options.page else sorted(PAGE.parent.glob("*.md"))
        left = [name for page in pages for name in redraw(page, runs)]
    except (OSError, ValueError, re.error) as error:
        parser.exit(1, f"redraw: {error}\n")
    if left:
        print(f"The runs have no data for these, which stay as they were: {', '.join(left)}")


if __name__ == "__main__":
    main()
