"""What innertile.matmul costs over the C call, on a 4×4×4 f32 product. The target is under 1 µs."""

import ctypes
import statistics
import sys
import timeit

import innertile
import numpy as np

SIDE = 4
CALLS = 20_000
ROUNDS = 15
STATEMENTS = ["innertile.matmul(a, b, out=c)", "innertile.matmul(a, b)", "np.matmul(a, b)"]


def run(library: str) -> None:
    repeat = ctypes.CDLL(library).innertile_repeat
    a, b, c = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    arguments = (a.ctypes, b.ctypes, c.ctypes, SIDE, CALLS)
    if repeat(*arguments) != 0 or not np.allclose([c, innertile.matmul(a, b)], a @ b):
        sys.exit("the product is wrong")
    names = {"innertile": innertile, "np": np, "a": a, "b": b, "c": c}
    in_c = []
    extra: dict[str, list[float]] = {statement: [] for statement in STATEMENTS}
    for _ in range(ROUNDS):
        in_c.append(timeit.timeit(lambda: repeat(*arguments), number=1))
        for statement, rounds in extra.items():
            rounds.append(timeit.timeit(statement, number=CALLS, globals=names) - in_c[-1])
    to_nanoseconds = 1e9 / CALLS
    print(f"{'the C call':32}{statistics.median(in_c) * to_nanoseconds:6.0f} ns")
    for statement, rounds in extra.items():
        low, median, high = (x * to_nanoseconds for x in statistics.quantiles(rounds))
        print(f"{statement:32}{median:+6.0f} ns (quartiles {low:.0f} to {high:.0f})")
