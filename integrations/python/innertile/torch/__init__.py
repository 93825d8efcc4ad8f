"""Packed weights for PyTorch models.

`optimize` turns parameters into `PackedWeight` tensors. Each is a view of a `Store`, which holds
a packed `Matrix`. No module's code is replaced: PyTorch hands the tensor its operations, and
transformers has registries for attention, experts, recurrent layers and loading.
"""

from typing import TYPE_CHECKING

from innertile.torch._optimize import optimize

__all__ = ["InnertileConfig", "optimize"]

try:
    # Importing this lets transformers open packed checkpoints.
    from innertile.torch._quantizer import InnertileConfig
except ImportError as error:
    _cause = error
    if not TYPE_CHECKING:

        def InnertileConfig(*args, **kwargs):  # noqa: N802
            raise ImportError("InnertileConfig needs transformers 5 or later") from _cause
