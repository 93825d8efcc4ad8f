"""Installs llama.cpp's programs, and runs them with or without the plug-in."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
from harness import ROOT, cpu_fact

WINE = ROOT / "scripts/wine"
WINDOWS_PLUGIN = ROOT / "build/windows/bin/ggml-innertile.dll"


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=Path,
        default=ROOT / "build-peers/llama",
        help="where llama.cpp and the models are kept (default: build-peers/llama)",
    )
    parser.add_argument(
        "--plugin",
        type=Path,
        default=ROOT / "build/lib/libggml-innertile.so",
        help="default: build/lib/libggml-innertile.so",
    )
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument(
        "--json", type=Path, help="default: a new file in build/bench-results/llama"
    )


def parse(parser: argparse.ArgumentParser, name: str) -> argparse.Namespace:
    options = parser.parse_args()
    if not options.plugin.is_file():
        parser.error(f"{options.plugin} is missing; run `make build`")
    options.plugin = options.plugin.absolute()
    options.folder = options.folder.absolute()
    if options.json is None:
        options.json = (
            ROOT / f"build/bench-results/llama/{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}.json"
        )
    return options


def install(folder: Path, part: str) -> Path:
    if subprocess.run([ROOT / "bench/llama/install", folder, part], check=False).returncode != 0:
        raise SystemExit(1)
    return folder / part


def environment_for(
    plugin: Path | None, settings: Mapping[str, str] | None = None
) -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GGML_BACKEND_PATH", "INNERTILE_VERBOSE")
    }
    environment |= settings or {}
    if plugin == WINDOWS_PLUGIN:
        environment["GGML_BACKEND_PATH"] = f"Z:{plugin}"
    elif plugin is not None:
        environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')} {plugin}".strip()
    return environment


def run(
    command: Sequence[object],
    plugin: Path | None = None,
    settings: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """With the plug-in, it is an error if that serves no weights."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        env=environment_for(plugin, settings),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{done.stderr[-2000:]}\n{' '.join(words)} ended with {done.returncode}")
    # Earlier releases of the plug-in say "took", and only under -v.
    if plugin is not None and not re.search(
        r"innertile: (serving .*weights \(|took \d)", done.stderr
    ):
        said = "\n".join(re.findall(r"innertile: .*", done.stderr))
        raise SystemExit(f"{said}\nThe plug-in served no weights in {' '.join(words)}")
    return done


def versions(options: argparse.Namespace) -> dict[str, str]:
    """Says which releases of llama.cpp are installed, by where they came from."""
    return {
        name: stamp.read_text().split()[0]
        for name, part in (("llama-cpp-python", "source"), ("conda-forge", "conda"))
        if (stamp := options.folder / part / "installed").exists()
    }


def save(options: argparse.Namespace, rows: Sequence[Mapping[str, object]]) -> None:
    """Saves figures that are no timings."""
    record = {
        "cpu": cpu_fact("model name"),
        "threads": options.threads,
        "llama.cpp": versions(options),
    }
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(record | {"rows": rows}, indent=1) + "\n")
