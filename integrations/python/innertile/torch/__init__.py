"""Packed weights for PyTorch models, for inference.

`optimize` replaces parameters with `PackedWeight` tensors. Each is a view of a `Store`, which holds
a packed `Matrix`. Some parents also get a `Forward`, which does several steps in one call.
"""

from innertile.torch._optimize import optimize

__all__ = ["optimize"]
