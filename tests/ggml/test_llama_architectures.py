"""Whole models of current architectures, through llama.cpp's own library."""

import functools
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llama_current_models as current
import numpy as np
import pytest
from ggml_paths import COMMAND, PEERS, SLOW_TESTS_ARE_WANTED, install
from ggml_programs import slow

TOKENS = 24
WRITERS = {
    "qwen3.5": functools.partial(current.write_qwen35, layers=4, vocabulary=256),
    "granite": functools.partial(current.write_granite, layers=3, vocabulary=256),
}
if SLOW_TESTS_ARE_WANTED:
    WRITERS |= {
        "qwen3.5-moe": functools.partial(
            current.write_qwen35, layers=4, vocabulary=256, experts=16
        ),
        "gemma4": functools.partial(current.write_gemma4, layers=6, vocabulary=256),
    }


class Chat:
    def __init__(self, build, folder):
        self.program, prefix = folder / "chat_logits", install(build)
        headers, libraries = [prefix / "include"], prefix / "lib"
        if build == "host":
            headers = [PEERS / "source/include", PEERS / "source/ggml/include"]
            libraries = prefix / "bin"
        source = Path(__file__).with_name("chat_logits.cpp")
        options = [*(f"-I{each}" for each in headers), f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
        subprocess.run(
            ["clang++-22", "-w", source, *options, "-lllama", "-o", self.program], check=True
        )

    def run(self, model, *, plugin=True, threads=2, at_once=TOKENS, chats=1, drafted=0):
        command = [self.program, model, *map(str, (threads, at_once, chats, drafted))]
        return subprocess.run(
            [COMMAND, "run", "--profile", *command] if plugin else command,
            env=os.environ | {"OMP_WAIT_POLICY": "passive"},
            capture_output=True,
            timeout=300,
            check=False,
        )

    def logits(self, model, **options):
        done = self.run(model, **options)
        assert done.returncode == 0, done.stderr[-2000:]
        return logits_of(done)


def logits_of(done):
    return np.frombuffer(done.stdout, np.float32).reshape(TOKENS, -1)


def difference(found, expected):
    return np.square(found - expected).sum() / np.square(expected).sum()


@pytest.fixture(scope="module", params=["conda", *(["host"] if SLOW_TESTS_ARE_WANTED else [])])
def chat(request, tmp_path_factory):
    return Chat(request.param, tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module", params=WRITERS)
def path(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("current") / f"{request.param}.gguf"
    WRITERS[request.param](file)
    return file


def test_logits_are_stocks_and_the_profile_says_who_computed_them(chat, path):
    done = chat.run(path)
    # Both sides round activations to 8 bits, each in its own way.
    assert difference(logits_of(done), chat.logits(path, plugin=False)) < 5e-3
    said = done.stderr.decode(errors="replace")
    assert "leaving" not in said
    assert re.search(r"Prompts \(over 16 tokens at once\): .* s, of which ggml computed", said)
    assert "Generation (up to 16 tokens at once)" in said
    rows = re.findall(r"^ +([\d.]+)%  (Innertile|ggml) +[\d. ]+  ([A-Z].*)", said, re.M)
    assert sum(float(share) for share, _, _ in rows) == pytest.approx(200, abs=4)
    left = {name for _, who, name in rows if who == "ggml"}
    assert left <= {"GET_ROWS", "FILL", "SUM_ROWS"}
    assert any(name.startswith("RMS_NORM + MUL") for _, _, name in rows)


def test_a_chat_has_the_same_bits_however_it_is_computed(chat, path):
    expected = chat.logits(path)
    ways = [
        {"threads": 1},
        {"at_once": 1},
        {"at_once": 5, "threads": 3},
        {"at_once": 2, "chats": 3},
    ]
    # llama.cpp cannot take back a draft from this one.
    if path.stem != "granite":
        ways.append({"at_once": 2, "drafted": 2})
    for way in ways:
        assert chat.logits(path, **way).tobytes() == expected.tobytes(), way


@slow
def test_every_architecture_that_llama_cpp_can_make(tmp_path):
    chat, models = Chat("host", tmp_path), sorted(install("architectures").glob("*.gguf"))

    def compare(model):
        stock = chat.run(model, plugin=False, threads=1, at_once=5)
        if stock.returncode != 0 or not np.isfinite(logits_of(stock)).all():
            return None
        return difference(chat.logits(model, at_once=5), logits_of(stock))

    with ThreadPoolExecutor(2) as pool:
        differences = dict(zip((m.stem for m in models), pool.map(compare, models), strict=True))
    compared = {name: value for name, value in differences.items() if value is not None}
    print(f"{len(compared)} models; stock cannot chat with {differences.keys() - compared.keys()}")
    assert len(compared) > 100
    assert not {name: value for name, value in compared.items() if not value < 1e-4}
