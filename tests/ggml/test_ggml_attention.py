"""FLASH_ATTN_EXT in each of its forms. Shapes are in NumPy's order, the reverse of ggml's."""

from dataclasses import dataclass

import gguf
import numpy as np
import pytest
from ggml_api import LackedError
from ggml_graphs import Graph, Type, Weights, check, normal, rng

# Older releases want a mask's rows padded to a multiple of this.
MASK_ROWS = 64


def cache(kind, *shape):
    return Weights(kind, gguf.quantize(normal(*shape), kind).view(np.uint8))


def random_mask(queries, keys, *planes):
    """Hides a third of the keys."""
    mask = normal(*planes, -(-queries // MASK_ROWS) * MASK_ROWS, keys)
    mask[rng.random(mask.shape) < 1 / 3] = -np.inf
    mask[..., 0] = 0
    return mask.astype(np.float16)


def slopes(heads, max_bias):
    whole = 2 ** int(np.log2(heads))
    h = np.arange(heads)
    return 2.0 ** -(max_bias / whole * np.where(h < whole, h + 1, h - whole + 0.5))


@dataclass
class Case:
    q: np.ndarray  # [B, N, H, DK], as a model has it
    k: Weights  # [B, Hkv, KV, DK]
    v: Weights
    mask: np.ndarray | None = None
    sinks: np.ndarray | None = None
    rows: np.ndarray | None = None
    scale: float = 0.2
    max_bias: float = 0
    softcap: float = 0

    def expected(self):
        slices, queries, heads, _ = self.q.shape
        k, v = (np.repeat(x.values, heads // x.values.shape[1], 1) for x in (self.k, self.v))
        if self.rows is not None:
            k, v = (x[0][:, self.rows].swapaxes(0, 1) for x in (k, v))
        scores = self.scale * self.q.swapaxes(1, 2) @ k.swapaxes(2, 3)
        if self.softcap:
            scores = self.softcap * np.tanh(scores / self.softcap)
        if self.mask is not None:
            mask = self.mask.reshape((1,) * (4 - self.mask.ndim) + self.mask.shape)[:, :, :queries]
            mask = np.tile(mask, (slices // len(mask), heads // mask.shape[1], 1, 1))
            scores += slopes(heads, self.max_bias)[:, None, None] * mask
        if self.rows is not None:
            scores = np.where(self.rows[:, None, None] < 0, -np.inf, scores)
        weights = np.exp(scores)
        total = weights.sum(-1, keepdims=True)
        if self.sinks is not None:
            total += np.exp(self.sinks)[:, None, None]
        return (weights @ v / np.maximum(total, 1e-300)).swapaxes(1, 2)

    def build(self, graph):
        q = graph.op("permute", graph.input(self.q), 0, 2, 1, 3)
        sources = [q, graph.weight(self.k, "k"), graph.weight(self.v, "v")]
        sources.append(None if self.mask is None else graph.input(self.mask))
        numbers = (self.scale, self.max_bias, self.softcap)
        if self.rows is None:
            node = graph.op("flash_attn_ext", *sources, *numbers)
        else:
            node = graph.op("flash_attn_ext_rows", *sources, graph.input(self.rows), *numbers)
        if self.sinks is not None:
            graph.ggml.flash_attn_ext_add_sinks(node, graph.input(self.sinks))
        return [node]

    def check(self, ggml, **options):
        return check(ggml, self.build, [self.expected()], "k", ways=["in place"], **options)[0]


def case(queries=5, keys=70, slices=1, kinds=(Type.F16,) * 2, depths=(64, 64), **more):
    k, v = (cache(kind, slices, 2, keys, depth) for kind, depth in zip(kinds, depths, strict=True))
    more.setdefault("mask", random_mask(queries, keys))
    return Case(normal(slices, queries, 6, depths[0]), k, v, **more)


@pytest.mark.parametrize("queries", [1, 5, 70])
@pytest.mark.parametrize(
    "kind", [Type.F16, Type.BF16, Type.Q8_0, Type.Q4_0, Type.Q5_1], ids=lambda kind: kind.name
)
def test_each_type_of_cache(ggml, kind, queries):
    case(queries, 300, kinds=(kind, kind)).check(ggml)


def test_k_and_v_that_differ_in_type_and_depth(ggml):
    case(kinds=(Type.Q8_0, Type.F16), depths=(96, 40)).check(ggml)


def test_no_mask(ggml):
    case(slices=2, mask=None).check(ggml)


def test_alibi_and_a_soft_cap(ggml):
    case(max_bias=8, softcap=2).check(ggml)


def test_sinks(ggml):
    case(sinks=2 + normal(6)).check(ggml)


def test_a_mask_for_some_heads_and_slices_repeats(ggml):
    if ggml.set_use_ref is None:
        raise LackedError("masks of several planes, if it is among the oldest")
    case(slices=4, mask=random_mask(5, 70, 2, 3)).check(ggml)


def test_a_query_that_sees_no_key_gives_zeros(ggml):
    blind = case()
    blind.mask[1] = -np.inf
    with Graph(ggml, "in place") as graph:
        (result,) = graph.run(*blind.build(graph))
    assert ggml.new_chunks()
    assert not result.reshape(5, -1)[1].any()


def test_slices_that_pick_their_rows_of_one_cache(ggml):
    picking = case(keys=100, mask=random_mask(5, 40, 3, 1))
    picking.q = normal(3, 5, 6, 64)
    picking.rows = np.argsort(rng.random((3, 100)))[:, :40].astype(np.int32)
    picking.rows[1, 30:] = -1
    picking.check(ggml)


def test_v_that_is_a_view_of_k(ggml):
    latent = case(depths=(96, 64))
    latent.v = Weights(Type.F16, latent.k.bytes[..., :128])

    def build(graph):
        q, k = graph.op("permute", graph.input(latent.q), 0, 2, 1, 3), graph.weight(latent.k, "k")
        v = graph.view(k, latent.k.bytes, latent.v.bytes, Type.F16)
        node = graph.op("flash_attn_ext", q, k, v, graph.input(latent.mask), latent.scale, 0, 0)
        return [node]

    check(ggml, build, [latent.expected()], "k", ways=["in place"])


def test_a_precision_and_a_bound_on_the_keys_are_understood(ggml):
    plain = case()

    def build(graph):
        (node,) = plain.build(graph)
        ggml.prec_set_acc(node, 10)
        ggml.flash_attn_ext_set_n_kv_max(node, 70)
        return [node]

    check(ggml, build, [plain.expected()], "k", ways=["in place"])


def test_thread_counts_give_the_same_bits(ggml):
    long = case(1, 3000)
    alone = long.check(ggml, threads=1)
    for threads in (2, 5):
        np.testing.assert_array_equal(long.check(ggml, threads=threads), alone)
