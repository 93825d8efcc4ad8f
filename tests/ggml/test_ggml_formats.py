"""The narrowest and newest formats, against ggml's own decoding."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pytest
from blocks import Format, Later
from ggml_graphs import Graph, Type, check, normal, rng
from ggml_programs import slow
from test_ggml_attention import Case, random_mask

Plain = IntEnum("Plain", {"F8_E4M3": 43})  # which the gguf package lacks
F8_E4M3 = Plain.F8_E4M3
CODE_BOOKS = [Type.IQ1_S, Type.IQ1_M]
KINDS = [*CODE_BOOKS, Type.TQ1_0, Type.TQ2_0, Type.NVFP4, Type.Q1_0, Later.Q2_0, F8_E4M3]
N, K = 37, 512


@dataclass
class Decoded:
    """As Weights, with the values that ggml gives them."""

    type: IntEnum
    bytes: np.ndarray
    values: np.ndarray

    @property
    def shape(self):
        return self.values.shape


def decoded(ggml, kind, shape, make_bytes):
    decode, values = ggml.decoder(kind), np.empty(shape, np.float32)
    data = np.ascontiguousarray(make_bytes())
    decode(data.ctypes.data, values.ctypes.data, values.size)
    return Decoded(kind, data, values.astype(np.float64))


def quantized(ggml, kind, *shape):
    def quantize():
        values, importance = normal(*shape), np.ones(shape[-1], np.float32)
        data = np.empty((*shape[:-1], ggml.row_size(kind, shape[-1])), np.uint8)
        sizes = 0, values.size // shape[-1], shape[-1]
        ggml.quantize_chunk(
            kind, values.ctypes.data, data.ctypes.data, *sizes, importance.ctypes.data
        )
        return data

    return decoded(ggml, kind, shape, quantize)


def random_bytes(kind):
    if kind != F8_E4M3:
        return Format(kind, rng).random(N, K)
    is_finite = np.arange(256) & 0x7F != 0x7F
    return rng.choice(np.flatnonzero(is_finite), (N, K)).astype(np.uint8)


def check_weights(ggml, w):
    """Rows with a single 1 show each weight by itself."""
    for way in ("packed", "in place"):
        with Graph(ggml, way) as graph:
            ones = graph.input(np.eye(K, dtype=np.float32))
            (y,) = graph.run(graph.op("mul_mat", graph.weight(w), ones))
        assert ggml.new_chunks()
        np.testing.assert_allclose(y.reshape(K, N), w.values.T, atol=1e-6 * np.abs(w.values).max())

    x = normal(1, K)

    def build(graph):
        return [graph.op("mul_mat", graph.weight(w), graph.input(x))]

    check(ggml, build, [x @ w.values.T])


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_random_bytes(ggml, kind):
    check_weights(ggml, decoded(ggml, kind, (N, K), lambda: random_bytes(kind)))


# ggml takes seconds to index a code book before it can quantize.
@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=[slow] * (kind in CODE_BOOKS), id=kind.name) for kind in KINDS],
)
def test_blocks_from_ggml_s_quantizer(ggml, kind):
    check_weights(ggml, quantized(ggml, kind, N, K))


@pytest.mark.parametrize("queries", [1, 70])
def test_a_cache_of_eight_bit_floats(ggml, queries):
    k, v = (quantized(ggml, F8_E4M3, 1, 2, 300, 64) for _ in range(2))
    Case(normal(1, queries, 6, 64), k, v, random_mask(queries, 300)).check(ggml)
