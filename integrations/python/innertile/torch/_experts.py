"""transformers' mixtures of experts, whose weights are parameters of three dimensions."""

from typing import Any

import torch
from torch import Tensor, nn

from innertile.torch import _operators, _products
from innertile.torch._native import is_direct, needs_autograd
from innertile.torch._weight import PackedWeight

WEIGHTS = ("gate_up_proj", "up_proj", "down_proj")


def holds_experts(module: nn.Module) -> bool:
    """transformers describes them by these attributes, so that others can bring a function."""
    down = module._parameters.get("down_proj")
    is_described = {"has_gate", "has_bias", "is_transposed"} <= vars(module).keys()
    return is_described and hasattr(module, "_apply_gate") and down is not None and down.ndim == 3


def are_packed(experts: Any) -> bool:
    if not isinstance(experts.down_proj, PackedWeight):
        return False
    is_spread = getattr(experts, "_is_expert_parallel", False)
    return isinstance(getattr(experts, _first_weight(experts)), PackedWeight) and not is_spread


def mix(experts: Any, x: Tensor, ids: Tensor, shares: Tensor) -> Tensor:
    """Takes the tokens, each token's experts, and the weight of each of those in its sum."""
    hidden = _project(experts, _first_weight(experts), x, ids).flatten(0, 1)
    hidden = experts._apply_gate(hidden) if experts.has_gate else experts.act_fn(hidden)
    y = _project(experts, "down_proj", hidden.unflatten(0, ids.shape), ids)
    if getattr(experts, "has_post_expert_norm", False):
        y = experts._apply_post_expert_norm(y.flatten(0, 1), ids.flatten()).view_as(y)
    return (y * shares.unsqueeze(-1)).sum(1).to(x.dtype)


def _first_weight(experts: Any) -> str:
    return "gate_up_proj" if experts.has_gate else "up_proj"


def _project(experts: Any, name: str, x: Tensor, ids: Tensor) -> Tensor:
    weight = getattr(experts, name)
    bias = getattr(experts, f"{name}_bias") if experts.has_bias else None
    if (
        not torch.compiler.is_compiling()
        and is_direct(x)
        and weight.is_whole
        and not weight.store.is_lent()
        and not needs_autograd(x, bias, weight)
    ):
        return _products.multiply_experts(x, weight, ids, bias)
    columns = weight if experts.is_transposed else weight.transpose(1, 2)
    y: Tensor = _operators.experts(x, columns, ids, bias)
    return y
