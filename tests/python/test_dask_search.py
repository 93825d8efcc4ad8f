import importlib
import os

import dask.array as da
import innertile
import numpy as np
from operands import ROOT, assert_same, exact


def test_search_on_a_cluster_of_processes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    # The workers must keep to one thread each, whatever they inherit.
    monkeypatch.setenv("INNERTILE_THREADS", "8")
    example = importlib.import_module("dask_search")
    random = np.random.default_rng(0)
    vectors = random.integers(-128, 128, (5003, 96), np.int8)
    queries = random.integers(-128, 128, (7, 96), np.int8)

    with example.start_cluster(workers=2) as client:
        scores, rows = example.search(da.from_array(vectors, (1000, 50)), queries, k=5)
        workers = client.run(lambda: (os.getpid(), innertile.get_num_threads())).values()
        assert list(client.nthreads().values()) == [1, 1]

    assert len({pid for pid, _ in workers} - {os.getpid()}) == 2
    assert [threads for _, threads in workers] == [1, 1]
    every_score = exact(queries, vectors.T, np.int32)
    assert_same(rows, np.argsort(-every_score, kind="stable")[:, :5])
    assert_same(scores, np.take_along_axis(every_score, rows, axis=1))
