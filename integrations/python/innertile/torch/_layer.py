"""Opens models saved in version 1, whose packed layers were modules of this class."""

import importlib
from typing import Any

from torch import nn

from innertile.torch._store import Recipe, Store
from innertile.torch._weight import TraceableWeight


class PackedLinear(nn.Module):
    """Stored pickles name this class. As it loads, each becomes the layer that it stood for."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        matrix, dtype, transposed = state.pop("matrix")
        shape = (matrix.k, matrix.n) if transposed else (matrix.n, matrix.k)
        store = Store(Recipe(shape, dtype, state.pop("rounding"), transposed), matrix, None)
        state["_parameters"] = {"weight": TraceableWeight.parameter(store), **state["_parameters"]}
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if not transposed:
            self.__class__ = nn.Linear  # type: ignore[assignment]
        else:
            self.__class__ = importlib.import_module("transformers.pytorch_utils").Conv1D
