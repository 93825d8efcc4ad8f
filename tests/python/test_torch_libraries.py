"""What transformers, accelerate and PEFT do to a model works as it does without `optimize`."""

import copy
import inspect
import warnings

import accelerate
import huggingface_hub
import peft
import pytest
import safetensors.torch
import torch
import transformers
from innertile.torch import optimize
from torch.distributed import checkpoint
from torch.testing import assert_close
from torch_models import error, formats, language_model, with_rounded_weights
from transformers import AutoModelForCausalLM
from transformers.integrations import moe

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")

IDS = torch.arange(2, 42).reshape(2, 20)
MIXTURES = ["qwen3_moe", "mixtral", "gpt_oss"]


def pair(kind, weights=None, **options):
    plain = language_model(kind, **options)
    return plain, optimize(copy.deepcopy(plain), weights)


@torch.no_grad()
def assert_agree(model, plain, most=1e-5):
    assert error(model(IDS).logits, plain(IDS).logits) < most


@pytest.mark.parametrize("kind", ["llama", "gpt2", "bert", "mamba", *MIXTURES])
def test_every_matrix_is_packed_and_the_model_looks_the_same(kind):
    plain, model = pair(kind)
    left = {name for name, p in model.named_parameters() if p.ndim > 1} - set(formats(model))
    unmultiplied = ("embed", "wpe", "A_log", "conv1d", "_bias")
    assert all(any(word in name for word in (*unmultiplied, ".gate.", "router")) for name in left)
    assert_agree(model, plain)
    assert error(model(IDS).logits, plain(IDS).logits) < 1e-5
    assert (repr(model), model.dtype) == (repr(plain), plain.dtype)
    assert model.num_parameters() == plain.num_parameters()
    assert list(model.state_dict()) == list(plain.state_dict())
    assert accelerate.utils.find_tied_parameters(model) == accelerate.utils.find_tied_parameters(
        plain
    )
    for ours, theirs in zip(model.modules(), plain.modules(), strict=True):
        assert (type(ours), "forward" in vars(ours)) == (type(theirs), False)


@pytest.mark.parametrize("kind", MIXTURES)
def test_rounded_experts(kind):
    plain, model = pair(kind, "q4_0", num_hidden_layers=1)
    experts, expected = (
        m.model.layers[0].mlp.experts for m in (model, with_rounded_weights(plain, model))
    )
    assert set(formats(experts).values()) == {"q4_0"}
    x, ids, shares = torch.randn(7, 64), torch.rand(7, 4).argsort()[:, :2], torch.rand(7, 2)
    with torch.no_grad():
        assert error(experts(x, ids, shares), expected(x, ids, shares)) < 0.02
        # transformers' own loop multiplies by one expert at a time.
        loop = inspect.unwrap(type(experts).forward)
        assert error(loop(experts, x, ids, shares), expected(x, ids, shares)) < 0.02
        grouped = moe.grouped_mm_experts_forward
        assert error(grouped(experts, x, ids, shares), expected(x, ids, shares)) < 0.02
        with pytest.raises(ValueError, match="token 0 is routed to expert 4294967296"):
            experts(x, torch.full_like(ids, 2**32), shares)


@pytest.mark.parametrize("tokens", [50, 100])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "bert", "mixtral"])
def test_resizing(kind, tokens, tmp_path):
    plain, model = pair(kind)
    for each in (plain, model):
        torch.manual_seed(1)
        # New rows are drawn around the mean of the old ones, which unpacks them.
        with warnings.catch_warnings(action="ignore"):
            each.resize_token_embeddings(tokens)
    assert_agree(model, plain)
    is_tied = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    assert is_tied == plain.config.tie_word_embeddings
    model.save_pretrained(tmp_path)
    assert_agree(AutoModelForCausalLM.from_pretrained(tmp_path), plain)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_oss"])
