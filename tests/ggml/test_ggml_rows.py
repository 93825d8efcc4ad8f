"""The nodes between products, one at a time, against NumPy."""

import ctypes
import math

import numpy as np
import pytest
from ggml_api import LackedError
from ggml_graphs import Graph, normal

erf = np.vectorize(math.erf)


def silu(x):
    return x / (1 + np.exp(-x))


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def gelu(x):
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def mean(x):
    return x.mean(-1, keepdims=True)


def expect(ggml, build, expected, *, is_served=True, dtype=np.float32, tolerance=1e-5):
    with Graph(ggml, "in place") as graph:
        node = build(graph)
        graph.run(node)
        found = graph.read(node, dtype).reshape(expected.shape)
    assert bool(ggml.new_chunks(with_rows=True)) == is_served
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


UNARY = {
    "relu": ((), lambda x: np.maximum(x, 0)),
    "gelu": ((), gelu_tanh),
    "gelu_erf": ((), gelu),
    "silu": ((), silu),
    "sigmoid": ((), lambda x: 1 / (1 + np.exp(-x))),
    "tanh": ((), np.tanh),
    "softplus": ((), lambda x: np.logaddexp(x, 0)),
    "exp": ((), np.exp),
    "sqr": ((), np.square),
    "scale_bias": ((3.0, -1.0), lambda x: 3 * x - 1),
    "clamp": ((-0.5, 2.0), lambda x: np.clip(x, -0.5, 2)),
    "rms_norm": ((0.5,), lambda x: x / np.sqrt(mean(x * x) + 0.5)),
    "norm": ((0.5,), lambda x: (x - mean(x)) / np.sqrt(x.var(-1, keepdims=True) + 0.5)),
    "l2_norm": ((1e-6,), lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True)),
    "swiglu": ((), lambda x: silu(x[..., :35]) * x[..., 35:]),
    "swiglu_swapped": ((), lambda x: silu(x[..., 35:]) * x[..., :35]),
    "reglu": ((), lambda x: np.maximum(x[..., :35], 0) * x[..., 35:]),
    "geglu_erf": ((), lambda x: gelu(x[..., :35]) * x[..., 35:]),
}


@pytest.mark.parametrize("name", UNARY)
def test_an_operation_on_one_tensor(ggml, name):
    arguments, function = UNARY[name]
    x = 3 * normal(2, 3, 40, 70)
    expect(ggml, lambda g: g.op(name, g.input(x), *arguments), function(x.astype(np.float64)))


def test_relu_and_clamp_hide_nan_as_in_ggml(ggml):
    x = np.float32([np.nan, -3, 1, 3])
    expect(ggml, lambda g: g.op("relu", g.input(x)), np.float32([0, 0, 1, 3]))
    expect(ggml, lambda g: g.op("clamp", g.input(x), -2.0, 2.0), np.float32([2, -2, 1, 2]))


@pytest.mark.parametrize("shape", [(2, 3, 4, 70), (1, 1, 1, 70), (2, 1, 4, 1), (1, 1, 1, 1)])
def test_operands_broadcast(ggml, shape):
    x, y = normal(2, 3, 4, 70), normal(*shape)
    for name, expected in (("add", x + y), ("mul", x * y), ("div", x / y)):
        expect(ggml, lambda g, name=name: g.op(name, g.input(x), g.input(y)), expected)


def test_an_operand_that_is_repeated_in_tiles_stays_with_ggml(ggml):
    x, y = normal(4, 8), normal(2, 4)
    sums = x + np.tile(y, (2, 2))
    expect(ggml, lambda g: g.op("add", g.input(x), g.input(y)), sums, is_served=False)


@pytest.mark.parametrize("mask_type", [np.float16, np.float32])
def test_softmax_with_a_mask(ggml, mask_type):
    x, mask = normal(3, 5, 45), normal(64, 45).astype(mask_type)
    mask[:, ::3] = -np.inf
    weights = np.exp(0.5 * x.astype(np.float64) + mask[:5])
    expected = weights / weights.sum(-1, keepdims=True)
    expect(ggml, lambda g: g.op("soft_max_ext", g.input(x), g.input(mask), 0.5, 0.0), expected)


