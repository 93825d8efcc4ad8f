"""Times contenders in turns, and makes what they are timed on."""

import copy
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from pydoc_data.topics import topics
from typing import Any

import innertile
import torch

EAGER = "eager"
ROUND_SECONDS = 0.2
# Lets the previous contender's spinning threads fall asleep.
PAUSE_SECONDS = 0.05


def prose(tokenizer: Any, batch: int, length: int) -> torch.Tensor:
    """Real text, since random tokens give a model unusual activations: Python's own manual."""
    text = " ".join(" ".join(topics[name].split()) for name in ("naming", "objects", "execmodel"))
    ids = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
    rows = torch.tensor(ids[: batch * length]).view(batch, length)
    if tokenizer.cls_token_id is not None:
        rows[:, 0], rows[:, -1] = tokenizer.cls_token_id, tokenizer.sep_token_id
    return rows


def optimized(model: Any, options: Iterable[str]) -> dict[str, Any]:
    """The model itself, and a copy for each value of `weights`."""
    models = {EAGER: model}
    for option in options:
        weights: Any = None if option == "None" else option
        models[option] = innertile.torch.optimize(copy.deepcopy(model), weights)
    return models


def error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual.float() - expected.float()).norm() / expected.float().norm())


def compare(case: str, passes: Mapping[str, Callable[[], torch.Tensor]], rounds: int) -> None:
    """Prints the median of the rounds' speed ratios to eager PyTorch, and the output's error."""
    expected = passes[EAGER]()
    errors = {name: error(run(), expected) for name, run in passes.items() if name != EAGER}
    if not errors.get("None", 0) < (1e-4 if expected.dtype == torch.float32 else 0.1):
        raise SystemExit(f"{case} is wrong with no rounding: its error is {errors['None']:.2g}")
    times: dict[str, list[float]] = {name: [] for name in passes}
    for _ in range(rounds):
        for name, run in passes.items():
            times[name].append(seconds_per_pass(run))
    for name, own in times.items():
        ratios = [eager / mine for eager, mine in zip(times[EAGER], own, strict=True)]
        print(
            f"{case:34}{name:19}{statistics.median(own) * 1e3:10.3f} ms"
            f"{statistics.median(ratios):7.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
            f"  error {errors.get(name, 0):.2e}",
            flush=True,
        )


def seconds_per_pass(run: Callable[[], object], seconds: float = ROUND_SECONDS) -> float:
    time.sleep(PAUSE_SECONDS)
    start, passes = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or passes == 0:
        run()
        passes += 1
    return elapsed / passes
