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


def compile_c(name, folder, *options):
    """Cross-compiles one of this folder's files into a program, or with -shared a library."""
    source = Path(__file__).with_name(name)
    output = folder / (source.stem + (".dll" if "-shared" in options else ".exe"))
    subprocess.run(["x86_64-w64-mingw32-gcc-posix", source, *options, "-o", output], check=True)
    return output
