"""conda-forge's llama-server: parallel requests, a cancelled one, and a locked model."""

import os
import re
import resource
from pathlib import Path

import pytest
from ggml_models import multiplied_weights
from ggml_programs import traced
from ggml_server import serving

PROMPTS = ["One", "Two and more", "Three is the longest of all", "4"]


def request(prompt, count):
    body = {"prompt": prompt, "n_predict": count, "temperature": 0, "cache_prompt": False}
    return body | {"grammar": "root ::= [a-z]+", "ignore_eos": True, "return_tokens": True}


def complete(server, prompt, count):
    return server.ask("/completion", request(prompt, count) | {"n_probs": 259})


def chances(answer):
    tokens = answer["completion_probabilities"]
    return [{each["id"]: each["logprob"] for each in token["top_logprobs"]} for token in tokens]


def test_parallel_requests_get_what_they_get_alone(programs, model):
    # A request with several prompts fills the slots at once.
    with serving(programs, model(), plugin=False) as server:
        plain = complete(server, PROMPTS, 1)
    with serving(programs, model(), "-fa", "on") as server:
        alone = [complete(server, prompt, 12) for prompt in PROMPTS]
        together = complete(server, PROMPTS, 12)
    for batched, single, first in zip(together, alone, plain, strict=True):
        assert len(batched["tokens"]) == 12
        assert chances(batched) == chances(single)
        assert chances(batched)[0] == pytest.approx(chances(first)[0], abs=0.3)
    outputs = [c["args"]["shape"] for c in traced(programs.trace) if c["name"] == "output.weight"]
    assert any(not shape.startswith("1x") for shape in outputs), "no requests shared a batch"


def test_a_cancelled_request_leaves_no_trace_on_the_next(programs, model):
    with serving(programs, model()) as server:
        before = complete(server, "One", 20)
        with server.request("/completion", request("Two", 900) | {"stream": True}) as response:
            assert response.readline().startswith(b"data: ")
        assert complete(server, "One", 20)["tokens"] == before["tokens"]


@pytest.mark.skipif(
    os.geteuid() != 0 and 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 8 << 20,
    reason="`ulimit -l` is under 8 MiB",
)
@pytest.mark.parametrize("mapping", ["--mmap", "--no-mmap"])
def test_a_locked_model_s_packed_weights_are_locked(programs, model, mapping):
    def locked_kib(*options, **settings):
        with serving(programs, model(), mapping, *options, **settings) as server:
            complete(server, "One", 1)
            status = Path(f"/proc/{server.pid}/status").read_text()
            return int(re.search(r"VmLck:\s*(\d+)", status)[1])

    packed_kib = sum(tensor.n_bytes for tensor in multiplied_weights(model()).values()) // 1024
    # llama.cpp itself locks a mapped file up to the last tensor that it reads there.
    file_kib = locked_kib("--mlock", INNERTILE_GGML_BUDGET=0) if mapping == "--mmap" else 0
    assert locked_kib("--mlock") >= packed_kib + file_kib // 2 > file_kib
    assert locked_kib() == 0
