"""Checks that need llama.cpp built for the host, or a real model."""

import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from ggml_models import multiplied_weights
from ggml_paths import COMMAND, PEERS, install
from ggml_programs import MOST_DIVERGENCE, Programs, environment, slow
from ggml_server import serving
from llama_accuracy import model_file
from llama_server import free_port, wait_until

pytestmark = slow


@pytest.fixture
def host(tmp_path):
    return Programs(install("host"), tmp_path)


def test_backend_ops():
    """llama.cpp's own cases, which compare the CPU backend with its reference kernels."""
    command = [COMMAND, "run", "--", install("checks") / "test-backend-ops", "-b", "CPU"]
    # The reference takes four threads, and on fewer cores ggml's own pool would spin for hours.
    # The backend under test takes half of the last number.
    variables = os.environ | {
        "LD_LIBRARY_PATH": str(install("ggml-openmp") / "lib"),
        "OMP_WAIT_POLICY": "passive",
        "TEST_ARG_HARDWARE_CONCURRENCY": "4",
    }
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, re.findall(".*FAIL.*", done.stdout)[:20]
    passed = int(re.search(r"(\d+)/\1 tests passed", done.stdout)[1])
    summary = done.stderr.splitlines()[-1]
    print(f"{passed} cases; {summary}")
    assert "falls back" not in done.stderr
    assert sum(map(int, re.findall(r"(\d+) (?:other ggml|ggml \w+) calls", summary))) > passed / 2


def test_a_unified_cache_in_the_newest_llama_cpp(host, model):
    options = ["-fa", "on", "--kv-unified"]
    host.record(model(), *options)
    run = host.compare(model(), *options)
    assert run.divergence < MOST_DIVERGENCE
    assert "cache_k_l0" in run.names


@contextmanager
def rpc_server(trace=None):
    """Gives the options and the settings with which llama.cpp uses it."""
    checks, port = install("checks"), free_port()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [checks / "rpc-server", "--host", "127.0.0.1", "--port", str(port), "--threads", "2"]
    with subprocess.Popen(command, env=environment(trace), stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(is_listening, server)
            # The override makes llama.cpp read GGML_BACKEND_PATH before it looks for RPC.
            options = ["-ot", "^$=CPU", "--rpc", f"127.0.0.1:{port}", "-ngl", 99]
            yield options, {"GGML_BACKEND_PATH": checks / "libggml-rpc.so"}
        finally:
            server.kill()


def test_a_model_on_an_rpc_server(host, model, tmp_path):
    trace = tmp_path / "server.json"
    host.record(model())
    with rpc_server(trace) as (options, settings):
        run = host.compare(model(), *options, plugin=False, **settings)
    assert run.divergence < MOST_DIVERGENCE
    assert "blk.0.attn_q.weight" in trace.read_text()


def test_experts_on_the_cpu_beside_an_rpc_device(host, model):
    path = model("MXFP4_MOE")
    experts = {name for name in multiplied_weights(path) if "_exps" in name}
    host.record(path)
    with rpc_server() as (options, settings):
        large = host.compare(path, *options, "--cpu-moe", **settings)
        single = host.compare(path, *options, "--cpu-moe", "-ub", 1, **settings)
    assert "in place so that large batches can go to RPC0" in large.said[0]
    rows = [int(c["args"]["shape"].split("x")[0]) for c in large.chunks if c["name"] in experts]
    assert max(rows, default=0) < 32
    assert single.served == experts
    assert max(large.divergence, single.divergence) < MOST_DIVERGENCE


@pytest.mark.parametrize("cache", ["f16", "q8_0"])
def test_four_real_chats_at_once_get_the_replies_that_they_get_alone(programs, cache):
    topics = ["rivers", "the history of the bicycle, at some length", "tea", "prime numbers"]

    def reply(server, topic):
        body = {"messages": [{"role": "user", "content": f"Tell me about {topic}."}]}
        body |= {"temperature": 0, "max_tokens": 60, "cache_prompt": False, "logprobs": True}
        return server.ask("/v1/chat/completions", body)["choices"][0]

    path = model_file(PEERS, "smollm2", "Q4_K_M")
    options = ["-c", 2048, "-t", 1, "-fa", "on", "-ctk", cache, "-ctv", cache]
    with serving(programs, path, *options) as server, ThreadPoolExecutor(4) as pool:
        alone = [reply(server, topic) for topic in topics]
        assert list(pool.map(lambda topic: reply(server, topic), topics)) == alone
    assert all(len(each["message"]["content"]) > 100 for each in alone)
