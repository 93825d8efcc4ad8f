"""Times random calls of every routine with and without the drop-in, over the program's own BLAS."""

import argparse
import itertools
import multiprocessing
import os
import signal
import statistics
import subprocess
from pathlib import Path

from sweep_cases import COMMON, Case, random_cases
from sweep_worker import serve

ROOT = Path(__file__).resolve().parents[2]
HOSTS = {
    "OpenBLAS": ROOT / "build-peers/conda/lib/libopenblas.so.0",
    "MKL": ROOT / "build-peers/conda/lib/libmkl_rt.so",
    "reference": Path(f"/usr/lib/{os.uname().machine}-linux-gnu/blas/libblas.so.3"),
}


class Side:
    """A process that is stopped between its turns, since a BLAS's threads spin after a call."""

    def __init__(self, blas: Path, repeat: Path, preload: str) -> None:
        os.environ["LD_PRELOAD"] = preload
        self._connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn")
        self._process = context.Process(target=serve, args=(theirs, blas, repeat), daemon=True)
        self._process.start()
        theirs.close()
        self.seconds_a_call(Case("d", "gemm", True, "NN", 500, 500, 500))

    def seconds_a_call(self, case: Case) -> float | None:
        assert self._process.pid is not None
        os.kill(self._process.pid, signal.SIGCONT)
        self._connection.send(case)
        seconds: float | None = self._connection.recv()
        os.kill(self._process.pid, signal.SIGSTOP)
        return seconds

    def close(self) -> None:
        self._process.kill()
