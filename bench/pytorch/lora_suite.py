"""Trains a LoRA on SmolLM2, on a plain base and on packed ones, with the same data and start."""

import argparse
import statistics
import time
from typing import Any

import decoder_suite
import peft
import torch
import turns
from transformers import AutoTokenizer

RANK = 8
LEARNING_RATE = 1e-3
# Each step takes the next of this many sequences, and the loss is judged on one more.
SEQUENCES = 4
TOKENS = 128


class Training:
    def __init__(self, base: Any) -> None:
        torch.manual_seed(0)
        config = peft.LoraConfig(r=RANK, target_modules="all-linear")
        self.model = peft.get_peft_model(base, config).train()
        adapters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(adapters, LEARNING_RATE)
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def loss(self, ids: torch.Tensor) -> Any:
        return self.model(ids, labels=ids, use_cache=False).loss

    def step(self, ids: torch.Tensor) -> None:
        start = time.perf_counter()
        self.optimizer.zero_grad()
        (loss := self.loss(ids)).backward()
        self.optimizer.step()
        self.seconds.append(time.perf_counter() - start)
        self.losses.append(loss.item())


def run(name: str, options: argparse.Namespace) -> None:
    eager = decoder_suite.load("smollm2").to(options.dtype)
    bases = turns.optimized(eager, options.weights or ["None", "q8_0", "q4_k"])
    trainings = {who: Training(base) for who, base in bases.items()}
    tokenizer = AutoTokenizer.from_pretrained(decoder_suite.SMOLLM2)
    *batches, unseen = turns.prose(tokenizer, SEQUENCES + 1, TOKENS)[:, None]
    for step in range(options.steps):
        for training in trainings.values():
            training.step(batches[step % SEQUENCES])
    for who, training in trainings.items():
        pairs = zip(trainings[turns.EAGER].seconds, training.seconds, strict=True)
        ratio = statistics.median(theirs / own for theirs, own in pairs)
        with torch.no_grad():
            unseen_loss = training.loss(unseen).item()
        print(
            f"{name} {who:6}{statistics.median(training.seconds):7.2f} s a step{ratio:7.2f}×  loss "
            f"{training.losses[0]:.3f} to {training.losses[-1]:.3f}, unseen {unseen_loss:.3f}",
            flush=True,
        )
