"""Gives back to the system the memory that loading and packing have finished with."""

import ctypes
from collections.abc import Collection
from pathlib import Path

MADV_PAGEOUT = 21

_libc = ctypes.CDLL(None)


def trim() -> None:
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
