"""Runs commands as a user does who has no checkout and none of its settings."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("INNERTILE_BUILD_DIR", "build")
SETTINGS = ("INNERTILE_", "PYTHON", "LD_")


def run(*command, cwd, **variables):
    """Returns both outputs of a command that must succeed."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def library_paths(info):
    """The paths in the output of `innertile info`."""
    return {name: Path(path) for name, path in re.findall(r"(?m)^(blas|ggml) +(.*)$", info)}


def foreign_dependencies(binary, home):
    """What the loader takes from outside `home`, apart from the C library."""
    found = re.findall(r"(\S+) => (.*?)(?: \(0x|$)", run("ldd", binary, cwd=home), re.MULTILINE)
    assert found
    # Only the command, which is nobody's guest, may use the system's C++ library.
    cpp = "" if ".so" in Path(binary).name else r"|stdc\+\+|gcc_s"
    standard = re.compile(rf"lib(c|m|dl|pthread{cpp})\.so\.\d+")
    return [
        name
        for name, path in found
        if not standard.fullmatch(name) and not Path(path).resolve().is_relative_to(home)
    ]
