"""Runs unchanged programs with the BLAS library preloaded."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = (ROOT / os.environ.get("INNERTILE_BUILD_DIR", "build")) / "lib/libinnertile_blas.so"
# These tests are of Innertile's own routines. tests/host has those of handing calls back.
ALL_SERVED = {"INNERTILE_BLAS_HAND_BACK": "0"}


def run_preloaded(*command, env=None, **options):
    settings = {"LD_PRELOAD": str(LIBRARY), "INNERTILE_VERBOSE": "1"} | ALL_SERVED | (env or {})
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done


def served(done):
    """How many calls of each routine Innertile reported."""
    return Counter(re.findall(r'^innertile: name="(\w+)"', done.stderr, re.MULTILINE))
