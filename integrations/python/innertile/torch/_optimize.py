"""Finds the layers of a model that can be packed."""

from typing import Literal, TypeVar

import torch
from torch import nn

from innertile.torch._layer import PackedLinear
from innertile.torch._matrix import FORMATS, Matrix

Model = TypeVar("Model", bound=nn.Module)


def optimize(model: Model, weights: Literal["bf16", "int8", "q8_0", "q4_0"] | None = None) -> Model:
    """Packs the weights of each `nn.Linear` and GPT-2 `Conv1D`, in place, and returns the model.

    `weights` rounds them to a smaller format. After an error, the model is as it was.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if weights not in (None, "bf16", "int8", "q8_0", "q4_0"):
        raise ValueError(f"weights is {weights!r}; choose None, 'bf16', 'int8', 'q8_0' or 'q4_0'")
    packed = []
    for name, layer in model.named_modules():
        label = f"{name}.weight".lstrip(".")
        if isinstance(layer, PackedLinear) and weights not in (None, layer.rounding):
            raise ValueError(f"{label} is packed already; optimize a fresh copy of the model")
        if _is_plain(layer):
            weight = layer.get_parameter("weight")
            transposed = _is_conv1d(layer)
            packed.append((layer, Matrix.pack(weight, transposed, weights, label)))
    for layer, matrix in packed:
        PackedLinear.take_over(layer, matrix, weights)
    return model


def _is_conv1d(layer: nn.Module) -> bool:
    kind = type(layer)
    return kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")


def _is_plain(layer: nn.Module) -> bool:
    """A subclass, a replaced `forward` or a computed weight may mean anything, so those stay."""
    weight = layer._parameters.get("weight")
    return (
        (type(layer) is nn.Linear or _is_conv1d(layer))
        and "forward" not in vars(layer)
        and type(weight) is nn.Parameter
        and weight.layout == torch.strided
        and weight.dtype in FORMATS
    )
