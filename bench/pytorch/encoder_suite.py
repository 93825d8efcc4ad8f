"""BERT-base and MiniLM. Every contender takes the same token ids, and gives the last states."""

import argparse
import functools

import contenders
import onnx_peer
import torch
import turns
from transformers import AutoModel, AutoTokenizer

MODELS = {
    "bert": "google-bert/bert-base-uncased",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
SHAPES = ["1x128", "32x48", "32x128"]


class Encoder(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(name, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        vectors: torch.Tensor = self.bert(input_ids=ids).last_hidden_state
        return vectors


def run(name: str, options: argparse.Namespace) -> None:
    eager = Encoder(MODELS[name]).eval().to(options.dtype)
    tokenizer = AutoTokenizer.from_pretrained(MODELS[name])
    models = contenders.models(eager, options, ["None", "bf16", "q8_0", "q4_0"])
    if options.peers:
        if not options.compile:
            models["torch.compile"] = torch.compile(eager, dynamic=False)
        for kind, path in onnx_peer.exported(eager, options.cache / name).items():
            models[f"ONNX Runtime {kind}"] = onnx_peer.load(path, options.threads)
    with torch.inference_mode():
        for shape in options.shapes or SHAPES:
            ids = turns.prose(tokenizer, *map(int, shape.split("x")))
            passes = {who: functools.partial(model, ids) for who, model in models.items()}
            contenders.compare(f"{name} {shape}", passes, options)
