"""Tells a library's own functions from those that someone has put in their place.

Innertile stands in for a function only while it is the original, whenever the change was made.
"""

from types import ModuleType


def is_original(function: object, home: ModuleType) -> bool:
    """A wrapper may take a function's name and module, but not its globals."""
    return getattr(function, "__globals__", None) is vars(home)


def are_original(home: ModuleType, *names: str) -> bool:
    """Names that this release of the library lacks are passed over."""
    members = vars(home)
    for name in names:
        if name in members and getattr(members[name], "__globals__", None) is not members:
            return False
    return True
