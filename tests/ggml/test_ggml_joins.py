"""Joined nodes give the bits of the same graph unjoined, whoever else reads what lies between."""

import numpy as np
import pytest
from ggml_api import LackedError
from ggml_graphs import ModelGraph, normal
from ggml_recurrent_layers import DEPTH, HEADS, Recurrence, convolved, counts_slots_in_a_parameter


def reuse_memory(graph, x):
    """Gives nodes that take over all the memory that the earlier ones have left."""
    sizes = [1 << power for power in range(14, 3, -1) for _ in range(2)]
    return [x, *(graph.op("sin", graph.input(np.zeros(size, np.float32))) for size in sizes)]


def outcomes(ggml, build, cuts_of):
    """`build` gives the nodes in order, the inputs that they change, and the outputs."""
    with ModelGraph(ggml) as graph:
        effects, read, kept = build(graph)
        for tensor in kept:
            ggml.set_output(tensor)
        nodes = graph.build(effects=effects)
        calls = graph.compute(nodes, cuts_of(ggml.graph_n_nodes(nodes)))
        return calls, [graph.read(tensor) for tensor in (*kept, *read)]


def assert_joins(ggml, build, saved_calls):
    """Gives the results. A graph that is cut after every node has nothing to join."""
    calls, expected = outcomes(ggml, build, lambda count: range(1, count))
    cuts = [lambda _: (), *(lambda _, at=at: (at,) for at in range(1, 14))]
    for index, cuts_of in enumerate(cuts):
        joined_calls, found = outcomes(ggml, build, cuts_of)
        if index == 0:
            assert calls - joined_calls >= saved_calls
        for one, other in zip(found, expected, strict=True):
            assert one.tobytes() == other.tobytes()
    return expected


@pytest.mark.parametrize("seen", [None, "output", "second reader"])
@pytest.mark.parametrize("which", range(3))
def test_a_chain(ggml, seen, which):
    x, w, residual = normal(40, 300), normal(300), normal(40, 300)

    def build(graph):
        normed = graph.op("rms_norm", graph.input(x), 1e-6)
        weighted = graph.op("mul", normed, graph.input(w))
        added = graph.op("add", graph.input(residual), weighted)
        y = graph.op("silu", added)
        between = (normed, weighted, added)[which]
        kept = {None: [], "output": [between], "second reader": [graph.op("sub", between, y)]}
        return [y, *kept[seen], *reuse_memory(graph, y)], [], [y, *kept[seen]]

    y, *_ = assert_joins(ggml, build, 2 if seen else 3)
    z = x / np.sqrt(np.square(x).mean(-1, keepdims=True)) * w + residual
    np.testing.assert_allclose(y, (z / (1 + np.exp(-z))).ravel(), atol=1e-4)


def test_a_node_that_is_both_operands(ggml):
    x = normal(7, 33)

    def build(graph):
        halved = graph.op("scale", graph.input(x), 0.5)
        y = graph.op("mul", halved, halved)
        return reuse_memory(graph, y), [], [y]

    np.testing.assert_array_equal(assert_joins(ggml, build, 0)[0], np.square(x / 2).ravel())


@pytest.mark.parametrize("tokens", [1, 9])
@pytest.mark.parametrize("is_seen", [False, True])
def test_the_experts_are_chosen_weighted_and_added(ggml, tokens, is_seen):
    scores, rows = normal(tokens, 60), normal(tokens, 4, 200)

    def build(graph):
        order = graph.op("argsort", graph.input(scores), 1)
        chosen = graph.view(order, scores, scores[:, :4])
        weights = graph.op("get_rows", graph.input(scores[..., None]), chosen)
        weighted = graph.op("mul", graph.op("sin", graph.input(rows)), weights)
        total, *others = (graph.view(weighted, rows, rows[:, slot]) for slot in range(4))
        for other in others:
            total = graph.op("add", total, other)
        return reuse_memory(graph, total), [], [total, *([order, weighted] if is_seen else [])]

    total, *seen = assert_joins(ggml, build, 2)
    best = np.sort(scores)[:, :-5:-1, None]
    np.testing.assert_allclose(total, (np.sin(rows) * best).sum(1).ravel(), atol=1e-5)
    if is_seen:
        np.testing.assert_array_equal(seen[0].view(np.int32), np.argsort(-scores).ravel())


