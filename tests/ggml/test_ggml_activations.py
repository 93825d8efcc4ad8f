"""Products that read the same activations quantize them once, and never read stale ones."""

import numpy as np
from ggml_graphs import Graph, Type, Weights, assert_close, check, normal


def normalised(x):
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True))


def norm_node(graph, x):
    """Two nodes that ggml fuses, and so computes without showing them to the plug-in."""
    ones = graph.input(np.ones(256, np.float32))
    return graph.op("mul", graph.op("rms_norm", x, 0.0), ones)


def three_weights(kinds=(Type.Q4_0,) * 3):
    return {name: Weights.random(kind, 64, 256) for name, kind in zip("qkv", kinds, strict=True)}


def test_q_k_and_v_quantize_once_in_every_run(ggml):
    weights = three_weights()
    with Graph(ggml) as graph:
        source = graph.input(normal(8, 256))
        x = norm_node(graph, source)
        products = [graph.op("mul_mat", graph.weight(w, name), x) for name, w in weights.items()]
        # Between the products come other nodes, as in a model.
        outputs = [graph.op("rms_norm", each, 0.0) for each in products]
        graph.build()
        for values in (normal(8, 256), normal(8, 256)):
            graph.write(source, values)
            for y, w in zip(graph.run(*outputs), weights.values(), strict=True):
                assert_close(y, normalised(values @ w.values.T))
            chunks = ggml.new_chunks()
            assert {chunk["name"] for chunk in chunks} == set("qkv")
            assert {chunk["name"] for chunk in chunks if chunk["cat"] == "pack_a"} == {"q"}


def test_formats_that_quantize_differently(ggml):
    weights, values = three_weights((Type.Q4_K, Type.Q8_0, Type.Q6_K)), normal(8, 256)

    def build(graph):
        x = norm_node(graph, graph.input(values))
        return [graph.op("mul_mat", graph.weight(w, name), x) for name, w in weights.items()]

    check(ggml, build, [normalised(values) @ w.values.T for w in weights.values()], "qkv")


def test_activations_changed_in_place_between_products(ggml):
    w, values = Weights.random(Type.Q4_0, 64, 256), normal(8, 256)
    with Graph(ggml) as graph:
        weight, x = graph.weight(w), norm_node(graph, graph.input(values))
        before, _, after = graph.run(
            graph.op("mul_mat", weight, x),
            graph.op("scale_inplace", x, -3.0),
            graph.op("mul_mat", weight, x),
        )
    assert_close(before, normalised(values) @ w.values.T)
    assert_close(after, -3 * normalised(values) @ w.values.T)


def test_graphs_planned_ahead_see_each_new_input(ggml):
    weights = list(three_weights().values())
    for node, function in ((lambda _, x: x, lambda x: x), (norm_node, normalised)):
        with Graph(ggml) as graph:
            source = graph.input(normal(8, 256))
            x = node(graph, source)
            outputs = [graph.op("mul_mat", graph.weight(w), x) for w in weights]
            plans = [ggml.backend_graph_plan_create(graph.backend, graph.build(y)) for y in outputs]
            for plan, y, w in zip(plans, outputs, weights, strict=True):
                values = normal(8, 256)
                graph.write(source, values)
                assert ggml.backend_graph_plan_compute(graph.backend, plan) == 0
                assert_close(graph.read(y), function(values) @ w.values.T)
                ggml.backend_graph_plan_free(graph.backend, plan)
