"""MUL_MAT and MUL_MAT_ID through ggml's public interface, on each tested ggml."""

import functools
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ggml_api import run_script
from ggml_graphs import FORMATS, Graph, Type, Weights, assert_close, check, normal, rng

each_format = pytest.mark.parametrize("kind", FORMATS, ids=lambda kind: kind.name)
two_formats = pytest.mark.parametrize("kind", [Type.Q4_K, Type.F16], ids=lambda kind: kind.name)


def product(x, w):
    """ggml repeats each plane of W over a run of X's planes."""
    w = w.reshape((1,) * (x.ndim - w.ndim) + w.shape)
    for axis in range(x.ndim - 2):
        w = np.repeat(w, x.shape[axis] // w.shape[axis], axis)
    return x @ w.swapaxes(-1, -2)


def routed(x, w, ids):
    rows = x[:, np.arange(ids.shape[1]) % x.shape[1]]
    return np.einsum("tunk,tuk->tun", w[ids], rows) * (ids >= 0)[..., np.newaxis]


def check_product(ggml, w, x, **options):
    def build(graph):
        return [graph.op("mul_mat", graph.weight(w), graph.input(x))]

    return check(ggml, build, [product(x, w.values)], **options)[0]


@each_format
def test_every_format_at_several_batch_sizes(ggml, kind):
    w = Weights.random(kind, 75, 512)
    inputs = [normal(m, 512) for m in (1, 3, 37)]

    def build(graph):
        weight = graph.weight(w)
        return [graph.op("mul_mat", weight, graph.input(x)) for x in inputs]

    check(ggml, build, [x @ w.values.T for x in inputs])


@two_formats
@pytest.mark.parametrize(
    ("w_planes", "x_planes"),
    [((), (2, 5)), ((3,), (3,)), ((2,), (6,)), ((2, 1), (4, 3)), ((2, 3), (4, 6))],
)
@pytest.mark.parametrize("m", [1, 5])
def test_planes_broadcast(ggml, kind, w_planes, x_planes, m):
    check_product(ggml, Weights.random(kind, *w_planes, 40, 256), normal(*x_planes, m, 256))


def test_f16_activations(ggml):
    check_product(ggml, Weights.random(Type.F16, 40, 100), normal(7, 100).astype(np.float16))


@two_formats
def test_activations_that_are_a_strided_and_permuted_view(ggml, kind):
    w = Weights.random(kind, 2, 40, 256)
    base = normal(3, 4, 10, 300)
    part = base[1:, :, 1::2, 7:263]

    def build(graph):
        x = graph.op("permute", graph.view(graph.input(base), base, part), 0, 2, 1, 3)
        return [graph.op("mul_mat", graph.weight(w), x)]

    w.bytes = w.bytes[:, np.newaxis]
    check(ggml, build, [product(part.swapaxes(1, 2), w.values)])


VIEWS = {
    "one plane": lambda w: w[2],
    "some rows": lambda w: w[1, 5:38],
    "every other row": lambda w: w[:, ::2],
    "half of K": lambda w: w[:, :, w.shape[2] // 2 :],
    "planes joined": lambda w: w.reshape(-1, w.shape[2]),
    "rows split": lambda w: w.reshape(4, 96, -1),
    "planes split": lambda w: w.reshape(2, 2, 48, -1),
    "planes permuted": lambda w: w.reshape(2, 2, 48, -1).swapaxes(0, 1),
}


@two_formats
@pytest.mark.parametrize("view", VIEWS)
def test_views_of_a_weight(ggml, kind, view):
    w = Weights.random(kind, 4, 48, 512)
    part = Weights(kind, VIEWS[view](w.bytes))
    x = normal(*part.values.shape[:-2], 3, part.values.shape[-1])

    def build(graph):
        weight = graph.view(graph.weight(w), w.bytes, part.bytes, kind)
        return [graph.op("mul_mat", weight, graph.input(x))]

    check(ggml, build, [product(x, part.values)])


def test_many_views_of_one_weight(ggml):
    w, x = Weights.random(Type.Q8_0, 20, 32, 64), normal(2, 64)

    def build(graph):
        weight, rows = graph.weight(w), graph.input(x)
        views = [graph.view(weight, w.bytes, plane, w.type) for plane in w.bytes]
        return [graph.op("mul_mat", view, rows) for view in views]

    check(ggml, build, [x @ plane.T for plane in w.values])


@pytest.mark.parametrize("kind", [Type.F16, Type.Q8_0], ids=lambda kind: kind.name)
@pytest.mark.parametrize("tokens", [1, 5])
def test_the_scores_of_attention_without_flash(ggml, kind, tokens):
    """Two streams of a cache whose cells hold all the heads, and of which 40 are in use."""
    cache, q = Weights.random(kind, 2, 64, 2, 64), normal(2, tokens, 6, 64)
    used = Weights(kind, cache.bytes[:, :40])

    def build(graph):
        k = graph.op(
            "permute", graph.view(graph.weight(cache), cache.bytes, used.bytes, kind), 0, 2, 1, 3
        )
        return [graph.op("mul_mat", k, graph.op("permute", graph.input(q), 0, 2, 1, 3))]

    check(ggml, build, [product(q.swapaxes(1, 2), used.values.swapaxes(1, 2))])


def test_a_weight_in_place_is_read_anew_by_each_graph(ggml):
    first, second = (Weights.random(Type.Q4_0, 40, 64) for _ in range(2))
    x = normal(3, 64)
    with Graph(ggml, "in place") as graph:
        weight = graph.weight(first)
        y = graph.op("mul_mat", weight, graph.input(x))
        assert_close(graph.run(y)[0], x @ first.values.T)
        graph.write(weight, second.bytes)
        assert_close(graph.run(y)[0], x @ second.values.T)
    assert ggml.new_chunks()


F32_PRECISION, Q8_PRECISION = 10, 30


@pytest.mark.parametrize(
    ("kind", "precision", "served"),
    [
        (Type.Q4_0, Q8_PRECISION, "w"),
        (Type.Q4_0, F32_PRECISION, ""),
        (Type.F16, F32_PRECISION, "w"),
    ],
)
def test_activations_are_rounded_only_as_a_node_allows(ggml, kind, precision, served):
    w, x = Weights.random(kind, 40, 64), normal(3, 64)

    def build(graph):
        y = graph.op("mul_mat", graph.weight(w), graph.input(x))
        assert ggml.prec_set_acc(y, F32_PRECISION)
        assert ggml.prec_set_src(y, precision, 1)
        return [y]

    check(ggml, build, [x @ w.values.T], served)


def test_a_hadamard_product_is_left_to_ggml(ggml):
    matrix = functools.reduce(np.kron, [np.float32([[1, 1], [1, -1]])] * 6) / 8
    w, x = Weights(Type.F32, matrix.view(np.uint8)), normal(3, 64)

    def build(graph):
        y = graph.op("mul_mat", graph.weight(w), graph.input(x))
        ggml.mul_mat_set_hint(y, 1)
        return [y]

    check(ggml, build, [x @ matrix.T], served=())


@each_format
def test_experts_in_every_format(ggml, kind):
    w, x = Weights.random(kind, 5, 40, 256), normal(9, 1, 256)
    ids = np.argsort(rng.random((9, 5)))[:, :2].astype(np.int32)

    def build(graph):
        return [graph.op("mul_mat_id", graph.weight(w), graph.input(x), graph.input(ids))]

    check(ggml, build, [routed(x, w.values, ids)])


@pytest.mark.parametrize("tokens", [1, 50])
@pytest.mark.parametrize("rows", [1, 2, 4])
def test_experts_with_strided_and_repeated_ids(ggml, tokens, rows):
    w, x = Weights.random(Type.MXFP4, 6, 130, 96), normal(tokens, rows, 96)
    ranking = rng.integers(0, 6, (tokens, 7), np.int32)
    ids = ranking[:, 1:5]
    ids[0] = 3

    def build(graph):
        chosen = graph.view(graph.input(ranking), ranking, ids)
        return [graph.op("mul_mat_id", graph.weight(w), graph.input(x), chosen)]

    check(ggml, build, [routed(x, w.values, ids)])


@pytest.mark.parametrize("lowest_live", [0, 2, 4])
def test_an_id_of_minus_one_gives_zeros(ggml, lowest_live):
    w, x = Weights.random(Type.Q4_0, 4, 300, 256), normal(20, 2, 256)
    ids = np.argsort(rng.random((20, 4))).astype(np.int32)
    ids[ids < lowest_live] = ids[0, 0] = -1
    with Graph(ggml) as graph:
        (y,) = graph.run(graph.op("mul_mat_id", graph.weight(w), graph.input(x), graph.input(ids)))
    assert_close(y, routed(x, w.values, ids))
    assert not y.reshape(20, 4, -1)[ids < 0].any()


def test_an_expert_that_does_not_exist_is_named(ggml_folder):
    script = """
assert ggml.load_plugin()
graph = Graph(ggml)
w = graph.weight(Weights.random(Type.Q4_0, 4, 16, 32), "experts")
x, ids = graph.input(normal(2, 1, 32)), graph.input(np.int32([[0], [4]]))
graph.run(graph.op("mul_mat_id", w, x, ids))
"""
    done = run_script(ggml_folder, script)
    assert done.returncode == -signal.SIGABRT
    assert "cannot multiply by experts: routing.ids names expert 4 for token 1" in done.stderr


def test_thread_counts_give_the_same_bits(ggml):
    w, x = Weights.random(Type.Q4_0, 1000, 512), normal(64, 512)
    alone = check_product(ggml, w, x, threads=1)
    for threads in (2, 3, 7):
        np.testing.assert_array_equal(check_product(ggml, w, x, threads=threads), alone)


def test_ggml_s_threads_share_the_work(ggml):
    # A thread that comes late finds no chunk left, but not in all of this many products.
    w, x = Weights.random(Type.Q4_0, 4096, 2048), normal(256, 2048)
    with Graph(ggml) as graph:
        weight, rows = graph.weight(w), graph.input(x)
        graph.run(*(graph.op("mul_mat", weight, rows) for _ in range(12)))
    assert len({chunk["tid"] for chunk in ggml.new_chunks()}) == 2


def test_contexts_on_several_threads_share_a_weight(ggml):
    w = Weights.random(Type.Q5_K, 600, 512)
    inputs = [normal(m, 512) for m in (1, 2, 9, 30)]
    with Graph(ggml) as model:
        weight = model.weight(w)
        model.build()

        def run(x):
            with Graph(ggml) as context:
                y = context.op("mul_mat", weight, context.input(x))
                return [context.run(y)[0] for _ in range(10)]

        with ThreadPoolExecutor(len(inputs)) as pool:
            for x, results in zip(inputs, pool.map(run, inputs), strict=True):
                assert_close(np.stack(results), np.stack([x @ w.values.T] * 10))
    assert len({chunk["args"]["call"] for chunk in ggml.new_chunks()}) == 40
