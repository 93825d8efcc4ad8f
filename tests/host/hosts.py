"""Builds and runs other people's programs, alone and under `innertile run`."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = (ROOT / os.environ.get("INNERTILE_BUILD_DIR", "build")).resolve()
# tests/packages sets this, to hold a wheel's or an archive's command to the same contract.
PROGRAM = Path(os.environ.get("INNERTILE_TEST_COMMAND", BUILD / "bin/innertile"))
SYSTEM = Path("/usr/lib") / (sysconfig.get_config_var("MULTIARCH") or "")
# It only ends a hang; no test depends on how long a run takes.
HANG_SECONDS = 300


def system_library(path):
    if not (SYSTEM / path).exists():
        pytest.skip(f"needs Debian's {path}")
    return SYSTEM / path


def reference_blas(wide=False):
    return system_library("blas64/libblas64.so.3" if wide else "blas/libblas.so.3")


def build(source, *options, name=None):
    """Compiles a file of this folder into the working one. Paths among the options are linked."""
    output = Path(name or Path(source).stem).absolute()
    paths = [f"-Wl,-rpath,{each.parent}" for each in options if isinstance(each, Path)]
    subprocess.run(["clang-22", "-O2", HERE / source, *options, *paths, "-o", output], check=True)
    return output


def alone(*command, env=None, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
        check=False,
        **options,
    )


def hosting(*command, before=(), **options):
    return alone(*before, PROGRAM, "run", "--", *command, **options)


def assert_unchanged(*command, before=(), **options):
    """The command succeeds and prints the same both ways. Returns its run with Innertile."""
    plain = alone(*before, *command, **options)
    assert plain.returncode == 0, plain.stderr[-2000:]
    done = hosting(*command, before=before, **options)
    assert (done.returncode, done.stdout) == (0, plain.stdout), done.stderr[-2000:]
    return done


def counts(done):
    """How many calls the summary says were served, and handed back."""
    summary = re.search(r"(?m)^innertile: served .*", done.stderr)[0]
    served = re.findall(r"(\d+) (?:BLAS or library|ggml \w+) calls? in", summary)
    back = re.findall(r"handed (\d+) BLAS", summary)
    return sum(map(int, served)), sum(map(int, back))
