"""Packed layers as PyTorch operators, for autograd and for torch.compile."""

from typing import Any

import torch
from torch import Tensor

from innertile.torch._matrix import Matrix


@torch.library.custom_op("innertile::linear", mutates_args=())
def linear(x: Tensor, handle: Tensor, bias: Tensor | None, out_features: int) -> Tensor:
    return Matrix.of(handle).multiply(x, bias)


@linear.register_fake
def _(x: Tensor, handle: Tensor, bias: Tensor | None, out_features: int) -> Tensor:
    return x.new_empty((*x.shape[:-1], out_features))


@torch.library.custom_op("innertile::unpack", mutates_args=())
def unpack(handle: Tensor, shape: list[int], dtype: torch.dtype) -> Tensor:
    return Matrix.of(handle).unpack()


@unpack.register_fake
def _(handle: Tensor, shape: list[int], dtype: torch.dtype) -> Tensor:
    return handle.new_empty(shape, dtype=dtype)


# torch.compile traces the backward pass even if it never runs. As an operator, the refusal waits.
@torch.library.custom_op("innertile::refuse_gradient", mutates_args=())
def _refuse_gradient(gradient: Tensor, shape: list[int]) -> Tensor:
    raise RuntimeError(
        "innertile.torch.optimize packed this model for inference, so it has no gradients; "
        "train a model that is not optimized"
    )


@_refuse_gradient.register_fake
def _(gradient: Tensor, shape: list[int]) -> Tensor:
    return gradient.new_empty(shape)


def _remember_shapes(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shapes = [list(value.shape) if isinstance(value, Tensor) else None for value in inputs]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return tuple(
        _refuse_gradient(gradient, shape) if is_needed else None
        for shape, is_needed in zip(ctx.shapes, ctx.needs_input_grad, strict=True)
    )


linear.register_autograd(_backward, setup_context=_remember_shapes)
