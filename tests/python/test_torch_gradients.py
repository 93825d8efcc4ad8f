"""Derivatives pass through packed layers, as through frozen ones that hold the rounded values."""

import copy

import peft
import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch_models import error, language_model, network, with_rounded_weights

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")

IDS = torch.arange(2, 42).reshape(2, 20)


@pytest.mark.parametrize("weights", [None, "bf16", "int8", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"])
@pytest.mark.parametrize(
    ("make", "shape"),
    [(lambda: nn.Linear(256, 256), (2, 3, 256)), (lambda: nn.Conv1d(512, 256, 1), (2, 512, 3))],
)
def test_the_gradients_of_the_input_and_the_bias(make, shape, weights):
    layer, x = optimize(make(), weights), torch.randn(shape, requires_grad=True)
    plain, towards = with_rounded_weights(make(), layer), torch.randn_like(layer(x))
    assert_close(*(torch.autograd.grad(m(x), (x, m.bias), towards) for m in (layer, plain)))


@pytest.mark.parametrize("autocast", [False, True])
def test_bfloat16_gradients(autocast):
    layer, x = optimize(nn.Linear(64, 40), "q8_0"), torch.randn(3, 64, requires_grad=True)
    expected = layer.weight.clone().sum(0).expand(3, -1)
    with torch.autocast("cpu", enabled=autocast):
        y = layer(x) if autocast else layer.bfloat16()(x.bfloat16())
    assert y.dtype is torch.bfloat16
    assert error(torch.autograd.grad(y.sum(), x)[0], expected) < 0.01


def products_in(step):
    with torch.profiler.profile() as profile:
        step()
    return sum(row.count for row in profile.key_averages() if row.key == "innertile::linear")


def test_unrounded_weights_stay_unpacked_after_a_backward_pass_until_optimize():
    plain, x = network(), torch.randn(3, 64, requires_grad=True)
    model = optimize(copy.deepcopy(plain))

    def step():
        assert_close(*(torch.autograd.grad(m(x).square().sum(), x) for m in (model, plain)))
        with torch.no_grad():
            assert_close(model(x), plain(x))
            model[0].weight[1] += 1
            plain[0].weight[1] += 1

    assert [products_in(step) for _ in range(3)] == [2, 0, 0]
    assert_close(copy.deepcopy(model)(x), plain(x))
    optimize(model)
    assert products_in(step) == 2


def test_a_write_between_later_passes_is_reported():
    layer, x = optimize(nn.Linear(32, 4)), torch.randn(32, requires_grad=True)
    layer(x).sum().backward()
    y = layer(x).sum()
    layer.weight[0].mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize("weights", [None, "q8_0"])
def test_backward_uses_the_weight_that_forward_did(weights):
    layer, x = optimize(nn.Linear(32, 4), weights), torch.randn(32, requires_grad=True)
    y, expected = layer(x).sum(), layer.weight.clone().sum(0)
    layer.weight.data = torch.ones(4, 32)
    assert_close(torch.autograd.grad(y, x)[0], expected)
    y = layer(x).sum()
    layer.weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_first_and_second_derivatives_in_both_modes():
    model = optimize(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)).double())
    x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(model, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(model, x)
    assert_close(torch.func.jacrev(model)(x), torch.func.jacfwd(model)(x))


@pytest.mark.parametrize("kind", ["llama", "mixtral"])
def test_a_tangent_passes_without_gradients_on(kind):
    layer = nn.Linear(2, 2)
    nn.init.ones_(layer.weight)
    plain, x = language_model(kind, attn_implementation="eager"), torch.randn(1, 4, 64)
    plain.set_experts_implementation("eager")
    with torch.no_grad(), forward_ad.dual_level():
        ones = forward_ad.make_dual(torch.ones(2), torch.ones(2))
        assert forward_ad.unpack_dual(ones + optimize(layer)(ones)).tangent.tolist() == [3, 3]
        dual = forward_ad.make_dual(x, torch.randn_like(x))
        outputs = [m(inputs_embeds=dual).logits for m in (optimize(copy.deepcopy(plain)), plain)]
        assert error(*(forward_ad.unpack_dual(y).tangent for y in outputs)) < 1e-4


@pytest.mark.parametrize("kind", ["llama", "gpt2", "bert", "mixtral", "gpt_oss"])
def test_attributions(kind):
    plain, x = language_model(kind), torch.randn(2, 5, 64, requires_grad=True)
    model, found = optimize(copy.deepcopy(plain)), []
    for each in (model, plain):
        x.grad = None
        each(inputs_embeds=x).logits[..., 3].sum().backward()
        found.append(x.grad)
    assert error(*found) < 1e-4
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        if ours.grad is not None:
            assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("weights", "most"), [(None, 1e-4), ("q4_0", 0.02)])
def test_lora_learns_as_on_a_plain_base(weights, most):
    base, losses = optimize(language_model("llama"), weights), []
    for each in (with_rounded_weights(language_model("llama"), base), base):
        torch.manual_seed(1)
        each.gradient_checkpointing_enable()
        model = peft.get_peft_model(each, peft.LoraConfig(target_modules="all-linear")).train()
        optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 1e-2)
        for _ in range(5):
            optimizer.zero_grad()
            losses.append(loss := model(IDS, labels=IDS, use_cache=False).loss)
            loss.backward()
            optimizer.step()
    assert losses[4] < losses[0] - 0.5
    assert_close(losses[5:], losses[:5], atol=0, rtol=most)


@pytest.mark.parametrize(
    ("make", "run"),
    [
        (network, lambda model: model(torch.randn(64))),
        (network, lambda model: model[0].weight.clone()),
        (network, lambda model: model[0].weight.float().clone() + model[0].bias[0]),
        (lambda: language_model("llama"), lambda model: model.model.embed_tokens(IDS)),
        (lambda: language_model("mixtral"), lambda model: model(IDS).logits),
        (
            lambda: nn.TransformerEncoderLayer(32, 4, 32, batch_first=True),
            lambda model: model(torch.randn(1, 2, 32)),
        ),
    ],
)
def test_a_packed_weights_own_gradient_is_refused(make, run):
    model = copy.deepcopy(optimize(make(), "q8_0").requires_grad_())
    y = run(model)
    with pytest.raises(RuntimeError, match=r"no gradient of its own.*`exclude`"):
        y.sum().backward()
