"""Packed linear layers for PyTorch models, for inference."""

from innertile.torch._optimize import optimize

__all__ = ["optimize"]
