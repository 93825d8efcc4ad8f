"""Other kinds of model, and small calls. None of them should be slower than eager."""

import argparse
import functools
from collections.abc import Iterator
from typing import Any

import contenders
import torch
from torch import nn
from transformers import AutoConfig, AutoModel

Case = tuple[str, nn.Module, tuple[Any, ...], dict[str, Any]]


def layers() -> Iterator[Case]:
    yield "Linear(64, 64), 1 row", nn.Linear(64, 64), (torch.randn(1, 1, 64),), {}
    for width in (256, 1024):
        linear, row = nn.Linear(width, width), torch.randn(1, 1, width)
        yield f"Linear({width}, {width}), 1 row", linear, (row,), {}
    layer = nn.TransformerEncoderLayer(512, 8, batch_first=True)
    for batch, tokens in ((1, 1), (8, 64)):
        yield (
            f"nn.TransformerEncoderLayer {batch}x{tokens}",
            layer,
            (torch.randn(batch, tokens, 512),),
            {},
        )
    padding = {"src_key_padding_mask": torch.arange(64) >= torch.arange(8, 72, 8)[:, None]}
    stack = nn.TransformerEncoder(layer, 2)
    yield "nn.TransformerEncoder, padded", stack, (torch.randn(8, 64, 512),), padding
    x, attention = torch.randn(8, 64, 512), nn.MultiheadAttention(512, 8, batch_first=True)
    yield "nn.MultiheadAttention 8x64", attention, (x, x, x), {}
    yield "nn.MultiheadAttention, 1 on 64", attention, (x[:1, :1], x[:1], x[:1]), {}


def whole_models() -> Iterator[Case]:
    mamba = AutoModel.from_config(AutoConfig.for_model("mamba", num_hidden_layers=4))
    yield "Mamba, 4 layers, 1 token", mamba, (torch.ones(1, 1, dtype=torch.int64),), {}
    ids = torch.arange(128)[None]
    yield "GPT-2 1x128", AutoModel.from_pretrained("openai-community/gpt2"), (ids,), {}
    image = torch.randn(1, 3, 224, 224)
    yield "ViT-base", AutoModel.from_pretrained("google/vit-base-patch16-224"), (image,), {}
    yield "ResNet-50", AutoModel.from_pretrained("microsoft/resnet-50"), (image,), {}
    whisper, sound = AutoModel.from_pretrained("openai/whisper-tiny"), torch.randn(1, 80, 3000)
    yield "whisper-tiny", whisper, (sound,), {"decoder_input_ids": ids[:, :16]}


def first_output(model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = model(*args, **kwargs)
    return result if isinstance(result, torch.Tensor) else result[0]


def run(name: str, options: argparse.Namespace) -> None:
    for case, eager, args, kwargs in layers() if name == "layers" else whole_models():
        models = contenders.models(eager.eval(), options, ["None", "q8_0"])
        passes = {
            who: functools.partial(first_output, m, args, kwargs) for who, m in models.items()
        }
        with torch.inference_mode():
            contenders.compare(case, passes, options)
