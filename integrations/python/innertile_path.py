"""Tells the launcher where the `innertile` program is.

It lies outside the package, whose import would start NumPy under the user's limits and filters.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    sys.stdout.buffer.write(os.fsencode(Path(__file__).parent / "innertile/bin/innertile"))
