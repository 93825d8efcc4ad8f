"""Compiled, exported and traced graphs of optimized models."""

import copy

import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch_models import language_model, network

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.conv = network(), nn.Conv1d(9, 4, 1)

    def forward(self, x):
        first, _, last = self.layers
        y = self.layers(x.to(first.weight.dtype)) + last.weight.data[:, 0].clone()
        return self.conv(y.mT).mT + x @ first.weight[8:12].T


def compiled(model):
    """Stops short of Inductor, which spends a minute in a C++ compiler."""
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize(
    ("mode", "weights"), [(torch.inference_mode, "q8_0"), (torch.enable_grad, None)]
)
def test_compiles_to_one_graph_that_follows_writes(mode, weights):
    model = optimize(Mixed(), weights)
    graph = compiled(model)
    for rows in (3, 5):
        with mode():
            assert_close(graph(x := torch.randn(2, rows, 64)), model(x))
        model.to("cpu").load_state_dict(Mixed().state_dict())


def test_a_compiled_gradient_is_refused():
    y = compiled(optimize(network()))(torch.randn(2, 64))
    with pytest.raises(RuntimeError, match="for inference, so it has no gradients"):
        y.sum().backward()


def test_experts_and_a_tied_head_compile():
    plain, ids = language_model("gpt_oss", tie_word_embeddings=True), torch.randint(96, (2, 5))
    model = optimize(copy.deepcopy(plain))
    with torch.no_grad():
        assert_close(compiled(model)(ids, use_cache=False).logits, plain(ids).logits)


def test_tracers_see_the_products():
    model, x = optimize(network()), torch.randn(3, 64)
    for graph in (make_fx(model)(torch.randn(3, 64)), torch.fx.symbolic_trace(model)):
        assert_close(graph(x), model(x))


ANOTHER_PROCESS = """
import sys, torch, innertile.torch
decoy = torch.nn.Linear(32, 4, bias=False)
torch.nn.init.constant_(decoy.weight, 5)
innertile.torch.optimize(decoy)
x, expected = torch.load("example.pt")
for name in sys.argv[1:]:
    torch.testing.assert_close(torch.export.load(name).module()(x), expected)
"""


def test_an_exported_graph_carries_its_weights_into_another_process(run_python, tmp_path):
    roundings = [None, "bf16", "int8", "q4_0"]
    model = nn.Sequential(*(optimize(nn.Linear(32, 32), weights) for weights in roundings))
    x = torch.randn(3, 32)
    torch.save((x, model(x).detach()), tmp_path / "example.pt")
    program = torch.export.export(model, (x,))
    torch.export.save(program, tmp_path / "whole.pt2")
    lowered = program.run_decompositions()
    assert lowered.graph_module.code.count("innertile.multiply") == len(roundings)
    torch.export.save(lowered, tmp_path / "lowered.pt2")
    run_python("-c", ANOTHER_PROCESS, "whole.pt2", "lowered.pt2")
