"""A packed weight still behaves as any tensor of ggml's."""

import numpy as np
import pytest
from ggml_graphs import FORMATS, Graph, Type, Weights, assert_close, check, normal


@pytest.mark.parametrize("kind", FORMATS, ids=lambda kind: kind.name)
def test_reading_gives_back_the_bytes(ggml, kind):
    w = Weights.random(kind, 3, 21, 256)
    with Graph(ggml) as graph:
        weight = graph.weight(w)
        graph.build()
        np.testing.assert_array_equal(graph.read(weight, np.uint8), w.bytes.ravel())
        part = graph.read(weight, np.uint8, offset=101, size=999)
        np.testing.assert_array_equal(part, w.bytes.ravel()[101:1100])


def test_writes_after_the_first_product(ggml):
    w, other = (Weights.random(Type.Q4_0, 200, 256) for _ in range(2))
    x, row_bytes = normal(3, 256), w.bytes.shape[1]
    with Graph(ggml) as graph:
        weight = graph.weight(w)
        y = graph.op("mul_mat", weight, graph.input(x))

        def expect(weights):
            assert_close(graph.run(y)[0], x @ weights.values.T)
            assert ggml.new_chunks()

        expect(w)
        w.bytes[50:120] = other.bytes[50:120]
        graph.write(weight, w.bytes[50:120], 50 * row_bytes)
        expect(w)
        w.bytes[100:] = 0
        ggml.backend_tensor_memset(weight, 0, 100 * row_bytes, 100 * row_bytes)
        expect(w)
        graph.write(weight, other.bytes)
        expect(other)
        ggml.backend_buffer_clear(graph.buffers[0], 0)
        expect(Weights(w.type, np.zeros_like(w.bytes)))


def test_ggml_looks_up_rows_of_a_weight_that_innertile_multiplies(ggml):
    w, x, rows = Weights.random(Type.Q6_K, 90, 256), normal(2, 256), np.int32([89, 0, 7])

    def build(graph):
        weight = graph.weight(w)
        return [
            graph.op("get_rows", weight, graph.input(rows)),
            graph.op("mul_mat", weight, graph.input(x)),
        ]

    check(ggml, build, [w.values[rows], x @ w.values.T])


def test_a_graph_overwrites_a_weight(ggml):
    w, new, x = Weights.random(Type.F32, 40, 64), normal(40, 64), normal(2, 64)
    with Graph(ggml) as graph:
        weight = graph.weight(w)
        y = graph.op("mul_mat", weight, graph.input(x))
        assert_close(graph.run(y)[0], x @ w.values.T)
        graph.run(graph.op("cpy", graph.input(new), weight))
        assert_close(graph.run(y)[0], x @ new.T)
