"""Runs the `innertile` program that the package holds."""

import sys

from innertile._system import system

if __name__ == "__main__":
    system.run_command(sys.argv[1:])
