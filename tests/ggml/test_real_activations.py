"""A real model's activations have outliers, which cost 8-bit activations their precision."""

import subprocess
import sys

import numpy as np
from ggml_graphs import SCALES_AT, Graph, Weights
from ggml_paths import PEERS

# The input of each layer's last feed-forward product, which is 1536 wide.
RECORD = """
import sys, numpy, torch, transformers
name = "sentence-transformers/all-MiniLM-L6-v2"
model, rows = transformers.AutoModel.from_pretrained(name), []
for layer in model.encoder.layer:
    layer.output.dense.register_forward_pre_hook(lambda _, x: rows.append(x[0][0]))
text = "The ferry left at nine, and the gulls followed it past the harbour wall, out to sea."
with torch.no_grad():
    model(**transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt"))
numpy.save(sys.argv[1], torch.cat(rows).numpy())
"""


def recorded_activations():
    path = PEERS / "minilm_activations.npy"
    if not path.exists():
        subprocess.run([sys.executable, "-c", RECORD, path], check=True)
    return np.load(path)


def test_error_is_no_worse_than_ggmls(ggml):
    x = recorded_activations()
    assert np.abs(x).max() > 30 * x.std()
    for kind in SCALES_AT:
        w = Weights.random(kind, 256, x.shape[1])
        expected = x @ w.values.T
        errors = []
        for way in ("packed", "reference"):
            with Graph(ggml, way) as graph:
                (result,) = graph.run(graph.op("mul_mat", graph.weight(w), graph.input(x)))
            assert bool(ggml.new_chunks()) == (way == "packed")
            errors.append(np.mean(np.square(result.reshape(expected.shape) - expected)))
        # Both round to the same grid, but ties and the f16 scale move ggml's error a little.
        assert errors[0] <= 1.02 * errors[1], (kind.name, errors)
