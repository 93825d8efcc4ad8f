"""`cmake --install` and CPack's archive, each moved elsewhere and used as docs/install.md says."""

import re
import shutil

import pytest
from installing import BUILD, ROOT, foreign_dependencies, library_paths, run

PRODUCT = "17 1 / 26 0\n"


def from_the_manual(language):
    manual = (ROOT / "docs/install.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1]


@pytest.fixture(scope="module", params=["install", "archive"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "install":
        run("cmake", "--install", BUILD, "--component", "library", "--prefix", "first", cwd=folder)
        return (folder / "first").rename(folder / "moved")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    [archive] = folder.glob("innertile-*.tar.gz")
    (folder / "moved").mkdir()
    run("tar", "-xf", archive, "--strip-components=1", cwd=folder / "moved")
    return folder / "moved"


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "examples/multiply.c", tmp_path)
    return tmp_path


def test_find_package(prefix, project):
    static = (
        "add_executable(alone multiply.c)\ntarget_link_libraries(alone PRIVATE innertile::static)"
    )
    (project / "CMakeLists.txt").write_text(from_the_manual("cmake") + static)
    run("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=project, CC="clang-22")
    run("ninja", cwd=project)
    assert run("./multiply", cwd=project) == run("./alone", cwd=project) == PRODUCT
    assert f"libinnertile.so.0 => {prefix}/" in run("ldd", "multiply", cwd=project)
    # By name, since the toolchain's own libraries may lie in a folder called innertile.
    assert "innertile" not in re.sub(r"=> .*", "", run("ldd", "alone", cwd=project))


def test_libraries_survive_dlclose(prefix, project):
    (project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(unload C)
        find_package(innertile REQUIRED)
        add_executable(unload "{ROOT}/tests/packages/unload.c")
        target_include_directories(unload PRIVATE "{prefix}/include")
        find_package(Threads REQUIRED)
        target_link_libraries(unload PRIVATE Threads::Threads ${{CMAKE_DL_LIBS}})
        add_library(plugin MODULE multiply.c)
        target_link_libraries(plugin PRIVATE innertile::static)
    """)
    run("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=project, CC="clang-22")
    run("ninja", cwd=project)
    for library in (
        project / "libplugin.so",
        prefix / "lib/libinnertile.so",
        prefix / "lib/libinnertile_blas.so",
        BUILD / "lib/libinnertile_jit.so",
    ):
        assert run("./unload", library, cwd=project) == "3000\n", library


def test_pkg_config(prefix, project):
    script = 'cc() { clang-22 "$@"; }\n' + from_the_manual("sh")
    run("sh", "-ec", script, cwd=project, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    assert run("./multiply", cwd=project) == PRODUCT


def test_the_cpp_headers_are_whole(prefix, project):
    assert not list((prefix / "include/innertile").glob("*jit*"))
    source = ROOT / "examples/own_threads.cpp"
    run("clang++-22", "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", source, cwd=project)


def test_the_command_and_the_drop_ins_stand_alone(prefix):
    paths = library_paths(run("bin/innertile", "info", cwd=prefix))
    assert paths == {
        "blas": prefix / "lib/libinnertile_blas.so",
        "ggml": prefix / "lib/libggml-innertile.so",
    }
    for binary in (prefix / "bin/innertile", *paths.values()):
        assert foreign_dependencies(binary, prefix) == []
