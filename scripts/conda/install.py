"""Makes an environment of conda-forge's packages, with py-rattler in place of conda."""

import argparse
import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler


def read_pins(path: Path | None) -> list[str]:
    lines = path.read_text().splitlines() if path else []
    return [line for line in lines if line and not line.startswith("#")]


def conda_forge() -> rattler.Channel:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = rattler.ChannelConfig(mirror.rstrip("/") + "/") if mirror else None
    return rattler.Channel("conda-forge", config)


def copy_licenses(prefix: Path) -> None:
    """Packages leave these in the cache, but what is built from them must carry them."""
    for path in prefix.glob("conda-meta/*.json"):
        record = rattler.PrefixRecord.from_path(path)
        licenses = Path(record.extracted_package_dir or "") / "info/licenses"
        if licenses.is_dir():
            copy = prefix / "share/licenses" / record.name.normalized
            shutil.copytree(licenses, copy, dirs_exist_ok=True)


async def create(
    prefix: Path, specs: list[str], pins: list[str], for_windows: bool
) -> list[rattler.RepoDataRecord]:
    if for_windows:
        platform = rattler.Platform("win-64")
        name, version = rattler.PackageName("__win"), rattler.Version("10")
        machine = [rattler.GenericVirtualPackage(name, version, rattler.BuildString("0"))]
    else:
        platform = rattler.Platform.current()
        machine = [each.into_generic() for each in rattler.VirtualPackage.detect()]
    records = await rattler.solve(
        [conda_forge()],
        specs,
        platforms=[platform, rattler.Platform("noarch")],
        constraints=pins,
        virtual_packages=machine,
    )
    await rattler.install(records, prefix, platform=platform, show_progress=sys.stderr.isatty())
    copy_licenses(prefix)
    return records


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/conda/install", description=__doc__)
    parser.add_argument("--pins", type=Path, help="a file of versions and builds, as this prints")
    parser.add_argument("--windows", action="store_true", help="take those for x86-64 Windows")
    parser.add_argument("prefix", type=Path, help="the environment's folder")
    parser.add_argument("specs", nargs="+", metavar="spec", help="such as python=3.12")
    options = parser.parse_args()
    try:
        pins = read_pins(options.pins)
        prefix = options.prefix.absolute()
        records = asyncio.run(create(prefix, options.specs, pins, options.windows))
    except Exception as error:  # rattler's errors have no base of their own
        sys.exit(f"Cannot install {' '.join(options.specs)} from conda-forge: {error}")
    for pin in sorted(f"{each.name.normalized} =={each.version} {each.build}" for each in records):
        print(pin)


if __name__ == "__main__":
    main()
