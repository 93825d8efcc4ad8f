"""These tests need the Windows build and Wine, which `make test-windows` prepares."""

import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def _windows_build():
    if not os.environ.get("INNERTILE_TEST_WINDOWS"):
        pytest.skip("`make test-windows` runs these")
