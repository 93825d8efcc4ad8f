"""Times contenders in turns, and makes what they are timed on."""

import copy
import functools
import time
from collections.abc import Callable, Iterable
from pydoc_data.topics import topics
from typing import Any

import harness
import innertile
import onnx_peer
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


@functools.cache
def saved_table(title: str, *columns: str) -> harness.SavedTable:
    """Suites that give the same title add to one table."""
    peers = {"PyTorch": str(torch.__version__), "ONNX Runtime": onnx_peer.version()}
    return harness.SavedTable(title, torch.get_num_threads(), columns, peers=peers)


def milliseconds(seconds: Iterable[float]) -> harness.Figure:
    return harness.figure((1e3 * each for each in seconds), "{:.3f}")


def seconds_per_pass(run: Callable[[], object], seconds: float = ROUND_SECONDS) -> float:
    time.sleep(PAUSE_SECONDS)
    return harness.seconds_per_call(run, seconds)
