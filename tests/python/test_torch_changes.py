"""Whatever someone else changes in a model or its library, before or after `optimize`, counts."""

import copy
import functools

import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch_models import error, language_model
from transformers import AutoConfig, AutoModel, DynamicCache, DynamicLayer
from transformers.integrations import moe, sdpa_attention
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.gpt_oss import modeling_gpt_oss
from transformers.models.llama import modeling_llama

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks", "no_gradients")

IDS = torch.arange(2, 26).reshape(2, 12)
IS_TOKEN = torch.arange(12) >= torch.tensor([[0], [5]])


def halved(function):
    @functools.wraps(function)
    def replacement(*args, **kwargs):
        y = function(*args, **kwargs)
        return (y[0] / 2, *y[1:]) if isinstance(y, tuple) else y / 2

    return replacement


PLACES = {
    "the sdpa entry": ("llama", ALL_ATTENTION_FUNCTIONS, "sdpa"),
    "PyTorch's attention": ("llama", functional, "scaled_dot_product_attention"),
    "a helper of sdpa": ("llama", sdpa_attention, "repeat_kv"),
    "a layer's class": ("llama", nn.Linear, "forward"),
    "a parent's class": ("llama", modeling_llama.LlamaMLP, "forward"),
    "an activation": ("llama", functional, "silu"),
    "eager attention": ("gpt_oss", modeling_gpt_oss, "eager_attention_forward"),
    "the experts' entry": ("mixtral", moe.ALL_EXPERTS_FUNCTIONS, "auto"),
    "the experts' function": ("mixtral", moe, "grouped_mm_experts_forward"),
    "the experts' class": ("gpt_oss", modeling_gpt_oss.GptOssExperts, "forward"),
}


@pytest.mark.parametrize("is_before", [False, True])
@pytest.mark.parametrize("place", PLACES)
def test_a_replaced_function_is_called(place, is_before, monkeypatch):
    kind, owner, name = PLACES[place]
    plain = language_model(kind)

    def logits(model):
        return model(IDS, attention_mask=IS_TOKEN).logits[IS_TOKEN]

    model, unchanged = copy.deepcopy(plain), logits(plain)
    if not is_before:
        logits(optimize(model))
    if owner in (ALL_ATTENTION_FUNCTIONS, moe.ALL_EXPERTS_FUNCTIONS):
        monkeypatch.setitem(owner._local_mapping, name, halved(owner[name]))
    else:
        monkeypatch.setattr(owner, name, halved(getattr(owner, name)))
    assert error(logits(plain), unchanged) > 0.01
    assert error(logits(optimize(model) if is_before else model), logits(plain)) < 1e-5


def test_a_replaced_update_of_a_long_cache_is_called(monkeypatch):
    plain, logits = language_model("llama", num_hidden_layers=1, head_dim=128), []
    for model in (plain, optimize(copy.deepcopy(plain))):
        model(torch.arange(256).view(1, -1) % 96, cache=(cache := DynamicCache()))
        for token in (3, 4, 5, 6):
            if token == 6:
                monkeypatch.setattr(DynamicLayer, "update", halved(DynamicLayer.update))
            y = model(torch.tensor([[token]]), cache=cache).logits
        logits.append(y)
        monkeypatch.undo()
    assert error(*logits) < 1e-5


def test_a_copy_runs_its_own_children():
    model, x = optimize(nn.Sequential(nn.Linear(4, 4), nn.ReLU())), torch.randn(3, 4)
    other, expected = copy.copy(model), model[0](x).tanh()
    other._modules = {"0": model[0], "1": nn.Tanh()}
    del model
    assert_close(other(x), expected)


def test_a_copied_attention_layer_has_its_own_place_in_the_cache():
    plain, logits = language_model("llama"), []
    for model in (plain, optimize(copy.deepcopy(plain))):
        first, second = model.model.layers
        second.self_attn = copy.copy(first.self_attn)
        second.self_attn.layer_idx = 1
        cache = model(IDS).cache
        logits.append(model(IDS[:, :1], cache=cache).logits)
    assert error(*logits) < 1e-5


def test_hidden_states_do_not_pile_up():
    small = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    small |= {"num_hidden_layers": 3}
    vision = small | {"image_size": 32, "patch_size": 16}
    config = AutoConfig.for_model("clipseg", text_config=small, vision_config=vision)
    model = optimize(AutoModel.from_config(config).eval()).vision_model
    outputs = [model(torch.ones(1, 3, 32, 32), output_hidden_states=True) for _ in range(3)]
    assert [len(output.hidden_states) for output in outputs] == [4, 4, 4]
