"""Whole models in conda-forge's unmodified programs."""

import json
import re

import pytest
from ggml_models import multiplied_weights, write_adapter, write_image, write_vision_encoder
from ggml_paths import COMMAND
from ggml_programs import MOST_DIVERGENCE


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_K_M", "F16", "MXFP4_MOE"])
def test_predictions_agree_and_innertile_does_every_product(programs, model, kind):
    programs.record(model(kind))
    run = programs.compare(model(kind))
    assert run.divergence < MOST_DIVERGENCE
    assert run.served == set(multiplied_weights(model(kind)))
    assert "graph splits = 1\n" in run.stderr


@pytest.mark.parametrize("option", [["-t", 1], ["-t", 5], ["-ub", 1], ["--no-mmap"]], ids=str)
def test_options(programs, model, option):
    programs.record(model())
    run = programs.compare(model(), *option)
    assert run.divergence < MOST_DIVERGENCE
    assert run.served == set(multiplied_weights(model()))


def test_a_lora_adapter_is_multiplied_in_place(programs, model, tmp_path):
    adapter = tmp_path / "adapter.gguf"
    write_adapter(adapter)
    programs.record(model(), "--lora", adapter)
    run = programs.compare(model(), "--lora", adapter)
    assert run.divergence < MOST_DIVERGENCE < programs.compare(model()).divergence / 10
    assert run.served == set(multiplied_weights(model()))
    assert {"blk.0.ffn_down.weight.lora_a", "blk.0.ffn_down.weight.lora_b"} < run.names


@pytest.mark.parametrize(
    "options",
    [["-fa", "off"], ["-fa", "on"], ["-fa", "on", "-ctk", "q8_0", "-ctv", "q8_0"]],
    ids=" ".join,
)
def test_attention(programs, model, options):
    programs.record(model(), *options)
    run = programs.compare(model(), *options)
    assert run.divergence < MOST_DIVERGENCE
    assert {"cache_k_l0", "cache_k_l1"} < run.names
    assert ("cache_v_l0" in run.names) == ("off" in options)
    assert "graph splits = 1\n" in run.stderr


def test_cli(programs, model):
    prompt = ["-p", "Hello", "-n", 8, "--single-turn", "--ignore-eos"]
    run = programs.run("llama-cli", "-m", model(), *prompt, "--grammar", "root ::= [a-z]+")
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
    sizes = ["-p", 16, "-n", 4, "-r", 1, "-t", "1,2"]
    run = programs.run(
        "llama-bench", "-m", paths[0], "-m", paths[1], *sizes, "-o", "json", "-v", way=way
    )
    assert len(json.loads(run.stdout)) == 8
    assert len(run.said) == 2
    assert run.served == {name for path in paths for name in multiplied_weights(path)}


def test_a_vision_encoder_in_mtmd_cli(programs, model, tmp_path):
    encoder, image = tmp_path / "encoder.gguf", tmp_path / "image.ppm"
    write_vision_encoder(encoder)
    write_image(image)
    files = ["-m", model(), "--mmproj", encoder, "--image", image]
    reply = ["-p", "What?", "-n", 4, "--chat-template", "chatml", "--grammar", "root ::= [a-z]+"]
    run = programs.run("llama-mtmd-cli", *files, *reply)
    seeing = {f"v.blk.0.{name}.weight" for name in ("attn_q", "attn_out", "ffn_up", "ffn_down")}
    assert run.served > seeing | set(multiplied_weights(model()))


def test_innertile_run_counts_what_is_served(programs, model):
    bench = [programs.bin / "llama-bench", "-m", model(), "-p", 0, "-n", 3, "-r", 1, "-fa", 1]
    run = programs.run(COMMAND, "run", "--", *bench, "--no-warmup", plugin=False)
    products = 3 * len(multiplied_weights(model()))
    counts = (f"{products} ggml product", "6 ggml attention", r"\d+ other ggml")
    summary = "served " + "".join(rf"{each} calls in \S+ s, " for each in counts) + r"of \S+ s"
    assert re.fullmatch(summary, run.said[1])

    run = programs.run(COMMAND, "run", "--", *bench, plugin=False, INNERTILE_GGML="OFF")
    assert run.said[0] == "served no calls; the plug-in stepped aside: INNERTILE_GGML turns it off"


def test_innertile_compare(programs, model):
    bench = [programs.bin / "llama-bench", "-m", model(), "-p", 8, "-n", 2, "-r", 1, "-t", "1,2"]
    run = programs.run(COMMAND, "compare", "--rounds", 2, "--", *bench, plugin=False)
    rows = re.findall(r"(?m)^\| (\d) +\| (\w+) +\|.*\d× ", run.stdout)
    assert rows == [("1", "pp8"), ("1", "tg2"), ("2", "pp8"), ("2", "tg2")]
    assert len(run.said) == 1
