"""Innertile as a backend of llama-cpp-python."""

import ctypes
import functools
import importlib

from innertile._system import system

__all__ = ["enable"]


def enable() -> None:
    """Loads the llama.cpp plug-in into llama-cpp-python. Call it before loading a model."""
    _load_once()


@functools.cache
def _load_once() -> None:
    try:
        llama = importlib.import_module("llama_cpp.llama_cpp")._lib
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"innertile.ggml needs the package llama-cpp-python: {error}", name=error.name
        ) from error
    ggml = system.ggml_of(llama)
    # llama.cpp loads its own backends only if none is loaded yet, so it must go first.
    if ggml["ggml_backend_reg_count"]() == 0:
        ggml["ggml_backend_load_all"]()
    load = ggml["ggml_backend_load"]
    load.argtypes, load.restype = [ctypes.c_char_p], ctypes.c_void_p
    if load(system.plugin_for_ggml()) is None:
        raise RuntimeError(
            f"llama.cpp refused to load {system.PLUGIN}; its log on stderr may say why"
        )
