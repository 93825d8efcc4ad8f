"""Joins a layer to its activation, and lets layers with one input round it once."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules import module as torch_module

from innertile._core import SharedInput
from innertile.torch import _products
from innertile.torch._native import GELU, GELU_TANH, NO_ACTIVATION, RELU, SILU
from innertile.torch._reading import Reading

ACTIVATIONS = {
    "torch.nn.modules.activation.ReLU": RELU,
    "torch.nn.modules.activation.SiLU": SILU,
    "transformers.activations.FastGELUActivation": GELU_TANH,
    "transformers.activations.GELUActivation": GELU,
    "transformers.activations.GELUTanh": GELU_TANH,
    "transformers.activations.NewGELUActivation": GELU_TANH,
    "transformers.activations.SiLUActivation": SILU,
}
FUNCTIONS: dict[object, int] = {functional.relu: RELU, functional.gelu: GELU, functional.silu: SILU}


def _full_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__name__}"


def has_hooks(module: nn.Module) -> bool:
    """A `forward` that someone else has replaced counts as one."""
    forward = module.__dict__.get("forward")
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or torch_module._global_forward_hooks
        or torch_module._global_forward_pre_hooks
        or module._compiled_call_impl
        or (forward and _full_name(forward) != "innertile.torch._forward.Forward")
    )


def activation_of(step: object) -> int:
    if not isinstance(step, nn.Module):
        return FUNCTIONS.get(step, NO_ACTIVATION) if callable(step) else NO_ACTIVATION
    if has_hooks(step):
        return NO_ACTIVATION
    if type(step) is nn.GELU:
        return {"none": GELU, "tanh": GELU_TANH}.get(step.approximate, NO_ACTIVATION)
    return ACTIVATIONS.get(_full_name(step), NO_ACTIVATION)


def is_linear(layer: object) -> bool:
    return type(layer) is nn.Linear or _full_name(layer) == "transformers.pytorch_utils.Conv1D"


def call_layer(
    layer: Any, then: Callable[[Tensor], Tensor] | None, shared: SharedInput | None, x: Tensor
) -> Tensor:
    """`then(layer(x))`, as one product if no hook could tell the difference."""
    y: Tensor
    if is_linear(layer) and not has_hooks(layer):
        parameters = layer._parameters
        weight, bias = parameters.get("weight"), parameters.get("bias", False)
        matrix = _products.direct_matrix(x, weight, bias)
        is_conv1d = type(layer) is not nn.Linear
        if matrix is not None and weight.is_whole and weight.store.recipe.transposed == is_conv1d:
            activation = NO_ACTIVATION if then is None else activation_of(then)
            y = _products.run(matrix.products.multiply, x, bias, activation, shared)
            return y if activation or then is None else then(y)
    y = layer(x)
    return y if then is None else then(y)


def _unchanged(x: Tensor) -> Tensor:
    return x


def has_joins(module: nn.Module, reading: Reading) -> bool:
    takers = [name for name in reading.share_input if is_linear(module._modules.get(name))]
    return len(takers) > 1 or _unchanged in stand_ins(module, reading).values()


def stand_ins(module: nn.Module, reading: Reading) -> dict[str, Any]:
    """What the module's own `forward` is to find in place of some of its children."""
    children, shared = module._modules, SharedInput()
    found: dict[str, Any] = {}
    for name in reading.called_once:
        if not is_linear(layer := children.get(name)):
            continue
        then = None
        if next_name := reading.feeds.get(name):
            step = children.get(next_name) or vars(module).get(next_name)
            if activation_of(step):
                then, found[next_name] = step, _unchanged
        room = shared if name in reading.share_input else None
        found[name] = functools.partial(call_layer, layer, then, room)
    return found


def has_pairs(sequence: nn.Module) -> bool:
    steps = sequence._modules.values()
    return any(is_linear(a) and activation_of(b) for a, b in itertools.pairwise(steps))


def sequential(sequence: nn.Module, input: Any) -> Any:
    steps: list[Any] = list(sequence._modules.values())[::-1]
    while steps:
        step = steps.pop()
        if steps and is_linear(step) and activation_of(steps[-1]):
            input = call_layer(step, steps.pop(), None, input)
        else:
            input = step(input)
    return input
