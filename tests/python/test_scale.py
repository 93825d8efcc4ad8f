"""Sizes ten times the usual: results are right, and cost grows with the job and no faster.

Each job makes its operands for a size, and returns the work and the result that it must give.
Values are small whole numbers, so that sums are exact.
"""

import os
import re
import time
from pathlib import Path

import innertile
import numpy as np
import pytest
from operands import assert_same, exact, small

slow = pytest.mark.skipif(
    "INNERTILE_TEST_GROWTH" not in os.environ, reason="slow or large, so `make soak` runs it"
)


def dense(a, b):
    expected = exact(a, b, np.int32 if a.dtype == np.int8 else np.float32)
    out = np.ones_like(expected)
    return lambda: innertile.matmul(a, b, out=out), expected


def q8_0_blocks(values):
    """Each block has the scale 1."""
    blocks = np.empty((*values.shape[:-1], values.shape[-1] // 32, 34), np.uint8)
    blocks[..., :2] = np.ones(1, np.float16).view(np.uint8)
    blocks[..., 2:] = values.view(np.uint8).reshape(*blocks.shape[:-1], 32)
    return blocks.reshape(*values.shape[:-1], -1)


def activations(rows, k):
    """With 127 in each block, quantizing them rounds nothing."""
    x = small(rows, k)
    x[:, ::32] = 127
    return x


def quantized(m, n, k):
    x, values = activations(m, k), small(n, k, dtype=np.int8)
    blocks, out = q8_0_blocks(values), np.ones((m, n), np.float32)
    return (
        lambda: innertile.matmul(x, innertile.pack_quantized(blocks, "q8_0"), out=out),
        exact(x, values.T),
    )


def experts(count):
    x, values = activations(count, 256), small(count, 64, 256, dtype=np.int8)
    ids = np.random.default_rng(count).integers(0, count, (count, 4))
    blocks, out = q8_0_blocks(values), np.ones((count, 4, 64), np.float32)
    expected = np.array([exact(values[each], row) for each, row in zip(ids, x, strict=True)])
    return (
        lambda: innertile.matmul_id(x, innertile.pack_quantized(blocks, "q8_0"), ids, out=out),
        expected,
    )


def repeated_columns(n, k):
    """A prime number of different columns, so that an offset which wraps finds another."""
    columns = small(251, k, dtype=np.int8)
    return columns, np.arange(n) % len(columns)


def large_i8(n, pack):
    columns, order = repeated_columns(n, 32768)
    a, b = small(2, 32768, dtype=np.int8), columns[order].T
    expected = exact(a, columns.T, np.int32)[:, order]
    return lambda: innertile.matmul(a, innertile.pack(b) if pack else b), expected


def large_q8_0(n):
    columns, order = repeated_columns(n, 32768)
    x, blocks = activations(2, 32768), q8_0_blocks(columns)[order]
    expected = exact(x, columns.T)[:, order]
    return lambda: innertile.matmul(x, innertile.pack_quantized(blocks, "q8_0")), expected


# The job, its size, and the bytes that the library may take for each unit of that size.
JOBS = {
    "k_f32": (lambda k: dense(small(5, k), small(k, 7)), 10**6, 0),
    "k_i8": (lambda k: dense(small(5, k, dtype="i1"), small(k, 7, dtype="i1")), 10**6, 0),
    "k_q8_0": (lambda k: quantized(3, 16, k), 10**6, 45),
    "m_f32": (lambda m: dense(small(m, 9), small(9, 5)), 10**6, 0),
    "m_q8_0": (lambda m: quantized(m, 3, 32), 10**6, 200),
    "batches": (lambda count: dense(small(count, 9, 20), small(count, 20, 17)), 10**4, 0),
    "experts": (experts, 512, 21_000),
    "weight_i8": (lambda n: large_i8(n, pack=False), 66_000, 16),
    "weight_i8_packed": (lambda n: large_i8(n, pack=True), 66_000, 34_000),
    "weight_q8_0": (large_q8_0, 66_000, 36_000),
}


@pytest.mark.parametrize("name", [name for name in JOBS if not name.startswith("weight")])
def test_result(name):
    job, size, _ = JOBS[name]
    work, expected = job(size)
    assert_same(work(), expected)


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def cost(job, size):
    """The least CPU time of a few runs, and the most memory that they add to the operands'."""
    work, expected = job(size)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before, times = memory("VmRSS"), []
    for _ in range(3):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    added = memory("VmHWM") - before
    assert_same(result, expected)
    return min(times), added


@slow
@pytest.mark.parametrize("name", JOBS)
def test_growth(name):
    job, size, unit_bytes = JOBS[name]
    innertile.set_num_threads(1)  # A waiting thread's spinning would count as time.
    try:
        (tenth_time, tenth_bytes), (time_taken, bytes_taken) = (
            cost(job, size // 10),
            cost(job, size),
        )
    finally:
        innertile.set_num_threads(0)
    print(
        f"\n{name}: {tenth_time * 1e3:.2f} ms and {tenth_bytes / 1e6:.1f} MB at {size // 10}; "
        f"{time_taken * 1e3:.2f} ms and {bytes_taken / 1e6:.1f} MB at {size}"
    )
    # The smaller job may fit in a cache. Quadratic growth would give 100.
    assert time_taken < 40 * tenth_time
    assert bytes_taken < size * unit_bytes + 8 * 2**20
