"""Stand-ins for the functions that transformers' recurrent layers let a runtime replace.

The `kernels` package takes each as the `forward` of a class, and binds it to a layer's own copy of
the function, which is `self` here. Stored pickles name these classes. Whatever a stand-in cannot do
as transformers would, it passes on to transformers' function.
"""

import math
import sys
from typing import Any

import torch
from torch import Tensor, nn

from innertile.torch._attention import GREATEST_DEPTH
from innertile.torch._native import NO_ACTIVATION, SILU
from innertile.torch._originals import are_original
from innertile.torch._recurrent import (
    can_take,
    causal_conv,
    causal_conv_update,
    delta_rule,
    selective_scan,
)

ACTIVATIONS = {None: NO_ACTIVATION, "silu": SILU, "swish": SILU}
MOST_TAPS = 16
# Mamba-2's scan calls these, and someone else may have replaced them.
SCAN_PARTS = ("mamba2_chunk_scan", "mamba2_selective_state_update")
# `kernels` has no replacement on record for this module, so a call on it runs the original.
_NOBODY = nn.Module()


def _theirs(function: Any, *arguments: Any, **options: Any) -> Any:
    return type(function).forward(_NOBODY, *arguments, **options)


def _is_packed(options: dict[str, Any]) -> bool:
    return options.get("cu_seqlens") is not None or options.get("seq_idx") is not None


def _can_convolve(x: Tensor, w: Tensor, bias: Tensor | None, activation: str | None) -> bool:
    return activation in ACTIVATIONS and w.shape[-1] <= MOST_TAPS and can_take(x, w, bias)


class Convolve(nn.Module):
    def forward(
        self,
        hidden_states: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        activation: str | None = None,
        dilation: int = 1,
        **kwargs: Any,
    ) -> Any:
        inputs = hidden_states, weight, bias
        if dilation != 1 or _is_packed(kwargs) or not _can_convolve(*inputs, activation):
            return _theirs(self, *inputs, activation, dilation=dilation, **kwargs)
        return causal_conv(*inputs, ACTIVATIONS[activation]).mT


class ConvolveToken(nn.Module):
    def forward(
        self,
        hidden_states: Tensor,
        conv_state: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        activation: str | None = None,
    ) -> Any:
        x = hidden_states
        if not (
            x.shape[-1] == 1
            and conv_state.shape[-1] == weight.shape[-1]
            and conv_state.dtype is x.dtype
            and can_take(conv_state)
            and _can_convolve(x, weight, bias, activation)
        ):
            return _theirs(self, x, conv_state, weight, bias, activation)
        return causal_conv_update(x, weight, bias, conv_state, ACTIVATIONS[activation]).mT


def _follow_delta_rule(
    function: Any,
    inputs: tuple[Tensor, ...],
    initial_state: Tensor | None,
    output_final_state: bool,
    normalizes: bool,
    options: dict[str, Any],
) -> Any:
    q, _, v, _, _ = inputs
    depth, (batch, _, heads, value_depth) = q.shape[3], v.shape
    if (
        _is_packed(options)
        or not can_take(*inputs, initial_state)
        or max(depth, value_depth) > GREATEST_DEPTH
        or q.dtype is not v.dtype
        or not are_original(sys.modules[type(function).__module__], "l2norm")
    ):
        return _theirs(
            function,
            *inputs,
            initial_state=initial_state,
            output_final_state=output_final_state,
            use_qk_l2norm_in_kernel=normalizes,
            **options,
        )
    if initial_state is None:
        # The kernel is fastest with `depth` contiguous, and the cache takes on these strides.
        state = q.new_zeros((batch, heads, value_depth, depth), dtype=torch.float32).mT
    else:
        initial_state = initial_state.float()
        state = torch.empty_like(initial_state)
    y = delta_rule(*inputs, initial_state, state, normalizes)
    return y, state if output_final_state else None


class DeltaRule(nn.Module):
    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        g: Tensor,
        beta: Tensor,
        chunk_size: int = 64,
        initial_state: Tensor | None = None,
        output_final_state: bool = False,
        use_qk_l2norm_in_kernel: bool = False,
        **kwargs: Any,
    ) -> Any:
        flags = output_final_state, use_qk_l2norm_in_kernel
        options = kwargs | {"chunk_size": chunk_size}
        return _follow_delta_rule(
            self, (query, key, value, g, beta), initial_state, *flags, options
        )


class DeltaRuleToken(nn.Module):
    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        g: Tensor,
        beta: Tensor,
        initial_state: Tensor | None = None,
        output_final_state: bool = False,
        use_qk_l2norm_in_kernel: bool = False,
        **kwargs: Any,
    ) -> Any:
        flags = output_final_state, use_qk_l2norm_in_kernel
        return _follow_delta_rule(self, (query, key, value, g, beta), initial_state, *flags, kwargs)


def _has_own_scan_parts(layer: Any, home: str) -> bool:
    for name in SCAN_PARTS:
        usual = getattr(sys.modules[home], name, None)
        for function in layer._kernel_funcs.values():
            if type(function) is type(usual):
                break
        else:
            return False
        if "forward" in vars(usual) or "forward" in vars(function):
            return False
    return True


class Scan(nn.Module):
    """This stands in for Mamba-2's whole scan, whose parts would copy the state twice a token."""

    def forward(
        self,
        module: Any,
        hidden_states: Tensor,
        B: Tensor,  # noqa: N803
        C: Tensor,  # noqa: N803
        dt: Tensor,
        cache: Any,
        **kwargs: Any,
    ) -> Any:
        x, index = hidden_states, module.layer_idx
        inputs = x, B, C, dt, module.dt_bias, module.A_log, module.D
        state = None if cache is None else cache.get_recurrent_state(index, state_idx=0)
        if (
            _is_packed(kwargs)
            or not can_take(*inputs, state)
            or max(module.head_dim, module.ssm_state_size) > GREATEST_DEPTH
            or (state is not None and state.dtype is not torch.float32)
            or (cache is not None and cache.is_recording_past(index))
            or not _has_own_scan_parts(module, type(self).__module__)
        ):
            return _theirs(self, module, x, B, C, dt, cache, **kwargs)
        # For a generated token, transformers does not limit the step, and keeps the model's type.
        is_generating = state is not None and x.shape[1] == 1
        limits = (0.0, math.inf) if is_generating else module.time_step_limit
        if state is None:
            shape = x.shape[0], module.num_heads, module.head_dim, module.ssm_state_size
            state = x.new_zeros(shape, dtype=torch.float32)
        y = selective_scan(*inputs, state, *limits)
        if cache is not None:
            cache.update_recurrent_state(state, index)
        return y.to(x.dtype) if is_generating else y


# The keys are transformers' names for the functions.
STAND_INS: dict[str, type[nn.Module]] = {
    "causal_conv1d_fn": Convolve,
    "causal_conv1d_update": ConvolveToken,
    "chunk_gated_delta_rule": DeltaRule,
    "chunk_kda": DeltaRule,
    "fused_recurrent_gated_delta_rule": DeltaRuleToken,
    "fused_recurrent_kda": DeltaRuleToken,
    "mamba2_scan_forward": Scan,
}