def test_save_pretrained_writes_the_rounded_values(kind, tmp_path):
    _, model = pair(kind, "q4_0")
    model.save_pretrained(tmp_path)
    expected = {name: value.clone() for name, value in model.state_dict().items()}
    assert_close(
        AutoModelForCausalLM.from_pretrained(tmp_path).state_dict(), expected, atol=0, rtol=0
    )


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("safe_merge", [False, True])
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_attaching_and_merging_an_adapter(kind, safe_merge):
    adapted = []
    plain, model = pair(kind)
    original, packed = copy.deepcopy(plain), formats(model)
    for each in (plain, model):
        torch.manual_seed(1)
        config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
        adapted.append(peft.get_peft_model(each, config).eval())
    plain, model = adapted
    assert error(plain(IDS).logits, original(IDS).logits) > 0.01
    assert_agree(model, plain)
    model.merge_adapter()
    model.unmerge_adapter()
    with model.disable_adapter():
        assert_agree(model, original)
    merged = model.merge_and_unload(safe_merge=safe_merge)
    assert_agree(merged, plain)
    assert formats(merged) == packed


def test_accelerates_hooks_loading_and_offloading(tmp_path):
    plain, model = pair("llama")
    accelerate.hooks.attach_execution_device_hook(model, "cpu")
    assert_agree(model, plain)
    accelerate.hooks.remove_hook_from_module(model, recurse=True)
    assert_agree(model, plain)
    assert_agree(accelerate.disk_offload(copy.deepcopy(model), tmp_path / "disk", "cpu"), plain)
    (_, model), other = pair("mixtral"), language_model("mixtral")
    other.save_pretrained(tmp_path, save_original_format=False)
    accelerate.load_checkpoint_in_model(model, tmp_path, device_map={"": "cpu"})
    assert_agree(model, other)


def save_and_load(saver, model, folder):
    """Returns the tensors in the file. A tied one is there under one of its names."""
    file = folder / "model.safetensors"
    if saver == "torch.save of parameters":
        torch.save(dict(model.named_parameters()), file := folder / "model.pt")
        return {name: value.clone() for name, value in torch.load(file).items()}
    if saver == "checkpoint":
        state = {name: torch.zeros(value.shape) for name, value in model.state_dict().items()}
        checkpoint.save(model.state_dict(), checkpoint_id=folder, no_dist=True)
        checkpoint.load(state, checkpoint_id=folder, no_dist=True)
        return state
    {
        "save_model": lambda: safetensors.torch.save_model(model, file),
        "save_file": lambda: safetensors.torch.save_file(dict(model.named_parameters()), file),
        "accelerate": lambda: accelerate.Accelerator(cpu=True).save_model(model, folder),
        "hub": lambda: huggingface_hub.save_torch_model(model, folder),
        "hub, by state": lambda: huggingface_hub.save_torch_state_dict(model.state_dict(), folder),
    }[saver]()
    return safetensors.torch.load_file(file)


SAVERS = ["save_model", "save_file", "accelerate", "hub", "hub, by state", "checkpoint"]


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("saver", [*SAVERS, "torch.save of parameters"])
def test_the_usual_savers_take_tied_weights(saver, tmp_path):
    plain, model = pair("llama", "q4_0")
    before = model(IDS).logits
    saved = save_and_load(saver, model, tmp_path)
    expected = with_rounded_weights(plain, model).state_dict()
    assert len(saved) >= len(expected) - 1
    assert_close(saved, {name: expected[name] for name in saved}, atol=0, rtol=0)
    if saver == "save_file":
        with pytest.warns(UserWarning, match="holds the memory.*call `optimize` again"):
            assert error(model(IDS).logits, before) < 0.1
        optimize(model)
    assert torch.equal(model(IDS).logits, before)


def test_a_pipeline_is_optimized_through_its_model():
    pipeline = transformers.FeatureExtractionPipeline(language_model("llama"), None)
    assert optimize(pipeline, "q8_0") is pipeline
    assert set(formats(pipeline.model).values()) == {"q8_0"}
