"""The size of the pool, for users and for threadpoolctl."""

import operator

import threadpoolctl

from innertile import _core
from innertile._system import system


def get_num_threads() -> int:
    """Returns the most threads that a product uses."""
    return _core.get_num_threads()


def set_num_threads(n: int) -> None:
    """Sets the most threads that a product uses, for the whole process. 0 restores the default."""
    if operator.index(n) < 0:
        raise ValueError(f"n is {n}; it must not be negative")
    _core.set_num_threads(min(operator.index(n), 2**31 - 1))


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    # Code that limits "blas" means to limit matrix products.
    user_api = "blas"
    internal_api = "innertile"
    filename_prefixes = (system.LIBRARY_NAME,)

    def get_num_threads(self) -> int:
        return int(self.dynlib.innertile_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.innertile_set_num_threads(num_threads)

    def get_version(self) -> str:
        return _core.version()


threadpoolctl.register(_Controller)
