"""What it takes to pass values between PyTorch and the C interface."""

import ctypes
import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, get_num_threads, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _is_any_autocast_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch._C._autograd import _profiler_enabled
from torch.autograd import forward_ad
from torch.nn import Parameter

from innertile import _core
from innertile._system import system
from innertile._weights import Weights

FORMATS = {torch.float32: "f32", torch.float64: "f64", torch.float16: "f16", torch.bfloat16: "bf16"}
# Packing on more threads would start Innertile's own pool.
PACKING_THREADS = 1
# The values of innertile_activation.
NO_ACTIVATION, RELU, GELU, GELU_TANH, SILU = range(5)


@functools.cache
def team_entry() -> int:
    """The address of the function that runs work on PyTorch's threads, or else 0."""
    try:
        entry = system.torch_team_entry()
    except (OSError, AttributeError):
        warnings.warn(f"{system.NO_TORCH_TEAM}, so Innertile uses its own threads", stacklevel=1)
        return 0
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


def is_direct(x: object) -> bool:
    """Whether `x` is a real tensor, and no tracer or mode needs to see what is done to it."""
    return (
        (type(x) is Tensor or type(x) is Parameter)
        and not x.is_nested
        and not (_len_torch_dispatch_stack() or _is_tracing() or _are_functorch_transforms_active())
    )


def needs_autograd(*tensors: Tensor | None) -> bool:
    """Whether an operation on these may have a derivative, in either direction."""
    if forward_ad._current_level >= 0:
        return True
    return is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def is_unobserved() -> bool:
    """Whether PyTorch would do nothing with a call but compute it, as in plain inference."""
    return not (
        is_grad_enabled()
        or forward_ad._current_level >= 0
        or _len_torch_dispatch_stack()
        or _is_tracing()
        or _are_functorch_transforms_active()
        or _is_any_autocast_enabled()
        or _profiler_enabled()
    )


def is_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def refuse_other_exporters() -> None:
    """Neither format has an operator for packed weights, and their own errors do not say so."""
    if _is_tracing() or ("torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()):
        raise RuntimeError(
            "ONNX and TorchScript cannot hold weights that innertile.torch packed; export a model "
            "that is not optimized, or use torch.export"
        )


def run(name: str, kernel: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Calls `kernel` with PyTorch's thread count. `name` is its row in torch.profiler."""
    if not _profiler_enabled():
        return kernel(*arguments, get_num_threads())
    with torch.profiler.record_function(name):
        return kernel(*arguments, get_num_threads())


def columns_of(weights: Weights) -> NDArray[Any]:
    """A copy of [N, K] or [experts, N, K], in the stored type or else in f32."""
    data, scale = weights._columns(), weights.scale
    if weights.format in FORMATS.values():
        return data
    if scale is not None:
        return np.asarray(data * scale[..., None], np.float32)
    # PyTorch's threads, once started, hang a forked child. A backward pass starts them anyway.
    threads = get_num_threads() if is_backward() else 1
    return _core.dequantize(data, weights.format, team_entry(), threads)


def unpack(weights: Weights) -> Tensor:
    """Those columns as a tensor."""
    if weights.format == "bf16":
        return torch.from_numpy(columns_of(weights).view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(columns_of(weights))
