"""Recurrent layers as llama.cpp builds them, and their values from NumPy."""

from dataclasses import dataclass

import numpy as np
from ggml_api import LackedError
from ggml_graphs import Graph, normal

DEPTH, HEADS, KEY_HEADS = 16, 4, 2


def counts_slots_in_a_parameter(ggml):
    """Older releases count them in the states' shape."""
    with Graph(ggml, "in place") as graph:
        one = graph.input(normal(1))
        return ggml.nelements(graph.op("gated_delta_net", *[one] * 6, 2)) == 3


@dataclass
class Recurrence:
    """Arrays are [sequence, token, head, depth]."""

    kind: str
    sequences: int
    tokens: int

    def __post_init__(self):
        rows = self.sequences, self.tokens
        self.q, self.k = (normal(*rows, KEY_HEADS, DEPTH) / 4 for _ in range(2))
        self.v = normal(*rows, HEADS, DEPTH)
        self.gate = -np.abs(normal(*rows, HEADS, DEPTH if self.kind == "kda" else 1))
        self.beta = np.abs(normal(*rows, HEADS, 1)) / 2
        self.a = -np.abs(normal(HEADS, 1))

    def values(self, state):
        """Gives the outputs, and the states after each token, the newest first."""
        outputs, states = [], []
        heads = np.arange(HEADS)
        key_heads = heads // (HEADS // KEY_HEADS) if self.kind == "scan" else heads % KEY_HEADS
        for t in range(self.tokens):
            q, k = self.q[:, t, key_heads], self.k[:, t, key_heads]
            if self.kind == "scan":
                step = np.logaddexp(self.gate[:, t].astype(np.float64), 0)
                state, update = state * np.exp(step * self.a)[..., None], step * self.v[:, t]
            else:
                state = state * np.exp(self.gate[:, t, :, None].astype(np.float64))
                update = self.beta[:, t] * (self.v[:, t] - np.einsum("bhvd,bhd->bhv", state, k))
                q = q / np.sqrt(DEPTH)
            state = state + update[..., None] * k[:, :, None]
            outputs.append(np.einsum("bhvd,bhd->bhv", state, q))
            states.insert(0, state)
        return np.stack(outputs, 1), np.stack(states)

    def delta_rule(self, graph, states, slots):
        if slots > 1 and graph.ggml.release == "ggml-0.3.19":
            raise LackedError("snapshots of a state")
        inputs = map(graph.input, (self.q, self.k, self.v, self.gate, self.beta))
        return graph.op("gated_delta_net", *inputs, states, slots)

    def scan(self, graph, states, ids, slots):
        if graph.ggml.release in ("ggml-0.3.9", "ggml-0.3.16"):
            raise LackedError("scan with today's meaning")
        inputs = map(graph.input, (self.v, self.gate[..., 0], self.a, self.k, self.q, ids))
        return graph.op("ssm_scan", states, *inputs, slots)


def convolved(past, x, w):
    """`past` is [sequence, channel, tap], and `x` is [sequence, token, channel]."""
    line = np.concatenate([past, x.swapaxes(1, 2)], -1).astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(line, w.shape[1], -1)
    return np.einsum("bcti,ci->btc", windows, w), line[..., x.shape[1] :]
