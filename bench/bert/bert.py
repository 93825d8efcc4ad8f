"""BERT-base with innertile.torch.optimize, against eager PyTorch and ONNX Runtime's int8.

The contenders take turns in short rounds. A figure is the median of the rounds' speed ratios to
eager PyTorch, with their range, and the error is relative to eager PyTorch's output.
"""

import argparse
import copy
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import innertile
import onnx_peer
import torch
from transformers import AutoModel

Contender = Callable[[torch.Tensor], torch.Tensor]

MODEL = "google-bert/bert-base-uncased"
EAGER = "eager PyTorch"
# Batch, tokens and rounds. One pass of the last takes seconds.
CASES = [(1, 16, 9), (1, 128, 9), (32, 128, 3)]
ROUND_SECONDS = 0.25
# Lets the previous contender's spinning threads fall asleep.
PAUSE_SECONDS = 0.1
MOST_ERROR = {"Innertile f32": 1e-4, "Innertile int8": 0.25}


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(MODEL, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        vectors: torch.Tensor = self.bert(input_ids=ids).last_hidden_state
        return vectors


def seconds_per_pass(contender: Contender, ids: torch.Tensor) -> float:
    time.sleep(PAUSE_SECONDS)
    start, passes = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < ROUND_SECONDS or passes == 0:
        contender(ids)
        passes += 1
    return elapsed / passes


def compare(contenders: dict[str, Contender], batch: int, tokens: int, rounds: int) -> None:
    ids = torch.randint(2000, 20000, (batch, tokens), generator=torch.Generator().manual_seed(0))
    ids[:, 0], ids[:, -1] = 101, 102  # [CLS] and [SEP]
    outputs = {name: contender(ids) for name, contender in contenders.items()}
    expected = outputs[EAGER]
    errors = {name: float((y - expected).norm() / expected.norm()) for name, y in outputs.items()}
    for name, most in MOST_ERROR.items():
        if not errors[name] < most:
            sys.exit(f"{name} is wrong at {batch}×{tokens}: its error is {errors[name]:.2g}")
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            times[name].append(seconds_per_pass(contender, ids))
    for name, own in times.items():
        ratios = [eager / mine for eager, mine in zip(times[EAGER], own, strict=True)]
        print(
            f"{f'{batch}×{tokens}':8}{name:19}{statistics.median(own) * 1e3:9.1f} ms"
            f"{statistics.median(ratios):7.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
            f"  error {errors[name]:.1e}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="where the ONNX model is kept")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="one round of the smallest case")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    eager = Encoder().eval()
    exported = options.cache / f"bert-int8-{onnx_peer.version()}.onnx"
    if not exported.exists():
        onnx_peer.export_int8(eager, exported)
    contenders: dict[str, Contender] = {
        EAGER: eager,
        "Innertile f32": innertile.torch.optimize(copy.deepcopy(eager)),
        "Innertile int8": innertile.torch.optimize(copy.deepcopy(eager), "int8"),
        "ONNX Runtime int8": onnx_peer.load(exported, options.threads),
    }
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{cpu[1] if cpu else 'unknown CPU'}, {options.threads} threads; Innertile "
        f"{innertile.__version__}, PyTorch {torch.__version__}, ONNX Runtime {onnx_peer.version()}"
    )
    with torch.inference_mode():
        for case in [(1, 16, 1)] if options.quick else CASES:
            compare(contenders, *case)


if __name__ == "__main__":
    main()
