"""Runs the first feed-forward block of BERT through `innertile matmul`, and checks it with NumPy.

    pip install huggingface_hub numpy safetensors tokenizers
    python examples/bert_feed_forward.py

The first run downloads google-bert/bert-base-uncased (440 MB). NumPy computes the embeddings and
the attention of the first layer, so the activations are the ones that the block really gets.
"""

import argparse
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Floats = NDArray[np.floating]
Weights = dict[str, Floats]

MODEL = "google-bert/bert-base-uncased"
LAYER = "bert.encoder.layer.0"
HEADS = 12
MAX_TOKENS = 512
BUILD = Path(__file__).resolve().parent.parent / "build"
# Of the largest result. Sums of a few thousand terms in f32 are ten times better than this.
TOLERANCE = 1e-5
TEXT = """
The harbour was quiet when the first boats came back. Their crews had been out since midnight, and
the catch was smaller than anyone had hoped, so the auction was over in a few minutes. An old woman
who had bought fish there for fifty years said that she remembered mornings when the boxes were
stacked higher than the roof of her van. The younger men blamed the warm water, the older ones
blamed the trawlers, and the harbour master, who had heard both opinions many times, went to make
coffee. By nine the quay had been washed down, and the gulls had followed the ferry out to sea.
"""


def layer_norm(weights: Weights, name: str, x: Floats) -> Floats:
    centred = x - x.mean(axis=-1, keepdims=True)
    unit = centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-12)
    return np.asarray(unit * weights[f"{name}.gamma"] + weights[f"{name}.beta"])


def dense(weights: Weights, name: str, x: Floats) -> Floats:
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def gelu(x: Floats) -> Floats:
    return np.asarray(x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)


def embed(weights: Weights, tokens: list[int]) -> Floats:
    words = weights["bert.embeddings.word_embeddings.weight"][tokens]
    positions = weights["bert.embeddings.position_embeddings.weight"][: len(tokens)]
    segment = weights["bert.embeddings.token_type_embeddings.weight"][0]
    return layer_norm(weights, "bert.embeddings.LayerNorm", words + positions + segment)


def attend(weights: Weights, x: Floats) -> Floats:
    query, key, value = (
        dense(weights, f"{LAYER}.attention.self.{part}", x)
        .reshape(len(x), HEADS, -1)
        .swapaxes(0, 1)
        for part in ("query", "key", "value")
    )
    scores = query @ key.swapaxes(1, 2) / math.sqrt(query.shape[-1])
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed = (shares / shares.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
    attended = dense(weights, f"{LAYER}.attention.output.dense", mixed)
    return layer_norm(weights, f"{LAYER}.attention.output.LayerNorm", attended + x)


def check_dense(weights: Weights, name: str, x: Path, program: Path, with_gelu: bool) -> Path:
    """Runs one dense layer on the file `x`, and returns the file of its result."""
    layer = f"{LAYER}.{name}.dense"
    weight, bias, result = (x.with_name(f"{name}_{part}.npy") for part in ("w", "b", "y"))
    np.save(weight, weights[f"{layer}.weight"])
    np.save(bias, weights[f"{layer}.bias"])
    arguments = ["matmul", x.name, weight.name, "--transpose-b", "--bias", bias.name]
    arguments += ["--activation", "gelu" if with_gelu else "none", "-o", result.name]
    print("$ innertile", shlex.join(arguments), flush=True)
    environment = os.environ | {"INNERTILE_VERBOSE": "1"}
    subprocess.run([program, *arguments], cwd=x.parent, env=environment, check=True)

    expected = dense(weights, layer, np.load(x).astype(np.float64))
    if with_gelu:
        expected = gelu(expected)
    error = np.abs(np.load(result) - expected).max() / np.abs(expected).max()
    print(f"Largest difference from NumPy in float64: {error:.1e} of the largest result\n")
    if not error < TOLERANCE:
        sys.exit(f"{result} disagrees with NumPy")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--text", default=TEXT, help="what the model reads")
    parser.add_argument("--folder", type=Path, default=BUILD / "bert", help="for the .npy files")
    parser.add_argument(
        "--innertile", type=Path, default=BUILD / "bin/innertile", help="the program"
    )
    options = parser.parse_args()
    program = options.innertile.resolve()
    if not program.is_file():
        sys.exit(f"{program} is missing; run make build")

    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # from version 1 on
        tokenizer = tokenizer.compile()
    tokens = tokenizer.encode(options.text).ids[:MAX_TOKENS]
    options.folder.mkdir(parents=True, exist_ok=True)
    activations = options.folder / "x.npy"
    np.save(activations, attend(weights, embed(weights, tokens)).astype(np.float32))

    hidden = check_dense(weights, "intermediate", activations, program, with_gelu=True)
    check_dense(weights, "output", hidden, program, with_gelu=False)
    print(f"Both products agree with NumPy. The files are in {options.folder}")


if __name__ == "__main__":
    main()
