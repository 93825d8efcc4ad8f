"""The library and compiled problems link with MinGW's GCC and with MSVC's ABI and linker flags.

Microsoft's own compiler cannot be had here, so Clang and lld-link stand in for it.
"""

import os
import struct
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from toolchains import MINGW_C, MINGW_CXX, imported_libraries, run
from wine import BUILD, ROOT, windows_path, wine

COMPILER = ROOT / "build/bin/innertile-compile"
SOURCE = Path(__file__).with_name("pipe_product.c")
ON_PATH = {"WINEPATH": windows_path(BUILD / "bin")}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic-errors", "-I", ROOT / "include", "-I."]
ROOM = 1 << 20
TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8}


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def link_with_mingw(flags, objects):
    libraries = ["-L", BUILD / "lib", "-linnertile"]
    run(MINGW_C, "-std=c11", *STRICT, *flags, SOURCE, *objects, *libraries, "-o", "product.exe")


def link_with_msvc(flags, objects):
    """No more than this is linked, so the objects can ask for no helper of MinGW's."""
    Path("string.h").write_text("void* memset(void*, int, size_t);\n")
    system = {
        "kernel32": "GetStdHandle ReadFile WriteFile ExitProcess",
        "ucrtbase": "memcpy memset",
    }
    for name, functions in system.items():
        Path("names.def").write_text("\n".join([f"LIBRARY {name}", "EXPORTS", *functions.split()]))
        run("llvm-dlltool-22", "-m", "i386:x86-64", "-d", "names.def", "-l", f"{name}.lib")
    target = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-Wno-language-extension-token"]
    Path("floats.c").write_text("int _fltused;\n")
    run("clang-22", *target, "-std=c11", *STRICT, *flags, "-c", SOURCE, "floats.c")
    inputs = ["pipe_product.o", "floats.o", *objects, BUILD / "lib/innertile.lib"]
    inputs += [f"{name}.lib" for name in system]
    options = ["/WX", "/nodefaultlib", "/entry:main", "/subsystem:console", "/out:product.exe"]
    run("lld-link-22", *options, *inputs)


def check_product(types, m, n, k, transposes_b=False):
    random = np.random.default_rng(m)
    a, b = random.integers(-4, 5, (m, k)), random.integers(-4, 5, (k, n))
    stored = (a, b.T if transposes_b else b)
    operands = (each.astype(TYPES[types]).tobytes().ljust(ROOM, b"\0") for each in stored)
    Path("given").write_bytes(struct.pack("<3q", m, n, k) + b"".join(operands))
    with Path("given").open("rb") as given:
        command = [ROOT / "scripts/wine", "product.exe"]
        c = subprocess.check_output(command, stdin=given, env=os.environ | ON_PATH, timeout=120)
    found = np.frombuffer(c, np.int32 if types == "i8" else np.float32, m * n)
    np.testing.assert_array_equal(found.reshape(m, n), a @ b)


def compile_problem(types, shape, *options, name="matmul"):
    problem = ["--types", types, "--shape", "x".join(map(str, shape)), "--name", name]
    run(COMPILER, "--system", "windows", *problem, *options, "-o", f"{name}.obj")
    return f"{name}.obj"


both_toolchains = pytest.mark.parametrize("link", [link_with_mingw, link_with_msvc])


@both_toolchains
def test_the_library(link):
    link([], [])
    check_product("f32", 200, 170, 300)


@both_toolchains
@pytest.mark.parametrize(
    ("types", "shape", "options"),
    [
        ("f32", (200, 170, 300), []),
        ("i8", (33, 47, 129), []),
        ("f16", (9, 21, 40), ["--target", "x86-64"]),
        ("bf16", (9, 21, 40), ["--target", "sapphirerapids", "--portable"]),
    ],
)
def test_a_compiled_problem(link, types, shape, options):
    link(["-DCOMPILED"], [compile_problem(types, shape, *options)])
    check_product(types, *shape)


@both_toolchains
def test_objects_with_large_frames_probe_the_stack_by_themselves(link):
    shape, options = (16, 32, 100), ["--transpose-b", "--target", "haswell"]
    objects = [compile_problem("f32", shape, *options, name=name) for name in ("matmul", "other")]
    code = run("llvm-objdump-22", "--disassemble", objects[0])
    assert any("call" in line and "<innertile.probe>" in line for line in code.splitlines())
    link(["-DCOMPILED"], objects)
    assert "innertile.dll" not in imported_libraries("product.exe")
    check_product("f32", *shape, transposes_b=True)


@both_toolchains
def test_a_ukernel(link):
    shape = (48, 64, 96)
    code = compile_problem("f32", shape, "--target", "haswell", "--ukernels")
    assert "kernel=innertile_ukernel_" in Path("matmul.h").read_text()
    link(["-DCOMPILED"], [code])
    check_product("f32", *shape)


@pytest.mark.parametrize("types", ["f32", "q4_0"])
def test_an_arm_target_is_refused(types):
    problem = ["--types", types, "--target", "neoverse-n1", "--system", "windows"]
    command = [COMPILER, *problem, "--emit", "asm", "-o", "matmul.s"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "no code for Windows on Arm" in done.stderr
    assert not list(Path().iterdir())


def test_the_cpp_header_is_standard_and_survives_the_macros_of_windows_h():
    source = ROOT / "examples/packed_weights.cpp"
    run(
        MINGW_CXX,
        "-std=c++20",
        *STRICT,
        "-Wno-missing-field-initializers",
        "-include",
        "windows.h",
        source,
        BUILD / "lib/innertile.lib",
        "-static",
        "-o",
        "example.exe",
    )
    done = wine("example.exe", **ON_PATH)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout


def test_no_line_of_a_header_ends_outside_ascii():
    # Under an East Asian code page, MSVC would take the line's end for half of a letter.
    headers = list((ROOT / "include/innertile").iterdir())
    lines = [line for path in headers for line in path.read_text().splitlines()]
    assert lines
    assert [line for line in lines if not line[-1:].isascii()] == []
