"""The operators of recurrent layers, in transformers' layouts. None of them has a derivative."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version
from torch.compiler import is_compiling

from innertile import _core
from innertile.torch._attention import DTYPES
from innertile.torch._native import is_unobserved, needs_autograd, run, team_entry

PLAIN = (Tensor, torch.nn.Parameter)


def can_take(*tensors: Tensor | None) -> bool:
    for x in tensors:
        if x is not None and not (type(x) in PLAIN and x.is_cpu and x.dtype in DTYPES):
            return False
    if is_compiling():
        return not (needs_autograd(*tensors) or torch.is_autocast_enabled("cpu"))
    return is_unobserved() or not (
        needs_autograd(*tensors)
        or torch.is_autocast_enabled("cpu")
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
    )


def _operator(
    name: str, schema: str, kernel: Callable[..., Tensor], fake: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    """If `kernel` writes an argument, `schema` marks it, and names it `state`."""
    name = f"innertile::{name}"
    written = [i for i, argument in enumerate(schema.split(",")) if "!" in argument]

    def compute(*arguments: Any) -> Tensor:
        return kernel(*arguments, team_entry(), torch.get_num_threads())

    mutated = ["state"] if written else []
    operator = torch.library.custom_op(name, compute, mutates_args=mutated, schema=schema)
    operator.register_fake(fake)

    def call(*arguments: Any) -> Tensor:
        if is_compiling() or torch._C._len_torch_dispatch_stack():
            y: Tensor = operator(*arguments)
            return y
        # On one token, the dispatcher would take longer than the kernel.
        for i in written:
            increment_version(arguments[i])
        return run(name, kernel, *arguments, team_entry())

    return call


# q, k and v are [batch, tokens, heads, depth], as the result is. The states are f32
# [batch, heads, depth, value_depth]. Without an `initial_state`, `state` is also the start.
delta_rule = _operator(
    "delta_rule",
    "(Tensor q, Tensor k, Tensor v, Tensor log_decay, Tensor beta, Tensor? initial_state, "
    "Tensor(a!) state, bool normalizes) -> Tensor",
    _core.torch_delta_rule,
    lambda q, k, v, *rest: v.new_empty(v.shape),
)

# This is Mamba-2's. x, b and c are [batch, tokens, heads × depth], and the result is f32 of x's
# shape. The state is f32 [batch, heads, x's depth, b's depth].
selective_scan = _operator(
    "selective_scan",
    "(Tensor x, Tensor b, Tensor c, Tensor dt, Tensor dt_bias, Tensor a_log, Tensor d, "
    "Tensor(a!) state, float least_step, float greatest_step) -> Tensor",
    _core.torch_selective_scan,
    lambda x, *rest: x.new_empty(x.shape, dtype=torch.float32),
)


def _fake_convolution(x: Tensor, *rest: Any) -> Tensor:
    return x.new_empty((x.shape[0], x.shape[2], x.shape[1]))


# x is [batch, channels, tokens], and the result is [batch, tokens, channels].
causal_conv = _operator(
    "causal_conv",
    "(Tensor x, Tensor w, Tensor? bias, int activation) -> Tensor",
    lambda x, w, bias, *rest: _core.torch_causal_conv(x, w, bias, None, *rest),
    _fake_convolution,
)

# This takes one token, and a state of [batch, channels, taps] in x's type. It is an operator of its
# own because Inductor fails on a written argument that is None.
causal_conv_update = _operator(
    "causal_conv_update",
    "(Tensor x, Tensor w, Tensor? bias, Tensor(a!) state, int activation) -> Tensor",
    _core.torch_causal_conv,
    _fake_convolution,
)
