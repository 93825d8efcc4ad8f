"""`from_pretrained` with an `InnertileConfig`, and the checkpoints that such a model saves."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import gguf
import peft
import pytest
import safetensors.torch
import torch
from innertile.torch import InnertileConfig, optimize
from operands import needs_linux
from torch import nn
from torch.testing import assert_close
from torch_models import formats, language_model
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")

IDS = torch.arange(2, 26).reshape(2, 12)
SAMPLE = Path(__file__).parent / "checkpoint_version_1"
load = AutoModelForCausalLM.from_pretrained


@torch.no_grad()
def assert_same(model, other):
    assert formats(model) == formats(other)
    assert torch.equal(model(IDS)[0], other(IDS)[0])


@pytest.mark.parametrize(
    ("kind", "weights", "options"),
    [
        *(("llama", weights, {}) for weights in (None, "bf16", "int8", "q8_0", "q4_0")),
        *(("llama", weights, {"hidden_size": 256}) for weights in ("q4_k", "q5_k", "q6_k")),
        *((kind, "q4_0", {}) for kind in ("gpt2", "bert", "mamba", "mixtral", "gpt_oss")),
        ("qwen3_moe", "int8", {}),
    ],
)
def test_loading_is_optimizing_and_saving_loses_nothing(kind, weights, options, tmp_path):
    language_model(kind, **options).save_pretrained(tmp_path / "plain")
    for dtype in (torch.float32, torch.bfloat16):
        model = load(tmp_path / "plain", dtype=dtype, quantization_config=InnertileConfig(weights))
        assert_same(model, optimize(load(tmp_path / "plain", dtype=dtype), weights))
        model.save_pretrained(tmp_path / str(dtype), max_shard_size="50KB")
        assert_same(load(tmp_path / str(dtype)), model)


@pytest.fixture
def folders(tmp_path):
    """A model with a tied head, as it was and with all but one layer in Q4_0."""
    language_model("llama").save_pretrained(tmp_path / "plain")
    config = InnertileConfig("Q4_0", exclude="model.layers.1")
    load(tmp_path / "plain", quantization_config=config).save_pretrained(tmp_path / "packed")
    return tmp_path / "plain", tmp_path / "packed"


def test_the_file_has_ggmls_blocks_under_the_weights_keys(folders):
    plain, packed = (safetensors.torch.load_file(each / "model.safetensors") for each in folders)
    assert plain.keys() == packed.keys()
    for name, values in plain.items():
        if values.ndim == 2 and "layers.0" in name:
            blocks = gguf.quantize(values.numpy(), gguf.GGMLQuantizationType.Q4_0)
            values = torch.from_numpy(blocks).view(len(values), -1, 18)
        assert torch.equal(packed[name], values)


def test_a_loaded_model_copies_saves_again_and_opens_as_another_class(folders, tmp_path):
    model = load(folders[1])
    assert not any("layers.1" in name for name in formats(model))
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        other.save_pretrained(tmp_path / "again")
        assert_same(load(tmp_path / "again"), model)
    with torch.no_grad():
        assert_close(AutoModel.from_pretrained(folders[1])(IDS)[0], model.model(IDS)[0])
    expected = {name: value.clone() for name, value in model.state_dict().items()}
    model.dequantize().save_pretrained(tmp_path / "floats")
    other = load(tmp_path / "floats")
    assert formats(other) == {}
    assert_close(other.state_dict(), expected, atol=0, rtol=0)


def test_a_merged_adapter_is_saved_as_blocks(folders, tmp_path):
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    model = peft.get_peft_model(load(folders[1]), config).merge_and_unload()
    model.save_pretrained(tmp_path / "merged")
    assert_same(load(tmp_path / "merged"), model)


HEADS = {
    "a plain copy": lambda weight: nn.Parameter(weight.clone()),
    "other values": lambda weight: nn.Parameter(weight.clone().flip(0)),
    "a packed copy": copy.deepcopy,
}


@pytest.mark.parametrize("is_config_tied", [False, True])
@pytest.mark.parametrize("layer", ["lm_head", "model.embed_tokens"])
@pytest.mark.parametrize("change", HEADS)
@torch.no_grad()
def test_an_untied_head_loads_as_it_was_saved(change, layer, is_config_tied, folders, tmp_path):
    model = load(folders[1])
    model.get_submodule(layer).weight = HEADS[change](model.lm_head.weight)
    model.config.tie_word_embeddings = is_config_tied
    model.save_pretrained(tmp_path / "untied")
    assert_close(load(tmp_path / "untied")(IDS)[0], model(IDS)[0])


@torch.no_grad()
def test_a_head_that_is_tied_to_a_new_table_loads_unrounded(folders, tmp_path):
    model = load(folders[1])
    model.set_input_embeddings(nn.Embedding(96, 64))
    model.tie_weights()
    model.save_pretrained(tmp_path / "new")
    assert_close(load(tmp_path / "new")(IDS)[0], model(IDS)[0], atol=1e-4, rtol=0)


def test_a_new_head_and_one_of_another_size(tmp_path):
    language_model("bert").save_pretrained(tmp_path / "base")
    classify, config = AutoModelForSequenceClassification.from_pretrained, InnertileConfig("q8_0")
    classify(tmp_path / "base").save_pretrained(tmp_path / "two")
    with pytest.raises(RuntimeError, match="ignore_mismatched_sizes"):
        classify(tmp_path / "two", num_labels=3, quantization_config=config)
    options = {"num_labels": 3, "ignore_mismatched_sizes": True, "quantization_config": config}
    model = classify(tmp_path / "two", **options)
    assert model(IDS).logits.shape == (2, 3)
    model.save_pretrained(tmp_path / "three")
    with pytest.raises(ValueError, match=r"classifier.weight has blocks of shape \(3, 2, 34\)"):
        classify(tmp_path / "three", num_labels=4, ignore_mismatched_sizes=True)


def test_bad_input_is_named(tmp_path):
    with pytest.raises(ValueError, match="weights is 'q4_k_m'"):
        InnertileConfig("q4_k_m")
    model, config = language_model("llama"), InnertileConfig("q8_0", exclude="lm_haed")
    model.model.layers[1].mlp.up_proj.weight.data[0] = torch.nan
    model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="device_map has 'disk'"):
        load(tmp_path, quantization_config=config, device_map={"": "disk"})
    with (
        pytest.warns(UserWarning, match="'lm_haed', which is no module's name"),
        pytest.raises(ValueError, match=r"layers\.1\.mlp\.up_proj\.weight has a value that is NaN"),
    ):
        load(tmp_path, quantization_config=config)


def test_a_checkpoint_of_version_1_opens_and_a_later_one_is_refused(tmp_path):
    """Its weights are ggml's Q4_0 blocks, and int8 where 40 inputs make no whole block."""
    expected = {}
    for name, values in safetensors.torch.load_file(SAMPLE / "model.safetensors").items():
        data = values.numpy()
        if values.dtype is torch.uint8 and "down_proj" in name:
            data = data[:, 0, :4].copy().view("<f4") * data[:, 0, 4:].view("i1")
        elif values.dtype is torch.uint8:
            data = gguf.dequantize(data.reshape(len(data), -1), gguf.GGMLQuantizationType.Q4_0)
        expected[name] = torch.from_numpy(data)
    model = load(SAMPLE)
    assert set(formats(model).values()) == {"q4_0", "int8"}
    assert_close({n: p.clone() for n, p in model.named_parameters()}, expected, atol=0, rtol=0)

    file = shutil.copytree(SAMPLE, tmp_path / "later") / "config.json"
    config = json.loads(file.read_text())
    config["quantization_config"]["version"] = 2
    file.write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"format version 2.*upgrade"):
        load(tmp_path / "later")


# One process serves these checks, as importing transformers takes seconds.
PROCESS = """
import json, re, sys, torch
from transformers import AutoModelForCausalLM
load, seen = AutoModelForCausalLM.from_pretrained, {}

def kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

try:
    load(sys.argv[1])
except RuntimeError as error:
    seen["refusal"] = str(error)

import innertile.torch
load(sys.argv[1])
open("/proc/self/clear_refs", "w").write("5")
before = kilobytes("VmRSS")
load("large", dtype=torch.float32, quantization_config=innertile.torch.InnertileConfig("q4_0"))
seen["bytes of growth"] = (kilobytes("VmHWM") - before) * 1024
print(json.dumps(seen))
"""


@needs_linux("/proc")
def test_memory_and_loading_without_innertile(run_python, tmp_path):
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 16}
    language_model("llama", **sizes).bfloat16().save_pretrained(tmp_path / "large")
    done = run_python("-c", PROCESS, str(SAMPLE))
    seen = json.loads(done.stdout)
    assert "mismatch" in seen["refusal"]
    assert "Unknown quantization type, got innertile" in done.stderr
    assert seen["bytes of growth"] < 0.7 * (tmp_path / "large/model.safetensors").stat().st_size
