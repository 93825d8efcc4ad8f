"""Opens models saved in version 2, in which some modules had a `forward` attribute."""

from typing import Any

from torch import nn

from innertile.torch import _optimize


def Forward(module: nn.Module) -> Any:  # noqa: N802
    """Stored pickles call this for that attribute, before they give the module its state."""
    own = type(module).forward.__get__(module)

    def set_state(state: dict[str, Any]) -> None:
        del vars(module)["__setstate__"]
        # Someone else's `forward` stays, and may go on calling the one that it wrapped.
        if state.get("forward") is own:
            del state["forward"]
        module.__setstate__(state)  # type: ignore[no-untyped-call]
        _optimize.adopt(module)

    vars(module)["__setstate__"] = set_state
    return own
