"""One build, by `pip install git+file://` from the last commit, whose wheel serves every check."""

import os
import platform
import sys
import zipfile
import zlib
from pathlib import Path

import pytest
from installing import BUILD, ROOT, foreign_dependencies, library_paths, run

TOOLS = Path(sys.executable).parent
# The baseline's kernels alone, which saves minutes and runs on every CPU.
TARGET = "x86-64"
MULTIPLY = "import innertile; print(innertile.matmul([[1.0, 2.0]], [[3.0], [4.0]]))"

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("INNERTILE_TEST_WHEEL"),
        reason="set INNERTILE_TEST_WHEEL=1 to spend three minutes on building it",
    ),
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason=f"builds for {TARGET}"),
]


def run_in(environment, *command, **variables):
    """With no compiler, nor anything else of the system, on the path."""
    variables |= {"PATH": str(environment / "bin"), "INNERTILE_TARGET": TARGET}
    return run(*command, cwd=environment, **variables)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """An environment, with the wheel that pip built for it in its cache."""
    home = tmp_path_factory.mktemp("from_git")
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    run(sys.executable, "-m", "venv", home, cwd=home)
    install = ["bin/pip", "install", "--no-compile", f"git+{ROOT.as_uri()}@{commit}"]
    targets = f"--config-settings=cmake.define.INNERTILE_KERNEL_TARGETS={TARGET}"
    # Optimizing the C++ takes time, and the generated kernels do not depend on it.
    quick = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    run(*install, targets, quick, "--cache-dir=cache", cwd=home)
    return home


@pytest.fixture(scope="module")
def wheel(from_git):
    [built] = from_git.glob("cache/wheels/**/innertile-*.whl")
    repair = ["auditwheel", "repair", "--wheel-dir=repaired", built]
    run(*repair, cwd=from_git, PATH=f"{TOOLS}:/usr/bin:/bin")
    [repaired] = from_git.glob("repaired/*.whl")
    return repaired


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    home = tmp_path_factory.mktemp("from_wheel")
    run(sys.executable, "-m", "venv", "--without-pip", home, cwd=home)
    run(TOOLS / "uv", "pip", "install", "--python", home, wheel, cwd=home)
    return home


@pytest.fixture(params=["from_git", "from_wheel"])
def environment(request):
    return request.getfixturevalue(request.param)


def test_the_wheel_is_manylinux_with_nothing_grafted(wheel):
    assert "manylinux" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    assert {"innertile/py.typed", "innertile/_core.pyi"} <= set(names)
    assert [name for name in names if name.startswith("innertile.libs/lib")] == []


def test_the_wheel_is_under_15_mb_with_every_targets_kernels(wheel):
    full_library = zlib.compress((BUILD / "lib/libinnertile.so").read_bytes())
    assert wheel.stat().st_size + len(full_library) < 15e6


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
    call, total = run_in(environment, "python", "-c", code, **settings).splitlines()
    assert call.startswith('innertile: name="cblas_dgemm"')
    assert total == "504.0"
