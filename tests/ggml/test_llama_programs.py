"""Whole models in conda-forge's unmodified programs."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from ggml_models import multiplied_weights, write_adapter
from ggml_programs import environment, traced

# Between two ways of rounding activations. Unrelated predictions of these models give about 4.
MOST_DIVERGENCE = 0.01


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_K_M", "F16", "MXFP4_MOE"])
def test_predictions_agree_and_innertile_does_every_product(programs, model, kind):
    programs.record(model(kind))
    run = programs.compare(model(kind))
    assert run.divergence < MOST_DIVERGENCE
    assert run.served == set(multiplied_weights(model(kind)))
    assert "graph splits = 1" in run.stderr


@pytest.mark.parametrize("option", [["-t", 1], ["-t", 5], ["-ub", 1], ["--no-mmap"]], ids=str)
def test_options(programs, model, option):
    programs.record(model())
    run = programs.compare(model(), *option)
    assert run.divergence < MOST_DIVERGENCE
    assert run.served == set(multiplied_weights(model()))


def test_a_lora_adapter_stays_with_ggml(programs, model, tmp_path):
    adapter = tmp_path / "adapter.gguf"
    write_adapter(adapter)
    programs.record(model(), "--lora", adapter)
    run = programs.compare(model(), "--lora", adapter)
    assert run.divergence < MOST_DIVERGENCE < programs.compare(model()).divergence / 10
    assert run.served == set(multiplied_weights(model()))


def test_cli(programs, model):
    prompt = [
        "-p",
        "Hello",
        "-n",
        8,
        "--single-turn",
        "--ignore-eos",
        "--grammar",
        "root ::= [a-z]+",
    ]
    run = programs.run("llama-cli", "-m", model(), *prompt)
    assert "Generation:" in run.stdout
    assert run.served == set(multiplied_weights(model()))


def test_ggml_backend_path_is_read_only_along_with_an_override(programs, model):
    programs.record(model())
    way, nothing = "GGML_BACKEND_PATH", "^$=CPU"
    assert programs.compare(model(), way=way).served == set()
    for run in (
        programs.compare(model(), "-ot", nothing, way=way),
        programs.compare(model(), way=way, LLAMA_ARG_OVERRIDE_TENSOR=nothing),
    ):
        assert run.divergence < MOST_DIVERGENCE
        assert run.served == set(multiplied_weights(model()))


@pytest.mark.parametrize("way", ["GGML_BACKEND_PATH", "LD_PRELOAD"])
def test_bench_loads_one_model_after_another(programs, model, way):
    paths = [model(), model("MXFP4_MOE")]
    sizes = ["-p", 16, "-n", 4, "-r", 1, "-t", "1,3"]
    run = programs.run(
        "llama-bench", "-m", paths[0], "-m", paths[1], *sizes, "-o", "json", "-v", way=way
    )
    assert len(json.loads(run.stdout)) == 8
    assert len(run.said) == 2
    assert run.served == {name for path in paths for name in multiplied_weights(path)}


@contextmanager
def server(programs, path, plugin):
    """Gives a function that asks the server."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def ask(route, body=None):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        try:
            connection.request("POST" if body else "GET", route, body and json.dumps(body))
            return json.load(connection.getresponse())
        except ConnectionRefusedError:
            return {}
        finally:
            connection.close()

    command = [programs.bin / "llama-server", "-m", path, "--host", "127.0.0.1", "--port", port]
    with subprocess.Popen(
        [*map(str, command), "--parallel", "4"],
        env=environment(programs.trace if plugin else None),
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            deadline = time.monotonic() + 60
            while ask("/health").get("status") != "ok":
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield ask
        finally:
            process.kill()


def test_server_with_parallel_requests(programs, model):
    prompts = ["One", "Two and more", "Three is the longest of all", "4"]

    def complete(ask, prompt, count):
        request = {"prompt": prompt, "n_predict": count, "temperature": 0, "cache_prompt": False}
        request |= {"grammar": "root ::= [a-z]{300}", "n_probs": 259, "return_tokens": True}
        return ask("/completion", request)

    def first_chances(answer):
        return {
            t["id"]: t["logprob"] for t in answer["completion_probabilities"][0]["top_logprobs"]
        }

    with server(programs, model(), plugin=False) as ask:
        expected = [complete(ask, prompt, 1) for prompt in prompts]
    with server(programs, model(), plugin=True) as ask, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda prompt: complete(ask, prompt, 100), prompts))
    for answer, plain in zip(answers, expected, strict=True):
        assert len(answer["tokens"]) == 100
        assert first_chances(answer) == pytest.approx(first_chances(plain), abs=0.3)
    outputs = [c["args"]["shape"] for c in traced(programs.trace) if c["name"] == "output.weight"]
    assert any(not shape.startswith("1x") for shape in outputs), "no requests shared a batch"
