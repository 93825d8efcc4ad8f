"""Runs one row on one side: stock llama.cpp, the same with the plug-in, or ik_llama.cpp."""

import argparse
import json
import re
import subprocess
import time
from typing import Any

from llama_model_files import random_model
from llama_programs import WINDOWS_PLUGIN, WINE, install, run
from llama_rows import Row

STOCK, OURS = "ggml", "innertile"
# Without and with its repacking at load.
IK_SIDES = ("ik -rtr 0", "ik -rtr 1")
PRIVATE_SHARE = "private memory"

WARMING_TOKENS = 2
LARGEST_BATCH = 512

# Tokens a second for each test, or loads a second.
Rates = dict[str, float]


class Runner:
    """Installs what a row needs, and then runs one side of it at a time."""

    def __init__(self, row: Row, options: argparse.Namespace) -> None:
        self.row, self.options, self.threads = row, options, options.threads
        self.programs = install(options.folder, row.build) / "bin"
        if row.build == "windows":
            install(options.folder, "windows-bench")
        is_cut = options.quick and row.model in ("q4_0", "q4_k_m", "q8_0")
        self.model = random_model(options.folder, row.model + ("-eighth" if is_cut else ""))
        with self.model.open("rb") as file:  # so that neither side waits for the disk
            while file.read(1 << 24):
                pass
        divisor = 16 if options.quick else 1
        self.prompt, self.generated = (max(n // divisor, 4) for n in (row.prompt, row.generated))
        self.depth = (row.depth or 0) // divisor
        self.tests = f"pp{self.prompt}", f"tg{self.generated}"
        self.settings = {} if row.copies else {"INNERTILE_GGML_BUDGET": "0"}
        preloads = []
        if row.depth is not None or not row.copies:
            preloads.append(install(options.folder, "timer") / "libgraph_timer.so")
        if row.has_openmp:
            preloads.append(install(options.folder, "ggml-openmp") / "lib/libggml-cpu.so")
        if row.is_avx2:
            preloads.append(install(options.folder, "ggml-avx2") / "lib/libggml-cpu.so")
            self.settings["INNERTILE_TARGET"] = "haswell"
        self.settings["LD_PRELOAD"] = " ".join(map(str, preloads))

    def rates(self, side: str) -> Rates:
        if self.row.times_loading:
            start = time.perf_counter()
            self._bench(side, ["-p", 0, "-n", 1])
            return {"load": 1 / (time.perf_counter() - start)}
        if self.row.sequences > 1:
            return self._parallel(side)
        return self._shallow(side) if self.row.depth is None else self._deep(side)

    def _parallel(self, side: str) -> Rates:
        sizes = ["-npp", self.prompt, "-ntg", self.generated, "-npl", self.row.sequences]
        command = [self.programs / "llama-batched-bench", *sizes, "-c", 2048, "-v"]
        output = self._run(side, [*command, "--output-format", "jsonl"]).stdout
        (line,) = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
        return dict(zip(self.tests, (line["speed_pp"], line["speed_tg"]), strict=True))

    def _shallow(self, side: str) -> Rates:
        # llama-bench's own warming would run the whole prompt. A short one touches every weight.
        done = self._bench(side, ["-p", f"{WARMING_TOKENS},{self.prompt}", "-n", self.generated])
        _, *speeds = map(float, re.findall(r'"avg_ts": *([\d.]+)', done.stdout))
        rates = dict(zip(self.tests, speeds, strict=True))
        if not self.row.copies:
            rates[PRIVATE_SHARE] = (
                max(graph[2] for graph in graphs(done)) / self.model.stat().st_size
            )
        return rates

    def _deep(self, side: str) -> Rates:
        batch = min(self.prompt, LARGEST_BATCH)
        warming, skipped, reading = 2, self.depth // batch, self.prompt // batch
        arguments: list[object] = ["-p", 0, "-n", 0, "-b", batch, "-pg", f"{WARMING_TOKENS},1"]
        arguments += ["-pg", f"{self.depth + self.prompt},{self.generated}"]
        times = graphs(self._bench(side, arguments, SKIPPED_GRAPHS=f"{warming} {skipped}"))
        first = warming + skipped
        if len(times) != first + reading + self.generated:
            raise SystemExit(f"{side}'s llama-bench ran {len(times)} graphs, which is unexpected")
        # From the end of one graph to the end of another, so that what lies between counts too.
        start = times[first - 1][1] if skipped else times[first][0]
        read, generated = times[first + reading - 1][1], times[-1][1]
        speeds = self.prompt / (read - start), self.generated / (generated - read)
        return dict(zip(self.tests, speeds, strict=True))

    def _bench(
        self, side: str, arguments: list[Any], **settings: str
    ) -> subprocess.CompletedProcess[str]:
        if side in IK_SIDES:
            command = [self.options.ik, "-w", 0, *side.split()[1:]]
        elif self.row.build == "windows":
            command = [WINE, self.programs / "llama-bench.exe", "--no-warmup", "-v"]
        else:
            command = [self.programs / "llama-bench", "--no-warmup", "-v"]
        command += ["-fa", int(self.row.flash_attention)]
        command += ["-ctk", self.row.cache, "-ctv", self.row.cache]
        return self._run(side, [*command, "-r", 1, "-o", "json", *arguments], **settings)

    def _run(
        self, side: str, command: list[Any], **settings: str
    ) -> subprocess.CompletedProcess[str]:
        plugin = WINDOWS_PLUGIN if self.row.build == "windows" else self.options.plugin
        command = [*command, "-m", self.model, "-t", self.threads]
        return run(command, plugin if side == OURS else None, self.settings | settings)


def graphs(done: subprocess.CompletedProcess[str]) -> list[list[float]]:
    """For each, its start, its end and the private bytes."""
    return [[*map(float, line.split())] for line in re.findall("graph_timer: (.*)", done.stderr)]
