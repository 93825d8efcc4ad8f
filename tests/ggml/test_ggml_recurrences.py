"""The delta rule, the scan and the convolution, one node at a time."""

import numpy as np
import pytest
from ggml_graphs import Graph, normal
from ggml_recurrent_layers import DEPTH, HEADS, Recurrence, convolved, counts_slots_in_a_parameter

WAYS = ["in place", "single nodes"]


def assert_node_holds(result, outputs, states, slots, *, is_newest_last=False):
    np.testing.assert_allclose(result[: outputs.size], outputs.ravel(), atol=1e-4)
    kept = result[outputs.size :].reshape(slots, *states.shape[1:])[:: -1 if is_newest_last else 1]
    written = min(slots, len(states))
    np.testing.assert_allclose(kept[:written], states[:written], atol=1e-4)
    assert np.isnan(kept[written:]).all()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["delta", "kda"])
@pytest.mark.parametrize(("tokens", "slots"), [(1, 1), (40, 1), (40, 3), (2, 4)])
def test_the_delta_rule(ggml, way, kind, tokens, slots):
    layer, state = Recurrence(kind, 3, tokens), normal(3, HEADS, DEPTH, DEPTH)
    is_older = not counts_slots_in_a_parameter(ggml)
    given = np.repeat(state.reshape(3, 1, -1), slots, 1) if is_older else state
    with Graph(ggml, way) as graph:
        (result,) = graph.run(layer.delta_rule(graph, graph.input(given), slots))
    assert {chunk["cat"] for chunk in ggml.new_chunks()} == {"linear_attention"}
    assert_node_holds(result, *layer.values(state), slots, is_newest_last=is_older)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("ids", [[1, 2, 3], [4, 0, 0]])
@pytest.mark.parametrize("tokens", [1, 2, 40])
def test_the_scan(ggml, way, ids, tokens):
    layer, states = Recurrence("scan", 3, tokens), normal(5, HEADS, DEPTH, DEPTH)
    with Graph(ggml, way) as graph:
        (result,) = graph.run(layer.scan(graph, graph.input(states), np.int32(ids), 3))
    assert {chunk["cat"] for chunk in ggml.new_chunks()} == {"linear_attention"}
    # An older release has one slot, whatever it is told.
    slots = (result.size - layer.v.size) // states[ids].size
    assert_node_holds(result, *layer.values(states[ids]), slots)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("tokens", "taps"), [(1, 4), (50, 4), (9, 1), (20, 16), (5, 17)])
def test_the_convolution(ggml, way, tokens, taps):
    past, x, w = normal(2, 600, taps - 1), normal(2, tokens, 600), normal(600, taps)
    with Graph(ggml, way) as graph:
        line = graph.input(np.concatenate([past, x.swapaxes(1, 2)], -1))
        (result,) = graph.run(graph.op("ssm_conv", line, graph.input(w)))
    assert bool(ggml.new_chunks()) == (taps <= 16)
    np.testing.assert_allclose(result, convolved(past, x, w)[0].ravel(), atol=1e-4)
