"""Runs llama.cpp's unmodified programs."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

import pytest
from ggml_paths import PLUGIN, ROOT, SLOW_TESTS_ARE_WANTED
from llama_logits import Predictions

# Between two ways of rounding activations. Unrelated predictions of the tiny models give about 4.
MOST_DIVERGENCE = 0.01

slow = pytest.mark.skipif(
    not SLOW_TESTS_ARE_WANTED, reason="it takes long; INNERTILE_TEST_ALL_GGML=1 runs it"
)


def environment(trace, way="LD_PRELOAD", **settings):
    """With the plug-in named by the variable `way`, unless `trace` is None."""
    if trace is not None:
        settings |= {way: f"{settings.get(way, '')} {PLUGIN}".strip(), "INNERTILE_TRACE": trace}
    # Tests use more threads than there are cores.
    settings |= {"OMP_WAIT_POLICY": "passive"}
    return os.environ | {name: str(value) for name, value in settings.items()}


def relabelled(stock, folder, old, new):
    """The settings that load a copy of ggml in which one string is changed."""
    library = stock / "lib/libggml-base.so.0"
    contents, label = library.read_bytes(), f"\0{old}\0".encode()
    assert contents.count(label) == 1
    copy = folder / library.name
    copy.write_bytes(contents.replace(label, f"\0{new}".encode().ljust(len(label), b"\0")))
    return {"LD_PRELOAD": copy, "LD_LIBRARY_PATH": stock / "lib"}


def traced(trace):
    events = json.loads(trace.read_text()) if trace.exists() else []
    return [event for event in events if event["ph"] == "X"]


@dataclass
class Run:
    stdout: str
    stderr: str
    chunks: list[dict]
    divergence: float | None = None

    @property
    def names(self):
        return {chunk["name"] for chunk in self.chunks} - {"self-check"}

    @property
    def served(self):
        """The model's weights that Innertile has multiplied."""
        return {name for name in self.names if name.endswith(".weight")}

    def mib_in(self, buffer_type):
        sizes = re.findall(rf" {buffer_type} model buffer size = +(\S+) MiB", self.stderr)
        return float(sizes[-1]) if sizes else 0

    @property
    def mib_packed(self):
        assert "stay in place" not in self.stderr
        return sum(map(float, re.findall(r"([\d.]+) MiB packed", self.stderr)))

    @property
    def said(self):
        return re.findall(r"innertile: (.*)", self.stderr)


class Programs:
    def __init__(self, stock, folder):
        self.bin = stock / "bin"
        self.trace = folder / "trace.json"
        self.recorded, self.compared = folder / "recorded", folder / "compared"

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
        return Run(done.stdout, done.stderr, traced(self.trace))

    def _predict(self, model, logits, *arguments, **options):
        text = ["-f", ROOT / "LICENSE", "--chunks", 4, "-c", 64, "-b", 128]
        saving = ["--kl-divergence-base", logits]
        return self.run(
            "llama-perplexity", "-m", model, *text, *saving, "-v", *arguments, **options
        )

    def record(self, model, *arguments):
        """Keeps plain llama.cpp's predictions for a text."""
        self._predict(model, self.recorded, *arguments, plugin=False)

    def compare(self, model, *arguments, **settings):
        run = self._predict(model, self.compared, *arguments, **settings)
        ours, theirs = (Predictions.read(path) for path in (self.compared, self.recorded))
        run.divergence = ours.divergences_from(theirs).mean()
        return run
