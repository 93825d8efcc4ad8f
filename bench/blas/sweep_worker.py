"""One side of the sweep: a process that has a BLAS, and perhaps the drop-in ahead of it."""

import ctypes
import math
import os
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from sweep_cases import MOST_BYTES, Arguments, Case

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

TURN_SECONDS = 0.01


class Timer:
    def __init__(self, blas: Path, repeat: Path) -> None:
        self._blas = ctypes.CDLL(str(blas), ctypes.RTLD_GLOBAL)
        self._repeat = ctypes.CDLL(str(repeat)).Repeat
        self._cpus = sorted(os.sched_getaffinity(0))
        generator = np.random.default_rng(0)
        self._inputs = {
            letters: generator.random(2 * MOST_BYTES // np.dtype(kind).itemsize, kind) - 0.5
            for letters, kind in (("sc", np.float32), ("dz", np.float64))
        }
        self._result = np.zeros(MOST_BYTES, np.uint8)

    def seconds_a_call(self, case: Case) -> float:
        """The result is NaN if the BLAS lacks the routine."""
        if not hasattr(self._blas, case.symbol):
            return math.nan
        a = self._inputs["sc" if case.letter in "sc" else "dz"].ctypes.data
        arguments = Arguments(case, a, a + MOST_BYTES, self._result.ctypes.data)
        words = (ctypes.c_int64 * 18)(*arguments.words)
        factors = ctypes.c_double(arguments.alpha), ctypes.c_double(0)
        routine = ctypes.CDLL(None)[case.symbol]

        def seconds_for(calls: int) -> float:
            count = ctypes.c_int64(len(arguments.words))
            start = time.perf_counter()
            self._repeat(routine, words, count, *factors, ctypes.c_int64(calls))
            return time.perf_counter() - start

        os.sched_setaffinity(0, self._cpus)
        seconds_for(1)
        harness.keep_threads_apart(self._cpus)
        calls = 1
        while (seconds := seconds_for(calls)) < TURN_SECONDS:
            calls = int(calls * min(20, 1.2 * TURN_SECONDS / seconds)) + 1
        return seconds / calls


def serve(connection: Connection, blas: Path, repeat: Path) -> None:
    timer = Timer(blas, repeat)
    while True:
        connection.send(timer.seconds_a_call(connection.recv()))
