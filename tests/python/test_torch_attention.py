"""Attention inside transformers' models, against those models before `optimize`."""

import copy
import pickle

import pytest
import safetensors.torch
import torch
from innertile.torch import _amx, optimize
from torch.testing import assert_close
from torch_models import error, language_model
from transformers import DynamicCache, DynamicLayer

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks", "no_gradients")

IDS = torch.arange(2, 26).reshape(2, 12)
IS_TOKEN = torch.arange(12) >= torch.tensor([[0], [5]])


def pair(kind, **options):
    plain = language_model(kind, **options)
    return plain, optimize(copy.deepcopy(plain))


def uses_pytorchs_attention(run):
    with torch.profiler.profile() as profile:
        run()
    return "innertile::attention" not in {event.name for event in profile.events()}


@pytest.mark.parametrize("kind", ["llama", "gpt2", "bert", "gpt_oss"])
def test_prompts_and_generation_with_padding(kind):
    plain, model = pair(kind)
    for mask in (None, IS_TOKEN):
        actual, expected = (m(IDS, attention_mask=mask).logits[IS_TOKEN] for m in (model, plain))
        assert error(actual, expected) < 1e-5
        options = {"attention_mask": mask, "max_new_tokens": 6, "do_sample": False}
        assert torch.equal(model.generate(IDS, **options), plain.generate(IDS, **options))


@pytest.mark.parametrize("kind", ["gpt2", "bert", "llama", "gpt_oss"])
def test_it_is_innertile_that_attends(kind):
    plain, model = pair(kind)
    assert uses_pytorchs_attention(lambda: plain(IDS))
    assert not uses_pytorchs_attention(lambda: model(IDS))
    assert model.config._attn_implementation == ("innertile" if kind == "gpt_oss" else "sdpa")


def test_a_static_cache_has_more_keys_than_the_prompt_has_queries():
    plain, model = pair("llama")
    options = {"max_new_tokens": 6, "do_sample": False, "cache_implementation": "static"}
    assert torch.equal(model.generate(IDS, **options), plain.generate(IDS, **options))


def test_a_mask_of_the_lowest_finite_value():
    plain, model = pair("llama")
    is_hidden = torch.rand(2, 1, 12, 12) < 0.5
    is_hidden[0, 0, 3] = True
    mask = torch.randn(2, 1, 12, 12).masked_fill(is_hidden, torch.finfo(torch.float32).min)
    assert (
        error(model(IDS, attention_mask=mask).logits, plain(IDS, attention_mask=mask).logits) < 1e-5
    )


@pytest.mark.parametrize("kind", ["llama", "gpt_oss"])
def test_the_scores_can_still_be_asked_for(kind):
    scores = []
    for each in pair(kind):
        if kind == "llama":
            each.set_attn_implementation("eager")
        scores.append(each(IDS, output_attentions=True).attentions)
    assert len(scores[0]) == 2
    assert_close(*scores)


@pytest.mark.parametrize("has_amx", [False, True])
def test_bfloat16_prompts_are_left_to_pytorchs_amx(has_amx, monkeypatch):
    monkeypatch.setattr(_amx, "is_present", lambda: has_amx)
    plain, model = pair("bert")
    assert error(model.bfloat16()(IDS).logits.float(), plain(IDS).logits) < 0.05
    assert uses_pytorchs_attention(lambda: model(IDS)) == has_amx
    assert not uses_pytorchs_attention(lambda: model(IDS[:, :1]))


def test_heads_too_deep_for_innertile():
    plain, model = pair("llama", num_hidden_layers=1, head_dim=1026)
    assert error(model(IDS).logits, plain(IDS).logits) < 1e-4


def test_a_long_cache_grows_in_place_and_can_be_forked_and_cropped():
    plain, model = pair("llama", num_hidden_layers=1, head_dim=128)
    prompt, logits, addresses = torch.randint(96, (2, 128)), {plain: [], model: []}, []
    for each, seen in logits.items():

        def step(cache, token, count=1, each=each, seen=seen):
            seen.append(each(torch.full((2, count), token), cache=cache).logits)
            addresses.append(vars(cache.layers[0])["keys"].data_ptr())

        with torch.inference_mode():
            each(prompt, cache=(cache := DynamicCache()))
            step(cache, 3)
        addresses.clear()
        for token in (4, 5, 6):
            step(cache, token)
        assert each is plain or len(set(addresses)) == 1
        fork = copy.copy(cache)
        fork.layers = [copy.copy(cache.layers[0])]
        for which, token in ((cache, 7), (fork, 8), (cache, 9), (fork, 10)):
            step(which, token)
        cache.crop(-2)
        step(cache, 11, count=40)
        cache.reorder_cache(torch.tensor([1, 0]))
        step(cache, 12)
        step(fork, 13, count=40)
    assert_close(logits[model], logits[plain], atol=1e-4, rtol=0)


def test_a_long_cache_looks_ordinary():
    caches = []
    for model in pair("llama", num_hidden_layers=1, head_dim=64):
        model(IDS.new_ones(1, 512), cache=(cache := DynamicCache()))
        layer, kept = cache.layers[0], []
        for _ in range(2):
            for token in (3, 4, 5):
                model(torch.tensor([[token]]), cache=cache)
            kept.append(layer.keys.view(-1, 64))
            safetensors.torch.save({"keys": layer.keys, "values": layer.values})
            layer.values.mul_(2)
        layer.keys.zero_()
        assert kept[0].any()
        model(torch.tensor([[6]]), cache=cache)
        assert type(pickle.loads(pickle.dumps(cache)).layers[0]) is DynamicLayer
        caches.append((kept, layer.keys, layer.values))
    assert_close(*caches)


def test_a_model_that_looks_at_the_name_of_its_attention():
    """Gemma 4 drops queries from its last layers unless it sees that "sdpa" has no mask."""
    options = {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "global_head_dim": 16}
    options |= {"vocab_size_per_layer_input": 96, "layer_types": ["full_attention"] * 4}
    plain, model = pair("gemma4_text", **options)
    assert error(model(IDS, logits_to_keep=4).logits, plain(IDS, logits_to_keep=4).logits) < 1e-4
