"""Runs the `innertile` program as a user does, in the current folder."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("INNERTILE_BUILD_DIR", "build")).resolve()
PROGRAM = BUILD / "bin/innertile"
# Only ends a hang; no test depends on how long a run takes.
HANG_SECONDS = 300
ONE_GB = {resource.RLIMIT_AS: 10**9}
# The second is the CPU's, so load on the machine does not count.
ONE_GB_AND_A_SECOND = ONE_GB | {resource.RLIMIT_CPU: 1}


def run(*arguments, env=None, limits=None, **options):
    def set_limits():
        for kind, value in limits.items():
            resource.setrlimit(kind, (value, value))

    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(
        [PROGRAM, *arguments],
        env=os.environ | (env or {}),
        preexec_fn=set_limits if limits else None,
        stderr=subprocess.PIPE,
        timeout=HANG_SECONDS,
        **options,
    )


def succeed(*arguments, **options):
    """Returns the standard output of a run that must succeed quietly."""
    done = run(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def fail(*arguments, **options):
    """Returns the message of a run that must fail with one printable line."""
    done = run(*arguments, **options)
    message = done.stderr.decode()
    assert done.returncode in (1, 2), message
    assert message.startswith("innertile: ")
    assert message.endswith("\n")
    assert message[:-1].isprintable()
    return message[:-1]


def save(name, array):
    np.save(name, array)
    return name


def _saved(arguments):
    names = iter("abcdef")
    return [x if isinstance(x, str) else save(f"{next(names)}.npy", x) for x in arguments]


def matmul(*arguments, **options):
    """Returns the product. Arrays among the arguments are saved as a.npy, b.npy and so on."""
    assert succeed("matmul", *_saved(arguments), "-o", "out.npy", **options) == b""
    return np.load("out.npy")


def refused_matmul(*arguments, **options):
    """As `matmul`, but returns the error, having checked that the old output is left alone."""
    arguments = _saved(arguments)
    Path("out.npy").write_bytes(b"previous")
    before = set(Path().iterdir())
    message = fail("matmul", *arguments, "-o", "out.npy", **options)
    assert Path("out.npy").read_bytes() == b"previous"
    assert set(Path().iterdir()) == before
    return message


def small(*shape, dtype=np.float32, seed=0):
    """Random integers small enough that every type holds them, and float sums are exact."""
    low = 0 if np.dtype(dtype).kind == "u" else -4
    return np.random.default_rng([seed, *shape]).integers(low, 5, shape).astype(dtype)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)
