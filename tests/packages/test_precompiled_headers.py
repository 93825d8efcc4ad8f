import os

from installing import ROOT, run

PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(trial CXX)
set(CMAKE_CXX_STANDARD 20)
include("{ROOT}/cmake/Precompile.cmake")
add_executable(trial trial.cpp)
target_include_directories(trial SYSTEM PRIVATE "system headers")
innertile_precompile(trial <package.h>)
"""


def test_only_an_upgraded_system_header_causes_a_rebuild(tmp_path):
    header = tmp_path / "system headers/package.h"
    header.parent.mkdir()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "trial.cpp").write_text("#include <cstdio>\nint main() { std::puts(kVersion); }")

    def install(version):
        header.write_text(f'inline const char* kVersion = "{version}";')
        os.utime(header, (10**9, 10**9))  # a package's files keep the date of its release

    def build():
        run("cmake", "-GNinja", "-Bbuild", "-DCMAKE_CXX_COMPILER=clang++-22", cwd=tmp_path)
        return run("ninja", "-Cbuild", cwd=tmp_path)

    install("1")
    build()
    assert "no work to do" in build()
    install("1.1")
    build()
    assert run("build/trial", cwd=tmp_path) == "1.1\n"
