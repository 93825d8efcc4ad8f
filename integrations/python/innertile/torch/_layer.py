"""The module that stands in for a linear layer."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from innertile.torch import _operators
from innertile.torch._lazy_weight import LazyWeight
from innertile.torch._matrix import Matrix


class PackedLinear(nn.Module):
    """Stored pickles name this class, and its attributes `matrix` and `rounding`."""

    bias: Tensor | None
    matrix: Matrix
    rounding: str | None

    @classmethod
    def take_over(cls, layer: nn.Module, matrix: Matrix, rounding: str | None) -> None:
        """Changes the layer's class, so that its hooks and all references to it stay good."""
        del layer._parameters["weight"]
        layer.__class__ = cls
        vars(layer).update(matrix=matrix, rounding=rounding)

    def forward(self, input: Tensor) -> Tensor:
        matrix, bias = self.matrix, self.bias
        # An operator costs more than a small product, so it serves only where something looks on.
        if torch.compiler.is_compiling() or torch.is_grad_enabled() or _is_traced(input):
            result: Tensor = _operators.linear(input, matrix.handle, bias, matrix.n)
            return result
        return matrix.multiply(input, bias)

    @property
    def weight(self) -> Tensor:
        matrix = self.matrix
        if torch.compiler.is_compiling():
            # The compiler drops this if only its shape or dtype is read.
            values: Tensor = _operators.unpack(matrix.handle, list(matrix.shape), matrix.dtype)
            return values
        return LazyWeight(matrix)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            self._repack(value)
        else:
            super().__setattr__(name, value)

    def _repack(self, weight: Tensor) -> None:
        if not isinstance(weight, Tensor) or weight.ndim != 2:
            raise TypeError("weight must be a tensor of 2 dimensions")
        if isinstance(weight, LazyWeight):
            weight = weight.matrix.unpack()
        self.matrix = Matrix.pack(weight, self.matrix.transposed, self.rounding, "weight")

    def extra_repr(self) -> str:
        matrix = self.matrix
        return (
            f"in_features={matrix.k}, out_features={matrix.n}, bias={self.bias is not None}, "
            f"format={matrix.weights.format}"
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follows `to`, `half` and their like."""
        converted = fn(torch.empty(0, dtype=self.matrix.dtype, device="cpu"))
        if converted.dtype != self.matrix.dtype or not converted.is_cpu:
            self._repack(fn(self.matrix.unpack()))
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        destination[prefix + "weight"] = self.matrix.unpack()
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        key = prefix + "weight"
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        if key in unexpected_keys:
            unexpected_keys.remove(key)
        if key not in state_dict:
            missing_keys.append(key)
        elif (shape := tuple(state_dict[key].shape)) != self.matrix.shape:
            error_msgs.append(f"{key} has shape {shape}, but the layer's is {self.matrix.shape}")
        else:
            self._repack(state_dict[key].to("cpu", self.matrix.dtype))


def _is_traced(input: Tensor) -> bool:
    return (
        type(input) is not Tensor
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
    )
