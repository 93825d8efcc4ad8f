"""Gives a recurrent layer of transformers Innertile's kernels, through the `kernels` package.

Each such layer has its own copy of every function that can be replaced, so other models do not
change. Only those copies go to `kernelize`, which would remove any other `forward` that it met.
"""

import functools
import inspect
import logging
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from innertile.torch._recurrent_kernels import STAND_INS

logger = logging.getLogger("innertile.torch")


@dataclass(frozen=True)
class Repository:
    """`kernels` loads a stand-in from this, with no download. Stored pickles name this class."""

    layer_name: str

    def load(self) -> type[nn.Module]:
        return STAND_INS[self.layer_name]


def adopt(layer: nn.Module) -> None:
    held = vars(layer)
    if any(map(_has_stand_in, map(type, held.get("_kernel_funcs", {}).values()))):
        _replace_functions(layer)
        if "_innertile_hook" not in held:
            # Unpickling the handle keeps PyTorch from giving a new hook the same number.
            held["_innertile_hook"] = layer.register_forward_pre_hook(restore)
    elif type(layer).__module__.startswith("transformers.") and _is_recurrent(layer):
        _report(type(layer).__name__)


def _is_recurrent(layer: nn.Module) -> bool:
    """Such a layer has a convolution, and rates of decay that may lie in a module of their own."""
    return any(isinstance(child, nn.Conv1d) for child in layer.children()) and any(
        name.endswith("A_log") for name, _ in layer.named_parameters()
    )


@functools.cache
def _report(kind: str) -> None:
    logger.warning(
        "%s keeps PyTorch's slower recurrence; Innertile's is made for transformers 5.27, with the "
        "release of the `kernels` package that it requires",
        kind,
    )


def restore(layer: nn.Module, arguments: Any) -> None:
    """transformers resets a loaded model's kernels in `train` and `eval`. Pickles name this."""
    if not torch.compiler.is_compiling():
        _replace_functions(layer)


@functools.cache
def _has_stand_in(kind: Any) -> bool:
    """Another release of transformers may give a function other arguments."""
    ours = STAND_INS.get(kind.kernel_layer_name)
    return ours is not None and _arguments(ours) == _arguments(kind)


def _arguments(kind: Any) -> list[tuple[str, Any]]:
    return [(each.name, each.kind) for each in inspect.signature(kind.forward).parameters.values()]


def _replace_functions(layer: Any) -> None:
    for function in layer._kernel_funcs.values():
        kind: Any = type(function)
        if "forward" not in function.__dict__ and _has_stand_in(kind):
            _replace(function)


def _replace(function: Any) -> None:
    import kernels

    name = function.kernel_layer_name
    # `kernels` logs to the root logger. With no handler there, Python would install one, and the
    # program's own `logging.basicConfig` would then do nothing.
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        with kernels.use_kernel_mapping({name: {"cpu": Repository(name)}}, inherit_mapping=False):
            kernels.kernelize(function, mode=kernels.Mode.INFERENCE, device="cpu")
    finally:
        logging.root.removeHandler(handler)
