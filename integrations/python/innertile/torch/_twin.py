"""Lets a class's own methods run on other attributes, while the object stays as it is."""

from typing import Any


def twin_of(original: Any, replacements: dict[str, Any]) -> Any:
    """An object of the same class with the same attributes, but for a few."""
    twin = object.__new__(type(original))
    object.__setattr__(twin, "__dict__", original.__dict__ | replacements)
    return twin
