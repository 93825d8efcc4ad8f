"""What each value of `weights` costs in accuracy and in memory. Nothing here is timed."""

import argparse
from typing import Any

import contenders
import decoder_suite
import encoder_suite
import torch
import turns
from transformers import AutoTokenizer


def megabytes(model: torch.nn.Module) -> float:
    total = 0
    for parameter in model.parameters():
        store: Any = getattr(parameter, "store", None)
        if store is None or store.values is not None:
            total += parameter.nbytes
        if store is not None:
            total += store.matrix.weights.nbytes
    return total / 1e6


def run(name: str, options: argparse.Namespace) -> None:
    columns = "model", "weights", "MB", "error", "top tokens changed"
    table = turns.saved_table("P6: accuracy and memory", *columns)
    for model_name, source in (encoder_suite.MODELS | {"smollm2": decoder_suite.SMOLLM2}).items():
        is_decoder = model_name == "smollm2"
        eager = decoder_suite.load(model_name) if is_decoder else encoder_suite.Encoder(source)
        ids = turns.prose(AutoTokenizer.from_pretrained(source), 8, 128)
        with torch.no_grad():
            expected = eager.eval()(ids)
            for option in [turns.EAGER, *(options.weights or contenders.WEIGHTS)]:
                model = eager if option == turns.EAGER else turns.optimized(eager, [option])[option]
                actual = model(ids)
                if is_decoder:
                    is_changed = actual.logits.argmax(-1) != expected.logits.argmax(-1)
                    cells = "", f"{is_changed.float().mean():.1%}"
                else:
                    cells = f"{100 * turns.error(actual, expected):.2g}%", ""
                table.add(model_name, option, f"{megabytes(model):.0f}", *cells)
