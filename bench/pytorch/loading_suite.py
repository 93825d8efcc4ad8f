"""The peak memory of loading SmolLM2 in each way, each in a fresh process. Nothing is timed."""

import argparse
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import decoder_suite
import innertile
import torch
import transformers
import turns


def megabytes(field: str) -> float:
    found = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[0]) * 1024 / 1e6


def load(way: str, weights: str, dtype: torch.dtype, folder: str) -> float:
    transformers.logging.disable_progress_bar()
    config, optimize = innertile.torch.InnertileConfig(weights), innertile.torch.optimize
    kind: Any = transformers.LlamaForCausalLM
    # This resets the peak, so that imports do not count.
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    if way == "optimize":
        optimize(kind.from_pretrained(decoder_suite.SMOLLM2, dtype=dtype), weights)
    elif way == "InnertileConfig":
        model = kind.from_pretrained(decoder_suite.SMOLLM2, dtype=dtype, quantization_config=config)
    else:
        kind.from_pretrained(folder)
    peak = megabytes("VmHWM") - before
    if way == "InnertileConfig":
        model.save_pretrained(folder)
    return peak


def run(name: str, options: argparse.Namespace) -> None:
    context = multiprocessing.get_context("spawn")
    table = turns.saved_table("P5: loading SmolLM2", "way", "dtype", "peak MB")
    dtype = str(options.dtype).removeprefix("torch.")
    for weights in options.weights or ["q4_k"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
        ):
            for way in ("optimize", "InnertileConfig", "its checkpoint"):
                peak = pool.submit(load, way, weights, options.dtype, folder).result()
                table.add(f"{weights} by {way}", dtype, f"{peak:.0f}")
            size = Path(folder, "model.safetensors").stat().st_size / 1e6
            table.note(f"The checkpoint in {weights} takes {size:.0f} MB.")