@pytest.mark.parametrize("mode", [0, 2])
@pytest.mark.parametrize("turned", [24, 40])
def test_rope_follows_its_positions_from_run_to_run(ggml, mode, turned):
    x, factors = normal(5, 3, 40), 1 + np.abs(normal(20))
    half = turned // 2
    first, second = np.s_[:half], np.s_[half:turned]
    if mode == 0:
        first, second = np.s_[:turned:2], np.s_[1:turned:2]
    with Graph(ggml, "in place") as graph:
        places = graph.input(np.zeros(5, np.int32))
        numbers = (turned, mode, 0, 100.0, 0.5, 0.0, 2.0, 0.0, 0.0)
        node = graph.op("rope_ext", graph.input(x), places, graph.input(factors), *numbers)
        nodes = graph.build(node)
        for positions in ([0, 1, 2, 3, 4], [9, 1, 2, 3, 70]):
            graph.write(places, np.int32(positions))
            assert ggml.backend_graph_compute(graph.backend, nodes) == 0
            rates = 0.5 * 100 ** (-np.arange(half) / half) / factors[:half]
            turns = 2 * np.exp(1j * np.multiply.outer(positions, rates))[:, None]
            pairs, expected = (x[..., first] + 1j * x[..., second]) * turns, x.copy()
            expected[..., first], expected[..., second] = pairs.real, pairs.imag
            np.testing.assert_allclose(graph.read(node), expected.ravel(), atol=1e-4)
            assert ggml.new_chunks(with_rows=True)


@pytest.mark.parametrize(("mode", "turned"), [(8, 24), (24, 20), (40, 24)])
def test_rope_with_several_positions_and_yarn_is_as_in_ggml(ggml, mode, turned):
    x, positions = normal(5, 3, 40), np.arange(20, dtype=np.int32) * 7
    sections = (ctypes.c_int * 4)(4, 4, 4, 0)
    results = []
    for way in ("reference", "in place"):
        with Graph(ggml, way) as graph:
            numbers = (turned, sections, mode, 64, 1e4, 0.25, 1.0, 1.0, 32.0, 1.0)
            node = graph.op("rope_multi", graph.input(x), graph.input(positions), None, *numbers)
            results += graph.run(node)
    assert ggml.new_chunks(with_rows=True)
    np.testing.assert_allclose(*results, atol=1e-5)


def test_copies_transpose_convert_and_reshape(ggml):
    x = normal(3, 50, 70)
    turned = x.swapaxes(1, 2)
    expect(ggml, lambda g: g.op("cont", g.op("transpose", g.input(x))), turned, tolerance=0)

    def to_halves(graph):
        room = graph.input(np.zeros((6, 1750), np.float16))
        return graph.op("cpy", graph.op("transpose", graph.input(x)), room)

    expect(ggml, to_halves, turned.astype(np.float16), dtype=np.float16, tolerance=0)


@pytest.mark.parametrize("dimension", range(4))
def test_concat(ggml, dimension):
    x, y = normal(2, 3, 20, 20), normal(2, 3, 20, 20)
    expect(
        ggml,
        lambda g: g.op("concat", g.input(x), g.op("transpose", g.input(y)), dimension),
        np.concatenate([x, y.swapaxes(2, 3)], 3 - dimension),
        tolerance=0,
    )


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_rows_of_a_cache_are_written_and_read(ggml, index_type):
    if index_type is np.int32 and ggml.release == "ggml-0.3.16":
        raise LackedError("writes by 32-bit indices")
    cache, x, places = normal(9, 130).astype(np.float16), normal(5, 130), [6, 7, 2, 0, 1]
    expected = cache.copy()
    expected[places] = x

    def write(graph):
        return graph.op("set_rows", *map(graph.input, (cache, x, index_type(places))))

    expect(ggml, write, expected, dtype=np.float16, tolerance=0)
    read = np.int32([3, 4, 4, 0])
    expect(ggml, lambda g: g.op("get_rows", g.input(cache), g.input(read)), cache[read])
