import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "build-peers/llama"
PLUGIN = ROOT / "build/lib/libggml-innertile.so"
COMMAND = ROOT / "build/bin/innertile"
MOCKS = ROOT / "build/tests/libggml_mocks.so"

sys.path.append(str(ROOT / "bench/llama"))

# These tests build several more copies of ggml, and all of llama.cpp.
SLOW_TESTS_ARE_WANTED = os.environ.get("INNERTILE_TEST_ALL_GGML") == "1"


def install(part):
    subprocess.run([ROOT / "bench/llama/install", PEERS, part], check=True)
    return PEERS / part
