"""Runs each test for every block format, on every target: for real, or else by its models."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from binding import Library
from blocks import F16_SCALES, Format

BUILD = Path(os.environ.get("INNERTILE_BUILD_DIR", Path(__file__).parents[2] / "build"))
TARGETS = (
    "x86-64",
    "haswell",
    "alderlake",
    "skylake-avx512",
    "cascadelake",
    "znver5",
    "sapphirerapids",
)


@pytest.fixture(scope="session", params=TARGETS)
def library(request, tmp_path_factory):
    """A library chooses its target once, so each target loads a copy of its own."""
    target = request.param
    for name in ("innertile", "innertile_portable"):
        copy = shutil.copy(BUILD / "lib" / f"lib{name}.so", tmp_path_factory.mktemp(target))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("INNERTILE_TARGET", target)
            loaded = Library(copy)
            if loaded.target() == target:
                return loaded
    raise AssertionError(loaded.last_error())


@pytest.fixture(params=F16_SCALES, ids=lambda gguf_type: gguf_type.name.lower())
def fmt(request):
    return Format(request.param, np.random.default_rng(int(request.param)))
