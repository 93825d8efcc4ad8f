"""The wheels of `make wheels` under several Pythons, and `pip install git+file://`."""

import os
import platform
import sys
import zipfile
from pathlib import Path

import pytest
from installing import ROOT, foreign_dependencies, library_paths, run

UV = Path(sys.executable).parent / "uv"
MULTIPLY = "import innertile; print(innertile.matmul([[1.0, 2.0]], [[3.0], [4.0]]))"
# The baseline's kernels alone, which saves minutes of building and runs on every CPU.
TARGET = "x86-64"

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("INNERTILE_TEST_WHEEL"), reason="`make test-all` builds the wheels"
    ),
    pytest.mark.skipif(platform.machine() != "x86_64", reason=f"builds for {TARGET}"),
]


def run_in(environment, *command, **variables):
    """With no compiler, nor anything else of the system, on the path."""
    variables |= {"PATH": str(environment / "bin"), "INNERTILE_TARGET": TARGET}
    return run(*command, cwd=environment, **variables)


def wheel_for(abi):
    [wheel] = ROOT.glob(f"dist/innertile-*-{abi}-manylinux_2_28_x86_64.whl")
    return wheel


def install_from_git(home):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    run(sys.executable, "-m", "venv", home, cwd=home)
    install = ["bin/pip", "install", "--no-compile", f"git+{ROOT.as_uri()}@{commit}"]
    targets = f"--config-settings=cmake.define.INNERTILE_KERNEL_TARGETS={TARGET}"
    # Optimizing the C++ takes time, and the generated kernels do not depend on it.
    quick = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    run(*install, targets, quick, "--cache-dir=cache", cwd=home)


@pytest.fixture(scope="module", params=["git", "3.11", "3.12", "3.14"])
def environment(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("environment")
    if request.param == "git":
        install_from_git(home)
        return home
    run(ROOT / "scripts/conda/install", home / "python", f"python={request.param}", cwd=home)
    run(home / "python/bin/python", "-m", "venv", "--without-pip", home, cwd=home)
    wheel = wheel_for("cp311" if request.param == "3.11" else "abi3")
    run(UV, "pip", "install", "--python", home, wheel, cwd=home)
    return home


@pytest.mark.parametrize("abi", ["cp311", "abi3"])
def test_a_wheel_is_small_and_typed_with_nothing_grafted(abi):
    wheel = wheel_for(abi)
    assert wheel.stat().st_size < 15e6
    names = zipfile.ZipFile(wheel).namelist()
    assert {"innertile/py.typed", "innertile/_core.pyi"} <= set(names)
    assert [name for name in names if name.startswith("innertile.libs/lib")] == []


def test_the_module_multiplies(environment):
    assert run_in(environment, "python", "-c", MULTIPLY) == "[[11.]]\n"


def test_the_command_multiplies(environment):
    run_in(environment, "python", "-c", "import numpy; numpy.save('a', [[1.0, 2.0], [3.0, 4.0]])")
    run_in(environment, "innertile", "matmul", "a.npy", "a.npy", "-o", "c.npy")
    show = "import numpy; print(numpy.load('c.npy').ravel())"
    assert run_in(environment, "python", "-c", show) == "[ 7. 10. 15. 22.]\n"


def test_the_drop_ins_are_where_info_says(environment):
    paths = library_paths(run_in(environment, "innertile", "info"))
    package = paths["blas"].parents[1]
    assert package.is_relative_to(environment)
    for binary in (paths["blas"], paths["ggml"], package / "bin/innertile", *package.glob("*.so")):
        assert foreign_dependencies(binary, environment) == []
    code = "import numpy as np; print((np.ones((9, 8)) @ np.ones((8, 7))).sum())"
    settings = {"LD_PRELOAD": str(paths["blas"]), "INNERTILE_VERBOSE": "1"}
    settings |= {"INNERTILE_BLAS_HAND_BACK": "0"}
    call, total = run_in(environment, "python", "-c", code, **settings).splitlines()
    assert call.startswith('innertile: name="cblas_dgemm"')
    assert total == "504.0"


def test_the_host_is_unchanged_under_the_wheels_command(environment):
    tests = [ROOT / "tests/host" / name for name in ("test_host_state.py", "test_host_blas.py")]
    command = str(environment / "bin/innertile")
    settings = {"INNERTILE_TEST_COMMAND": command, "INNERTILE_TARGET": TARGET}
    run(sys.executable, "-m", "pytest", *tests, cwd=ROOT, **settings)
