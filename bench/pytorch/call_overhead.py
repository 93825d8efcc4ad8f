"""What innertile.matmul costs over the C call, on a 4×4×4 f32 product. The target is under 1 µs."""

import ctypes
import sys
import timeit
from collections.abc import Iterable
from functools import partial

import harness
import innertile
import numpy as np
import turns

SIDE = 4
CALLS = 20_000
ROUNDS = 15
IN_C = "innertile_matmul"
STATEMENTS = ["innertile.matmul(a, b, out=c)", "innertile.matmul(a, b)", "np.matmul(a, b)"]


def nanoseconds(rounds: Iterable[float]) -> harness.Figure:
    return harness.figure((1e9 * seconds / CALLS for seconds in rounds), "{:.0f} ({:.0f}–{:.0f})")


def run(library: str) -> None:
    repeat = ctypes.CDLL(library).innertile_repeat
    a, b, c = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    arguments = (a.ctypes, b.ctypes, c.ctypes, SIDE, CALLS)
    if repeat(*arguments) != 0 or not np.allclose([c, innertile.matmul(a, b)], a @ b):
        sys.exit("the product is wrong")
    names = {"innertile": innertile, "np": np, "a": a, "b": b, "c": c}
    timers = {IN_C: partial(timeit.timeit, lambda: repeat(*arguments), number=1)}
    timers |= {
        each: partial(timeit.timeit, each, number=CALLS, globals=names) for each in STATEMENTS
    }
    seconds = harness.alternate(timers, ROUNDS)
    table = turns.saved_table("P3: tiny calls in nanoseconds", "call", "M×N×K", "all", "over C")
    for call, own in seconds.items():
        extra = (each - in_c for each, in_c in zip(own, seconds[IN_C], strict=True))
        table.add(call, f"{SIDE}×{SIDE}×{SIDE}", nanoseconds(own), nanoseconds(extra))
