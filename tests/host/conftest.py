import os
import subprocess
import sys

import pytest
from ggml_models import write_model
from ggml_paths import install
from hosts import ROOT


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, with none of the caller's settings but the target.

    tests/packages names a target for a build that has no other's kernels.
    """
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if (
            name.startswith(("INNERTILE_", "GGML_", "LLAMA_", "KMP_"))
            and name != "INNERTILE_TARGET"
        ):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def conda():
    """Gives a prefix with these packages of conda-forge's, which is kept for the next run."""

    def prefix_with(name, *packages):
        prefix = ROOT / "build-peers/hosts" / name
        stamp = prefix / "installed"
        if not stamp.exists() or stamp.read_text() != str(packages):
            subprocess.run([ROOT / "scripts/conda/install", prefix, *packages], check=True)
            stamp.write_text(str(packages))
        return prefix

    return prefix_with


@pytest.fixture(scope="session")
def conda_python(conda):
    version = "python={}.{}".format(*sys.version_info)
    return conda("python", version, "scipy", "ml_dtypes", "threadpoolctl") / "bin/python"


@pytest.fixture(scope="session")
def mkl(conda):
    if os.uname().machine != "x86_64":
        pytest.skip("MKL is for x86-64")
    return conda("mkl", "mkl") / "lib"


@pytest.fixture(scope="session")
def llama():
    return install("conda")


@pytest.fixture(scope="session")
def model(llama, tmp_path_factory):
    return write_model(llama, tmp_path_factory.mktemp("models"), "Q8_0")
