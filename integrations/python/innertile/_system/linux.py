"""Linux has the command in bin/ and the libraries in lib/, where their search paths lead."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

_PACKAGE = Path(__file__).parents[1]
LIBRARY_NAME = "libinnertile.so"
PLUGIN = _PACKAGE / "lib/libggml-innertile.so"
NO_TORCH_TEAM = "this PyTorch has no OpenMP"
MADV_PAGEOUT = 21

_libc = ctypes.CDLL(None)


def finding_library() -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext()


def run_command(arguments: list[str]) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(_PACKAGE / "bin/innertile", ["innertile", *arguments])


def ggml_of(llama: ctypes.CDLL) -> ctypes.CDLL:
    """Looking through libllama finds the very libggml that it uses, wherever that lies."""
    return llama


def plugin_for_ggml() -> bytes:
    return os.fsencode(PLUGIN)


def torch_team_entry() -> Any:
    """GNU's, LLVM's and Intel's OpenMP runtimes all have this one."""
    return ctypes.CDLL("libtorch_cpu.so", os.RTLD_NOLOAD).GOMP_parallel


def trim_heap() -> None:
    """glibc keeps the hole that a freed weight leaves, and the next aligned one does not fit it."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


def page_out(files: Collection[str]) -> None:
    """transformers maps a checkpoint whole, so all that it has read would stay in the process.

    This is only advice: the pages keep their contents, and come back if they are read again.
    """
    try:
        mappings = Path("/proc/self/maps").read_text(errors="replace")
    except OSError:
        return
    for line in mappings.splitlines():
        addresses, *_, file = line.split(maxsplit=5)
        if file in files:
            start, end = (int(address, 16) for address in addresses.split("-"))
            _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), MADV_PAGEOUT)
