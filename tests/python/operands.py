import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def needs_linux(feature):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"needs Linux's {feature}")


def small(*shape, dtype=np.float32, seed=0):
    """Random integers small enough that every type holds them, and float sums are exact."""
    low = 0 if np.dtype(dtype).kind in "ub" else -4
    return np.random.default_rng([seed, *shape]).integers(low, 5, shape).astype(dtype)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def exact(a, b, dtype=np.float32):
    """NumPy multiplies integers in plain loops."""
    return np.matmul(np.asarray(a).astype(np.int64), np.asarray(b).astype(np.int64)).astype(dtype)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
