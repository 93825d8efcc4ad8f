"""Windows keeps the command and all the libraries in one folder, where they find each other."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

assert sys.platform == "win32"

_BINARIES = Path(__file__).absolute().parents[1] / "bin"
LIBRARY_NAME = "innertile.dll"
PLUGIN = _BINARIES / "ggml-innertile.dll"
NO_TORCH_TEAM = "PyTorch lends its threads on Windows only from 2.10 on"


def finding_library() -> contextlib.AbstractContextManager[object]:
    """While this lasts, the extension module can find the library."""
    return os.add_dll_directory(str(_BINARIES))


def run_command(arguments: list[str]) -> NoReturn:
    from innertile import _core

    program = str(_BINARIES / "innertile.exe")
    words = (ctypes.c_wchar_p * (len(arguments) + 1))(*arguments)
    status = ctypes.c_int32()  # That of a crash has its top bit set, and Python wants it signed.
    stand_in = ctypes.CDLL(_core.__file__).StandIn
    stand_in.restype = ctypes.c_bool
    if not stand_in(program, words, ctypes.byref(status)):
        sys.exit(f"innertile: cannot run {program}; install the package again")
    sys.exit(status.value)


def _loaded(*names: str) -> ctypes.CDLL:
    """The first of these libraries that the process has. This loads none."""
    handle_of = ctypes.WinDLL("kernel32").GetModuleHandleW
    handle_of.argtypes, handle_of.restype = [ctypes.c_wchar_p], ctypes.c_void_p
    for name in names:
        if handle := handle_of(name):
            return ctypes.CDLL(name, handle=handle)
    raise OSError(f"{' or '.join(names)} is not loaded")


def ggml_of(llama: ctypes.CDLL) -> ctypes.CDLL:
    """A lookup stops at the library itself, but the ggml that it uses is the one of that name."""
    return _loaded("ggml.dll", "libggml.dll")


def plugin_for_ggml() -> bytes:
    """Releases of ggml differ in how they decode a path, but a loaded library needs only a name."""
    ctypes.CDLL(str(PLUGIN))
    return PLUGIN.name.encode()


def torch_team_entry() -> Any:
    return _loaded("torch_cpu.dll").torch_parallel_for


def trim_heap() -> None:
    """PyTorch's allocator for Windows, mimalloc, gives freed memory back by itself."""


def page_out(files: Collection[str]) -> None:
    """This is left to Windows, which takes a mapped file's pages back when memory is short."""
