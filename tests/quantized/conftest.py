"""Runs each test for every block format, on every target of both libraries."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from binding import Library
from blocks import F16_SCALES, Format

BUILD = Path(os.environ.get("INNERTILE_BUILD_DIR", Path(__file__).parents[2] / "build"))
MODELLED = ("haswell", "alderlake", "skylake-avx512", "cascadelake", "znver5")
LIBRARIES = [("innertile", target) for target in ("x86-64", *MODELLED, "sapphirerapids")] + [
    ("innertile_portable", target) for target in MODELLED
]


@pytest.fixture(scope="session", params=LIBRARIES, ids=".".join)
def library(request, tmp_path_factory):
    """A library chooses its target once, so each target loads a copy of its own."""
    name, target = request.param
    copy = shutil.copy(BUILD / "lib" / f"lib{name}.so", tmp_path_factory.mktemp(target))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INNERTILE_TARGET", target)
        loaded = Library(copy)
        chosen = loaded.target()
    if chosen is None and name == "innertile":
        pytest.skip(loaded.last_error())
    assert chosen == target, loaded.last_error()
    return loaded


@pytest.fixture(params=F16_SCALES, ids=lambda gguf_type: gguf_type.name.lower())
def fmt(request):
    return Format(request.param, np.random.default_rng(int(request.param)))
