"""Matrix multiplication and attention on CPUs, for NumPy arrays and DLPack tensors."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from innertile._system import system as _host

with _host.finding_library():
    from innertile import _core

from innertile import ggml
from innertile._attention import attention
from innertile._products import explain, matmul, matmul_id
from innertile._quantize import quantize
from innertile._recurrent import causal_conv, linear_attention
from innertile._threads import get_num_threads, set_num_threads
from innertile._weights import Weights, pack, pack_quantized

__all__ = [
    "Weights",
    "attention",
    "causal_conv",
    "explain",
    "get_num_threads",
    "ggml",
    "linear_attention",
    "matmul",
    "matmul_id",
    "pack",
    "pack_quantized",
    "quantize",
    "set_num_threads",
]
__version__ = _core.version()

if TYPE_CHECKING:
    from innertile import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        # PyTorch is optional, and slow to import.
        if name == "torch":
            return importlib.import_module("innertile.torch")
        raise AttributeError(f"module 'innertile' has no attribute {name!r}")
