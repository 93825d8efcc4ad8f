"""Runs conda-forge's unmodified programs."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

from ggml_paths import PLUGIN, ROOT

DIVERGENCE = r"Mean +KLD: +(\S+) "


def environment(trace, way="LD_PRELOAD", **settings):
    """With the plug-in named by the variable `way`, unless `trace` is None."""
    if trace is not None:
        settings |= {way: f"{settings.get(way, '')} {PLUGIN}".strip(), "INNERTILE_TRACE": trace}
    # Tests use more threads than there are cores.
    settings |= {"OMP_WAIT_POLICY": "passive"}
    return os.environ | {name: str(value) for name, value in settings.items()}


def traced(trace):
    lines = trace.read_text().splitlines() if trace.exists() else []
    return [json.loads(line[:-1]) for line in lines if line.endswith(",")]


@dataclass
class Run:
    stdout: str
    stderr: str
    served: set[str]

    @property
    def said(self):
        return re.findall(r"innertile: (.*)", self.stderr)

    @property
    def divergence(self):
        return float(re.search(DIVERGENCE, self.stdout)[1])


class Programs:
    def __init__(self, stock, folder):
        self.bin = stock / "bin"
        self.trace = folder / "trace.json"
        self.logits = folder / "logits"

    def run(self, program, *arguments, plugin=True, **settings):
        self.trace.unlink(missing_ok=True)
        done = subprocess.run(
            [self.bin / program, *map(str, arguments)],
            env=environment(self.trace if plugin else None, **settings),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return Run(done.stdout, done.stderr, {chunk["name"] for chunk in traced(self.trace)})

    def _perplexity(self, model, *arguments, **options):
        arguments = ["-m", model, "-c", 64, "-b", 128, "-v", *arguments]
        return self.run(
            "llama-perplexity", *arguments, "--kl-divergence-base", self.logits, **options
        )

    def record(self, model, *arguments):
        """Keeps plain llama.cpp's predictions for a text."""
        self._perplexity(model, "-f", ROOT / "LICENSE", "--chunks", 4, *arguments, plugin=False)

    def compare(self, model, *arguments, **settings):
        # On a busy machine the program can exit before its logging thread prints the summary.
        for _ in range(15):
            run = self._perplexity(model, "--kl-divergence", *arguments, **settings)
            if re.search(DIVERGENCE, run.stdout):
                return run
        raise AssertionError(f"llama-perplexity printed no divergence:\n{run.stdout[-3000:]}")