@pytest.mark.parametrize("tokens", [1, 30])
@pytest.mark.parametrize("is_seen", [False, True])
def test_a_convolution_keeps_its_past(ggml, tokens, is_seen):
    past, x, w = normal(2, 90, 3), normal(2, tokens, 90), normal(90, 4)

    def build(graph):
        cache, shape = graph.input(past), np.empty((2, 90, 3 + tokens), np.float32)
        tokens_last = graph.op("transpose", graph.op("sin", graph.input(x)))
        line = graph.op("concat", cache, tokens_last, 0)
        stored = graph.op("cpy", graph.view(line, shape, shape[..., tokens:]), cache)
        y = graph.op("relu", graph.op("ssm_conv", line, graph.input(w)))
        return [stored, *reuse_memory(graph, y)], [cache], [y, *([line] if is_seen else [])]

    y, *_, cache = assert_joins(ggml, build, 0 if is_seen else 2)
    sums, new_past = convolved(past, np.sin(x), w)
    np.testing.assert_allclose(y, np.maximum(sums, 0).ravel(), atol=1e-5)
    np.testing.assert_allclose(cache, new_past.ravel(), atol=1e-6)


# The two sequences' states go to rows 1 and 2 of the cache.
@pytest.mark.parametrize("ids", [[1, 2], [2, 1], [1, 1], [0, 3], [5, 2]])
@pytest.mark.parametrize("kind", ["delta", "scan"])
@pytest.mark.parametrize("slots", [1, 2])
def test_a_state_is_read_from_the_cache_and_written_back(ggml, ids, kind, slots):
    has_parameter = counts_slots_in_a_parameter(ggml)
    slots = slots if has_parameter else 1
    layer, states = Recurrence(kind, 2, 5), normal(2, 4, HEADS * DEPTH * DEPTH)

    def build(graph):
        cache = graph.input(states.reshape(8, -1))
        if kind == "scan":
            by_heads = graph.op("reshape_4d", cache, DEPTH, DEPTH, HEADS, 8)
            node = layer.scan(graph, by_heads, np.int32(ids), slots)
        else:
            rows = graph.op("get_rows", cache, graph.input(np.int32(ids)))
            shape = (DEPTH, DEPTH, HEADS, 2) if has_parameter else (states.shape[-1], 1, 2, 1)
            node = layer.delta_rule(graph, graph.op("reshape_4d", rows, *shape), slots)
        whole = np.empty(layer.v.size + slots * 2 * states.shape[-1], np.float32)
        if ggml.nelements(node) < whole.size:
            raise LackedError("snapshots of a scan")
        kept = graph.view(node, whole, whole[layer.v.size :].reshape(slots, 2, -1))
        stored = graph.op("cpy", kept, graph.view(cache, states, states[:slots, 1:3]))
        y = graph.op("sin", graph.view(node, whole, whole[: layer.v.size].reshape(1, -1)))
        return [stored, *reuse_memory(graph, y)], [cache], [y]

    y, cache = assert_joins(ggml, build, 1 if ids in ([1, 2], [0, 3]) else 0)
    outputs, new_states = layer.values(states.reshape(8, HEADS, DEPTH, DEPTH)[ids])
    expected = states.copy()
    expected[:slots, 1:3] = new_states[:slots].reshape(slots, 2, -1)
    np.testing.assert_allclose(y, np.sin(outputs).ravel(), atol=1e-4)
    np.testing.assert_allclose(cache, expected.ravel(), atol=1e-4)
