"""Runs Windows programs under Wine."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/windows"


def windows_path(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def wine(*command, cwd=None, timeout=600, **variables):
    return subprocess.run(
        [ROOT / "scripts/wine", *map(str, command)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )
