"""Trains a LoRA on SmolLM2, on a plain base and on packed ones, with the same data and start."""

import argparse
import itertools
import time
from typing import Any

import decoder_suite
import harness
import peft
import torch
import turns
from transformers import AutoTokenizer

RANK = 8
LEARNING_RATE = 1e-3
# Each step takes the next of this many sequences, and the loss is judged on one more.
SEQUENCES = 4
TOKENS = 128
COLUMNS = ["weights", "steps", "first loss", "last loss", "unseen loss", "ms", "to eager"]


class Training:
    def __init__(self, base: Any, batches: list[torch.Tensor]) -> None:
        torch.manual_seed(0)
        config = peft.LoraConfig(r=RANK, target_modules="all-linear")
        self.model = peft.get_peft_model(base, config).train()
        adapters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(adapters, LEARNING_RATE)
        self.losses: list[float] = []
        self.batches = itertools.cycle(batches)

    def loss(self, ids: torch.Tensor) -> Any:
        return self.model(ids, labels=ids, use_cache=False).loss

    def step(self) -> float:
        """Trains on the next batch, and gives the seconds that it took."""
        start = time.perf_counter()
        self.optimizer.zero_grad()
        (loss := self.loss(next(self.batches))).backward()
        self.optimizer.step()
        seconds = time.perf_counter() - start
        self.losses.append(loss.item())
        return seconds


def run(name: str, options: argparse.Namespace) -> None:
    eager = decoder_suite.load("smollm2").to(options.dtype)
    bases = turns.optimized(eager, options.weights or ["None", "q8_0", "q4_k"])
    tokenizer = AutoTokenizer.from_pretrained(decoder_suite.SMOLLM2)
    *batches, unseen = turns.prose(tokenizer, SEQUENCES + 1, TOKENS)[:, None]
    trainings = {who: Training(base, batches) for who, base in bases.items()}
    seconds = harness.alternate({who: each.step for who, each in trainings.items()}, options.steps)
    table = turns.saved_table(f"P4: LoRA of rank {RANK} on SmolLM2", *COLUMNS)
    for who, training in trainings.items():
        with torch.no_grad():
            losses = training.losses[0], training.losses[-1], training.loss(unseen).item()
        table.add(
            who,
            str(options.steps),
            *(f"{loss:.3f}" for loss in losses),
            turns.milliseconds(seconds[who]),
            harness.times(harness.ratios(seconds[turns.EAGER], seconds[who])),
        )
