"""With AMX, many bf16 rows get a bf16 copy of the weights. These tests take that path anywhere."""

import re
import warnings

import innertile
import numpy as np
import pytest
import torch
from innertile.torch import _amx, optimize
from torch import nn
from torch_models import error, language_model

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")

BF16_ERROR = 0.02


@pytest.fixture(autouse=True)
def _amx_is_present(monkeypatch):
    monkeypatch.setattr(_amx, "is_present", lambda: True)
    with torch.no_grad():
        yield


def test_a_target_without_amx_is_not_taken_for_one(monkeypatch):
    monkeypatch.undo()
    plan = innertile.explain(np.ones((256, 256), "f"), np.ones((256, 256), "f"))
    assert _amx.is_present() == bool(re.search(r"rapids(?!-noamx)", plan))


def run(model, *inputs):
    """The output, and how many copies it took."""
    with warnings.catch_warnings(record=True, action="always") as warned:
        y = model(*inputs)
    return y, sum("keeps a bfloat16 copy" in str(each.message) for each in warned)


@pytest.mark.parametrize("weights", [None, "bf16", "int8", "q4_0"])
@pytest.mark.parametrize(
    ("make", "shape"),
    [(lambda: nn.Linear(64, 40), (50, 64)), (lambda: nn.Conv1d(512, 256, 1), (25, 512, 2))],
)
def test_only_many_bf16_rows_take_a_copy_and_it_follows_writes(make, shape, weights):
    layer, x = optimize(make(), weights), torch.randn(shape)
    expected, copies = run(layer, x)
    assert copies == run(layer, x[:2].bfloat16())[1] == 0
    for wanted in (weights != "bf16", 0):
        y, copies = run(layer, x.bfloat16())
        assert copies == wanted
        assert error(y, expected) < BF16_ERROR
    layer.weight.zero_()
    assert (run(layer, x.bfloat16())[0].movedim(1, -1) == layer.bias.bfloat16()).all()


@pytest.mark.parametrize("kind", ["mixtral", "gpt_oss"])
def test_experts_take_a_copy_only_for_many_rows_each(kind):
    experts = (
        optimize(language_model(kind, num_hidden_layers=1), "q8_0").model.layers[0].mlp.experts
    )
    for tokens, wanted in ((60, 0), (100, 2)):
        x, shares = torch.randn(tokens, 64), torch.rand(tokens, 2)
        ids = torch.rand(tokens, 4).argsort()[:, :2]
        y, copies = run(experts, x.bfloat16(), ids, shares)
        assert copies == wanted
        assert error(y, experts(x, ids, shares)) < BF16_ERROR
