"""What it takes to pass values between PyTorch and the C interface."""

import ctypes
import functools
import os
import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack

from innertile import _quantize
from innertile._weights import Weights

FORMATS = {torch.float32: "f32", torch.float64: "f64", torch.float16: "f16", torch.bfloat16: "bf16"}
# Packing on more threads would start Innertile's own pool.
PACKING_THREADS = 1
# The values of innertile_activation.
NO_ACTIVATION, RELU, GELU, GELU_TANH, SILU = range(5)


@functools.cache
def gomp_parallel() -> int:
    """The entry to PyTorch's OpenMP runtime. GNU's, LLVM's and Intel's all have this one."""
    try:
        entry = ctypes.CDLL("libtorch_cpu.so", os.RTLD_NOLOAD).GOMP_parallel
    except (OSError, AttributeError):
        warnings.warn("this PyTorch has no OpenMP, so Innertile uses its own threads", stacklevel=1)
        return 0
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


def is_direct(x: object) -> bool:
    """Whether `x` is a real tensor, and no tracer or mode needs to see what is done to it."""
    return (
        (type(x) is torch.Tensor or type(x) is torch.nn.Parameter)
        and not x.is_nested
        and not (_len_torch_dispatch_stack() or _is_tracing() or _are_functorch_transforms_active())
    )


def columns_of(weights: Weights) -> NDArray[Any]:
    """A copy of [N, K] or [experts, N, K], in the stored type or else in f32."""
    is_dense = weights.format in FORMATS.values()
    return weights._columns() if is_dense else _quantize.dequantize_columns(weights)


def unpack(weights: Weights) -> torch.Tensor:
    """Those columns as a tensor."""
    if weights.format == "bf16":
        return torch.from_numpy(columns_of(weights).view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(columns_of(weights))
