"""Makes the models that a suite compares, and sets them against another build of Innertile.

One process cannot load two builds. So a child runs the same suites on the other build, and at each
case waits to be told which contender to time.
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
import turns

WEIGHTS = ["None", "bf16", "int8", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"]
COMPILED = " compiled"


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
    if options.is_child:
        _serve(passes)
        return
    if (child := options.child) is None:
        turns.compare(case, passes, options.rounds)
        return
    # Nothing is timed while the child still loads its models.
    theirs = _answer(child).split()
    turns.compare(case, passes, options.rounds)
    for who, run in passes.items():
        # A compiled model is set against the other build's uncompiled one.
        if (other := who.removesuffix(COMPILED)) not in theirs or other == turns.EAGER:
            continue
        ratios = []
        for _ in range(options.rounds):
            print(other, file=child.stdin, flush=True)
            ratios.append(float(_answer(child)) / turns.seconds_per_pass(run))
        spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{case:34}{who:32}{statistics.median(ratios):7.2f}× {spread}  over the baseline")
    print(file=child.stdin, flush=True)


def _answer(child: Any) -> str:
    return str(child.stdout.readline()) or sys.exit("the baseline's process has ended")


def _serve(passes: Mapping[str, Callable[[], torch.Tensor]]) -> None:
    for run in passes.values():
        run()
    print(*passes, flush=True)
    while who := input():
        print(turns.seconds_per_pass(passes[who]), flush=True)
