"""Makes the models that a suite compares, and sets them against another build of Innertile.

One process cannot load two builds. So a child runs the same suites on the other build, and at each
case waits to be told which contender to time.
"""

import argparse
import functools
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import harness
import torch
import turns

WEIGHTS = ["None", "bf16", "int8", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"]
COMPILED = " compiled"
BASELINE = " in the baseline"


def models(eager: Any, options: argparse.Namespace, usual_weights: list[str]) -> dict[str, Any]:
    found = turns.optimized(eager, options.weights or usual_weights)
    if options.compile and not options.is_child:
        # Past this limit, torch.compile would run a model eagerly in silence.
        torch._dynamo.config.recompile_limit = 256
        found |= {who + COMPILED: torch.compile(m, dynamic=False) for who, m in found.items()}
    return found


def start_child(build: Path, arguments: list[str]) -> subprocess.Popen[str]:
    path = os.pathsep.join([f"{build}/python", os.environ.get("PYTHONPATH", "")])
    return subprocess.Popen(
        [sys.executable, "-B", sys.argv[0], "--is-child", *arguments],
        env=os.environ | {"PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def compare(
    case: str, passes: Mapping[str, Callable[[], torch.Tensor]], options: argparse.Namespace
) -> None:
    """Saves each contender's speed over eager PyTorch's and the baseline's, and its error."""
    if options.is_child:
        _serve(passes)
        return
    child = options.child
    # Nothing is timed while the child still loads its models.
    theirs = [who for who in _answer(child).split() if who != turns.EAGER] if child else []
    errors = _errors(case, passes)
    timers = {who: functools.partial(turns.seconds_per_pass, run) for who, run in passes.items()}
    timers |= {who + BASELINE: functools.partial(_ask, child, who) for who in theirs}
    seconds = harness.alternate(timers, options.rounds)
    if child:
        print(file=child.stdin, flush=True)
    columns = ["case", "contender", "ms", "to eager", "error", *(["to baseline"] if child else [])]
    table = turns.saved_table("P1: PyTorch models", *columns)
    for who in passes:
        own = seconds[who]
        cells: list[str | harness.Figure] = [
            turns.milliseconds(own),
            harness.times(harness.ratios(seconds[turns.EAGER], own)),
            harness.figure([errors.get(who, 0)], "{:.2e}"),
        ]
        if child:
            # A compiled model is set against the other build's uncompiled one.
            other = seconds.get(who.removesuffix(COMPILED) + BASELINE)
            cells.append(harness.times(harness.ratios(other, own)) if other else "")
        table.add(case, who, *cells)


def _errors(case: str, passes: Mapping[str, Callable[[], torch.Tensor]]) -> dict[str, float]:
    expected = passes[turns.EAGER]()
    errors = {
        who: turns.error(run(), expected) for who, run in passes.items() if who != turns.EAGER
    }
    if not errors.get("None", 0) < (1e-4 if expected.dtype == torch.float32 else 0.1):
        raise SystemExit(f"{case} is wrong with no rounding: its error is {errors['None']:.2g}")
    return errors


def _ask(child: Any, who: str) -> float:
    print(who, file=child.stdin, flush=True)
    return float(_answer(child))


def _answer(child: Any) -> str:
    return str(child.stdout.readline()) or sys.exit("the baseline's process has ended")


def _serve(passes: Mapping[str, Callable[[], torch.Tensor]]) -> None:
    for run in passes.values():
        run()
    print(*passes, flush=True)
    while who := input():
        print(turns.seconds_per_pass(passes[who]), flush=True)
