"""Times contenders in turns, and makes what they are timed on."""

import copy
import functools
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import innertile
import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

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


@functools.cache
def saved_table() -> harness.SavedTable:
    columns = ["case", "contender", "ms", "to eager", "error"]
    peers = {"PyTorch": str(torch.__version__)}
    return harness.SavedTable("P1: PyTorch models", torch.get_num_threads(), columns, peers=peers)


def compare(case: str, passes: Mapping[str, Callable[[], torch.Tensor]], rounds: int) -> None:
    """Prints and saves each contender's speed over eager PyTorch's, and its output's error."""
    expected = passes[EAGER]()
    errors = {name: error(run(), expected) for name, run in passes.items() if name != EAGER}
    if not errors.get("None", 0) < (1e-4 if expected.dtype == torch.float32 else 0.1):
        raise SystemExit(f"{case} is wrong with no rounding: its error is {errors['None']:.2g}")
    turns = {name: functools.partial(seconds_per_pass, run) for name, run in passes.items()}
    record(case, harness.alternate(turns, rounds), errors)


def record(case: str, seconds: Mapping[str, list[float]], errors: Mapping[str, float]) -> None:
    """`seconds` has each contender's time in each round, and eager PyTorch's among them."""
    for name, own in seconds.items():
        saved_table().add(
            case,
            name,
            harness.figure((1e3 * each for each in own), "{:.3f}"),
            harness.times(harness.ratios(seconds[EAGER], own)),
            f"{errors.get(name, 0):.2e}",
        )


def seconds_per_pass(run: Callable[[], object], seconds: float = ROUND_SECONDS) -> float:
    time.sleep(PAUSE_SECONDS)
    return harness.seconds_per_call(run, seconds)
