"""What the package does differently on each system."""

import sys

if sys.platform == "win32":
    from innertile._system import windows as system
else:
    from innertile._system import linux as system

__all__ = ["system"]
