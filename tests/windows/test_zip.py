"""The zip holds all that a user needs, works wherever it is unpacked, and needs only Windows."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from toolchains import MINGW_C, imported_libraries, run
from wine import BUILD, ROOT, wine

# Each is a part of every Windows 10.
SYSTEM = {"advapi32.dll", "api-ms-win-core-synch-l1-2-0.dll", "kernel32.dll", "msvcrt.dll"}
BINARIES = {"innertile.exe", "innertile.dll", "innertile_blas.dll", "ggml-innertile.dll"}

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(innertile 0.1 REQUIRED)
add_executable(multiply "${SOURCES}/examples/multiply.c")
target_link_libraries(multiply innertile::innertile)
add_executable(handlers "${SOURCES}/tests/blas/own_handlers.c")
target_link_libraries(handlers innertile::blas)
add_custom_command(TARGET handlers POST_BUILD COMMAND_EXPAND_LISTS VERBATIM
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_RUNTIME_DLLS:handlers> $<TARGET_FILE_DIR:handlers>)
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (archive,) = folder.glob("*.zip")
    assert re.fullmatch(r"innertile-\d+\.\d+\.\d+-windows-x86_64", archive.stem)
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder / "Program Fïles")
    return folder / "Program Fïles" / archive.stem


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_contents(package):
    assert names_in(package / "bin") == BINARIES
    assert names_in(package / "lib") == {
        "innertile.lib",
        "innertile_blas.lib",
        "cmake",
        "pkgconfig",
    }
    headers = {name for name in names_in(ROOT / "include/innertile") if "jit" not in name}
    assert names_in(package / "include/innertile") == headers


def test_the_notices_cover_what_is_linked_in(package):
    notices = "".join(path.read_text() for path in (package / "share/doc/innertile").iterdir())
    for part in (
        "Apache License",
        "RUNTIME LIBRARY EXCEPTION",
        "winpthreads",
        "CLI11",
        "fmt",
        "Lohmann",
    ):
        assert part in notices


@pytest.mark.parametrize("name", sorted(BINARIES))
def test_a_file_imports_only_the_system_and_the_library(package, name):
    imported = imported_libraries(package / "bin" / name)
    assert "kernel32.dll" in imported
    assert imported <= SYSTEM | {"innertile.dll"}


def test_the_command_runs_and_finds_its_libraries(package):
    a = np.arange(12.0).reshape(3, 4)
    np.save("a.npy", a)
    command = package / "bin/innertile.exe"
    assert wine(command, "matmul", "a.npy", "a.npy", "--transpose-b", "-o", "c.npy").returncode == 0
    np.testing.assert_array_equal(np.load("c.npy"), a @ a.T)
    assert f"Program Fïles\\{package.name}\\bin\\innertile_blas.dll" in wine(command, "info").stdout


def test_a_cmake_project_links_both_libraries(package):
    Path("CMakeLists.txt").write_text(PROJECT)
    settings = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_C_COMPILER": MINGW_C,
        "CMAKE_PREFIX_PATH": package,
        "SOURCES": ROOT,
    }
    run("cmake", "-GNinja", "-Bout", *(f"-D{name}={value}" for name, value in settings.items()))
    run("cmake", "--build", "out")
    assert wine("out/multiply.exe").stdout == "17 1 / 26 0\n"
    assert "argument 6 of dgemv_" in wine("out/handlers.exe").stderr
