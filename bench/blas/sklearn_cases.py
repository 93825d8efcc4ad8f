"""Runs the case that each line of the standard input names, and prints its time and its result."""

import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors


@cache
def samples(rows: int, features: int, dtype: str) -> Any:
    spreads = np.linspace(1, 0.1, features)
    return (np.random.default_rng(0).standard_normal((rows, features)) * spreads).astype(dtype)


def kmeans(dtype: str) -> float:
    x = samples(20_000, 128, dtype)
    return float(KMeans(64, init=x[:64], n_init=1, max_iter=10, tol=0).fit(x).inertia_)


def neighbours(dtype: str) -> float:
    x = samples(20_000, 128, dtype)
    search = NearestNeighbors(n_neighbors=10, algorithm="brute").fit(x[1000:])
    return float(search.kneighbors(x[:1000])[0].sum())


def pca(dtype: str) -> float:
    model = PCA(32, svd_solver="covariance_eigh")
    return float(model.fit_transform(samples(20_000, 256, dtype)).var())


def randomized_pca(dtype: str) -> float:
    model = PCA(32, svd_solver="randomized", random_state=0)
    return float(model.fit_transform(samples(4000, 1000, dtype)).var())


def ridge(dtype: str) -> float:
    x = samples(10_000, 512, dtype)
    return float(Ridge().fit(x, x[:, :8].sum(axis=1)).coef_.sum())


CASES: dict[str, Callable[[str], float]] = {
    case.__name__: case for case in (kmeans, neighbours, pca, randomized_pca, ridge)
}

if __name__ == "__main__":
    for line in sys.stdin:
        name, dtype = line.split()
        start = time.perf_counter()
        result = CASES[name](dtype)
        print(time.perf_counter() - start, result, flush=True)
