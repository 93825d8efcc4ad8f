"""Tests the package as `make test` builds it, here and in child processes."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE_FOLDER = ROOT / os.environ.get("INNERTILE_BUILD_DIR", "build") / "python"
sys.path.insert(0, str(PACKAGE_FOLDER))


@pytest.fixture
def run_python(tmp_path):
    """Runs a fresh interpreter, which must succeed."""

    def run(*arguments, **variables):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(PACKAGE_FOLDER)} | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done

    return run


@pytest.fixture
def seeded_torch():
    import torch

    torch.manual_seed(0)


@pytest.fixture
def no_gradients():
    import torch

    with torch.no_grad():
        yield


@pytest.fixture
def never_unpacks():
    """An optimized model warns when an operation unpacks a weight."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* unpacks a weight|something holds the memory")
        yield
