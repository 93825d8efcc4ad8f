"""Finds each query's most similar int8 vectors, in an array that is spread over a Dask cluster.

pip install . "dask[array,distributed]"
python examples/dask_search.py
"""

import os
from typing import Any

import dask
import dask.array as da
import innertile
import numpy as np
from distributed import Client, WorkerPlugin
from numpy.typing import NDArray

# Scores, and the rows that have them. Both are [queries, k].
Matches = tuple[NDArray[np.int32], NDArray[np.int64]]

MERGED_AT_ONCE = 8


class OneThreadPerTask(WorkerPlugin):  # type: ignore[misc]
    """Dask already runs a task on each core. A plug-in also reaches workers that join later."""

    def setup(self, worker: object) -> None:
        innertile.set_num_threads(1)


def start_cluster(workers: int) -> Any:
    """For many machines, give `Client` the scheduler's address instead."""
    client = Client(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    client.register_plugin(OneThreadPerTask())
    return client


def best(scores: NDArray[np.int32], rows: NDArray[np.int64], k: int) -> Matches:
    """The k highest scores of each query, highest first."""
    k = min(k, scores.shape[1])
    top = np.argpartition(scores, -k)[:, -k:]
    top = np.take_along_axis(top, np.argsort(~np.take_along_axis(scores, top, 1)), 1)
    return np.take_along_axis(scores, top, 1), np.take_along_axis(rows, top, 1)


def search_chunk(chunk: NDArray[np.int8], first: int, queries: NDArray[np.int8], k: int) -> Matches:
    scores = innertile.matmul(queries, chunk.T)
    return best(scores, np.broadcast_to(first + np.arange(len(chunk)), scores.shape), k)


def merge(parts: list[Matches], k: int) -> Matches:
    scores, rows = zip(*parts, strict=True)
    return best(np.hstack(scores), np.hstack(rows), k)


def search(vectors: Any, queries: NDArray[np.int8], k: int) -> Matches:
    """Scores by dot product. Only the k best of each chunk leave the worker that holds it."""
    vectors = vectors.rechunk({1: -1})
    firsts = np.cumsum([0, *vectors.chunks[0][:-1]])
    shared_queries = dask.delayed(queries)
    parts = [
        dask.delayed(search_chunk)(chunk, first, shared_queries, k)
        for chunk, first in zip(vectors.to_delayed().ravel(), firsts, strict=True)
    ]
    while len(parts) > 1:
        starts = range(0, len(parts), MERGED_AT_ONCE)
        parts = [dask.delayed(merge)(parts[i : i + MERGED_AT_ONCE], k) for i in starts]
    matches: Matches = parts[0].compute()
    return matches


def main() -> None:
    with start_cluster(workers=len(os.sched_getaffinity(0))):
        random = da.random.default_rng(0)
        vectors = random.integers(-128, 128, (400_000, 384), np.int8, chunks=(25_000, 384))
        wanted = [7, 123_456, 399_999]
        scores, rows = search(vectors, vectors[wanted].compute(), k=3)
    for row, found, values in zip(wanted, rows, scores, strict=True):
        print(f"nearest to row {row}: rows {found}, with scores {values}")


if __name__ == "__main__":
    main()
