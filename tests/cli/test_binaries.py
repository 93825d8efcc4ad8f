"""What users load is small, has no LLVM in it, and exports only its interface."""

import re
import subprocess

import pytest
from harness import BUILD, PROGRAM, ROOT

LIBRARY = BUILD / "lib/libinnertile.so"
C_AND_CPP = re.compile(r"(lib(c|m|dl|pthread|stdc\+\+|gcc_s)|ld-linux[\w-]*)\.so\.\d+")


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_library_is_under_15_mb():
    assert LIBRARY.stat().st_size < 15 * 10**6


def test_library_exports_exactly_its_header():
    header = (ROOT / "include/innertile/innertile.h").read_text()
    declared = set(re.findall(r"^INNERTILE_API [^(]*\b(innertile_\w+)\(", header, re.MULTILINE))
    symbols = output_of("llvm-nm-22", "--dynamic", "--defined-only", "-j", LIBRARY).split()
    assert {symbol.split("@")[0] for symbol in symbols} == declared


def test_library_needs_only_the_c_and_cpp_libraries():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("llvm-readelf-22", "-d", LIBRARY))
    assert needed
    assert [name for name in needed if not C_AND_CPP.fullmatch(name)] == []


@pytest.mark.parametrize("binary", [LIBRARY, PROGRAM], ids=lambda path: path.name)
def test_no_llvm_inside(binary):
    symbols = output_of("llvm-nm-22", "--demangle", binary)
    assert "innertile_matmul" in symbols
    assert "llvm::" not in symbols


def test_library_has_no_memory_that_is_writable_and_executable():
    segments = output_of("llvm-readelf-22", "--program-headers", LIBRARY)
    assert "GNU_STACK" in segments
    assert " RWE " not in segments
