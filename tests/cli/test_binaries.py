"""What users load is small, has no LLVM in it, and exports only its interface."""

import re
import subprocess

import pytest
from command import BUILD, PROGRAM, ROOT

LIBRARY = BUILD / "lib/libinnertile.so"
C_LIBRARY = re.compile(r"(lib(c|m|dl|pthread|innertile)|ld-linux[\w-]*)\.so\.\d+")
GUESTS = [
    *(BUILD / f"lib/lib{name}.so" for name in ("innertile", "innertile_blas", "innertile_run")),
    BUILD / "lib/libggml-innertile.so",
    *BUILD.glob("python/innertile/_core*.so"),
]


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_library_is_under_15_mb():
    assert LIBRARY.stat().st_size < 15 * 10**6


def test_library_exports_exactly_its_header():
    header = (ROOT / "include/innertile/innertile.h").read_text()
    declared = set(re.findall(r"^INNERTILE_API [^(]*\b(innertile_\w+)\(", header, re.MULTILINE))
    symbols = output_of("llvm-nm-22", "--dynamic", "--defined-only", "-j", LIBRARY).split()
    assert {symbol.split("@")[0] for symbol in symbols} == declared


@pytest.mark.parametrize("library", GUESTS, ids=lambda path: path.name)
def test_libraries_need_only_the_c_library_and_export_no_cpp_one(library):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("llvm-readelf-22", "-d", library))
    assert needed
    assert [name for name in needed if not C_LIBRARY.fullmatch(name)] == []
    symbols = output_of("llvm-nm-22", "--dynamic", "-j", library).split()
    assert [name for name in symbols if re.match("_Unwind|__cxa_throw|__gxx|_Znw", name)] == []


def test_the_jit_brings_no_cpp_runtime():
    assert not re.search(
        r"libstdc\+\+|libgcc_s", output_of("ldd", BUILD / "lib/libinnertile_jit.so")
    )


def test_no_search_path_means_the_working_folder():
    binaries = [
        *GUESTS,
        PROGRAM,
        BUILD / "bin/innertile-compile",
        BUILD / "lib/libinnertile_jit.so",
    ]
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", output_of("llvm-readelf-22", "-d", *binaries))
    assert paths
    assert all(entry.startswith(("/", "$ORIGIN")) for path in paths for entry in path.split(":"))


@pytest.mark.parametrize("binary", [LIBRARY, PROGRAM], ids=lambda path: path.name)
def test_no_llvm_inside(binary):
    symbols = output_of("llvm-nm-22", "--demangle", binary)
    assert "innertile_matmul" in symbols
    assert "llvm::" not in symbols


def test_library_has_no_memory_that_is_writable_and_executable():
    segments = output_of("llvm-readelf-22", "--program-headers", LIBRARY)
    assert "GNU_STACK" in segments
    assert " RWE " not in segments
