"""innertile.attention, against PyTorch's scaled_dot_product_attention.

PyTorch has no quantized cache, so those rows are set against its f16.
"""

import argparse
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import gguf
import harness
import innertile
import numpy as np
import torch
import turns
from torch.nn import functional

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
FORMATS = [*DTYPES, "q8_0", "q4_0"]
# Queries, keys, heads, KV heads and depth.
PROMPTS = [(512, 4096, 16, 4, depth) for depth in (64, 128)]
TOKENS = [(1, 8192, 32, 8, 64), (1, 8192, 32, 8, 128), (1, 8192, 8, 1, 128)]
TOKENS += [(queries, 8192, 32, 8, 128) for queries in (2, 16)]
# Tokens go through this many bytes of caches in turn, so that none is in the CPU's own.
COLD_BYTES = 1 << 29
ROUND_SECONDS = 0.05
COLUMNS = ["queries", "cache", "ms", "GFLOP/s", "GB/s", "to PyTorch", "error"]


def copies(cache: torch.Tensor, is_cold: bool) -> Iterator[torch.Tensor]:
    return itertools.cycle(
        cache.repeat(COLD_BYTES // cache.nbytes if is_cold else 1, 1, 1, 1, 1, 1)
    )


def ours(q: torch.Tensor, caches: Iterator[torch.Tensor], format: str) -> Any:
    k, v = (
        x if format in DTYPES else innertile.pack_quantized(x, format, copy=False)
        for x in next(caches)
    )
    return innertile.attention(q, k, v)


def theirs(q: torch.Tensor, caches: Iterator[torch.Tensor]) -> Any:
    k, v = next(caches)
    return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def measure(sizes: tuple[int, ...], format: str, rounds: int) -> None:
    queries, keys, heads, kv_heads, depth = sizes
    q, cache = torch.randn(1, heads, queries, depth), torch.randn(2, 1, kv_heads, keys, depth)
    dtype, is_cold = DTYPES.get(format, torch.float16), sizes in TOKENS
    stored = cache.to(dtype)
    caches = own_caches = copies(stored, is_cold)
    if format not in DTYPES:
        kind = gguf.GGMLQuantizationType[format.upper()]
        stored = torch.from_numpy(gguf.quantize(cache.numpy(), kind))
        own_caches = copies(stored, is_cold)
    calls = {
        "ours": functools.partial(ours, q, own_caches, format),
        "theirs": functools.partial(theirs, q.to(dtype), caches),
    }
    expected = theirs(q, iter([cache])).numpy()
    error = np.linalg.norm(calls["ours"]() - expected) / np.linalg.norm(expected)
    calls["theirs"]()
    timers = {
        who: functools.partial(turns.seconds_per_pass, call, ROUND_SECONDS)
        for who, call in calls.items()
    }
    own, other = harness.alternate(timers, rounds).values()
    operations = 4 * heads * queries * keys * depth
    turns.saved_table("P2: attention", *COLUMNS).add(
        f"{queries} on {keys} keys, {heads}/{kv_heads} heads of {depth}",
        format,
        turns.milliseconds(own),
        harness.figure((operations / each / 1e9 for each in own), "{:.0f}"),
        harness.figure((stored.nbytes / each / 1e9 for each in own), "{:.1f}"),
        harness.times(harness.ratios(other, own)),
        f"{error:.0e}",
    )


def run(name: str, options: argparse.Namespace) -> None:
    for sizes, format in itertools.product(PROMPTS + TOKENS, options.caches or FORMATS):
        measure(sizes, format, options.rounds)
