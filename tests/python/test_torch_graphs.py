"""Compiled, exported and traced graphs of optimized models."""

import copy
import io
import os

import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor import config
from torch._inductor.decomposition import select_decomp_table
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit import _script, _serialization, _trace
from torch.nn import functional
from torch.testing import assert_close
from torch_models import error, language_model, network
from transformers.activations import NewGELUActivation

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


def test_a_compiled_gradient_reaches_the_input_and_not_the_weight():
    plain, x = network(), torch.randn(2, 64, requires_grad=True)
    model = optimize(copy.deepcopy(plain))
    assert_close(*(torch.autograd.grad(each(x).sum(), x) for each in (compiled(model), plain)))
    with pytest.raises(RuntimeError, match="no gradient of its own"):
        compiled(model.requires_grad_())(x).sum().backward()


class Block(nn.Module):
    """Three layers share an input, and `activation` follows two, of which one is read again."""

    def __init__(self, activation):
        super().__init__()
        self.activation, self.layers = activation, nn.ModuleList(nn.Linear(32, 32) for _ in "qkvo")

    def forward(self, x):
        q, k, v = (layer(x) for layer in self.layers[:3])
        heads = [y.unflatten(2, (2, 16)).transpose(1, 2) for y in (self.activation(q), k, v)]
        y = functional.scaled_dot_product_attention(*heads, is_causal=True)
        y = self.layers[3](y.transpose(1, 2).flatten(2))
        return self.activation(y) + y


def through_the_pass(model, x):
    """Runs the graph as Inductor has it just before it generates code, and returns its calls."""
    graphs = []

    def keep(module, inputs, **options):
        config.post_grad_custom_pre_pass(module.graph)
        module.recompile()
        graphs.append(module.graph)
        return make_boxed_func(module)

    torch.compiler.reset()
    backend = aot_autograd(fw_compiler=keep, decompositions=select_decomp_table())
    y = torch.compile(model, fullgraph=True, backend=backend)(x)
    return y, [node for node in graphs[0].nodes if "innertile" in str(node.target)]


@torch.no_grad()
@pytest.mark.parametrize(
    ("activation", "code", "dtype"),
    [
        (nn.ReLU(), 1, torch.float32),
        (nn.GELU(), 2, torch.bfloat16),
        (nn.GELU("tanh"), 3, torch.float32),
        (NewGELUActivation(), 3, torch.float32),
        (nn.SiLU(), 4, torch.float32),
        (nn.ReLU6(), 0, torch.float32),
    ],
)
def test_the_pass_joins_layers_activations_and_attention(activation, code, dtype):
    model, x = optimize(Block(activation).to(dtype), "q8_0"), 8 * torch.randn(2, 9, 32, dtype=dtype)
    y, (first, attention, last) = through_the_pass(model, x)
    assert error(y.float(), model(x).float()) < 0.02
    assert (first.args[-1], last.args[-1]) == ([code, 0, 0], [0])
    assert attention.target is torch.ops.innertile.attend.default


@pytest.mark.skipif(
    not os.environ.get("INNERTILE_TEST_MODELS"),
    reason="set INNERTILE_TEST_MODELS=1 to spend minutes in Inductor's C++ compiler",
)
@pytest.mark.parametrize("kind", ["llama", "bert", "gpt2", "mixtral"])
@torch.no_grad()
def test_inductor_runs_the_pass(kind):
    plain, ids = language_model(kind, num_hidden_layers=1), torch.randint(96, (2, 5))
    torch.compiler.reset()
    graph = torch.compile(optimize(copy.deepcopy(plain)), fullgraph=True)
    for tokens in (5, 4):
        options = {"input_ids": ids[:, :tokens], "use_cache": False}
        assert error(graph(**options).logits, plain(**options).logits) < 1e-4
    with torch.profiler.profile() as profile:
        graph(**options)
    assert {"innertile::layers", "innertile::attend"} <= {row.key for row in profile.key_averages()}


def test_pytorchs_encoder_layer_compiles():
    layer = optimize(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval(), "q8_0")
    x, padding = torch.randn(2, 5, 32), torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.no_grad():
        assert error(compiled(layer)(x, None, padding), layer(x, None, padding)) < 0.01


def test_a_graphs_bytes_may_move_and_their_place_be_taken():
    weight, x = optimize(nn.Linear(32, 4)).weight, torch.randn(32)
    data = weight.public_bytes.share_memory_()
    options = "f32", [4, 32], [0, 4], None, None
    zeros = [torch.zeros_like(data) for _ in range(20)]
    assert not any(torch.ops.innertile.multiply(x, each, *options).any() for each in zeros)
    assert torch.equal(torch.ops.innertile.multiply(x, data, *options), x @ weight.T)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_onnx_is_refused_by_name():
    with pytest.raises(RuntimeError, match="ONNX and TorchScript cannot hold"):
        torch.onnx.export(optimize(network()), (torch.ones(64),), io.BytesIO(), dynamo=False)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("make", [_script.script, lambda m: _trace.trace(m, torch.ones(64))])
def test_torchscript_is_refused_by_name(make):
    """The latest PyTorch has these functions only in its private modules."""
    model = optimize(network())
    with pytest.raises(RuntimeError, match="ONNX and TorchScript cannot hold"):
        _serialization.save(make(model), io.BytesIO())


def test_experts_and_a_tied_head_compile():
    plain, ids = language_model("gpt_oss", tie_word_embeddings=True), torch.randint(96, (2, 5))
    model = optimize(copy.deepcopy(plain))
    with torch.no_grad():
        assert_close(compiled(model)(ids, use_cache=False).logits, plain(ids).logits)


@torch.no_grad()
def test_a_cache_that_has_grown_in_place_can_go_on_in_a_graph():
    plain, logits = language_model("llama", num_hidden_layers=1, head_dim=128), []
    model, ids = optimize(copy.deepcopy(plain)), torch.randint(96, (1, 261))
    cache = model(ids[:, :256]).cache
    for each, token in zip([model] * 3 + [compiled(model), model], ids[0, 256:], strict=True):
        logits.append(each(token.view(1, 1), cache=cache).logits)
    assert error(torch.cat(logits, 1), plain(ids).logits[:, 256:]) < 1e-5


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
    rows = x.clone().requires_grad_()
    assert_close(*(torch.autograd.grad(m(rows).sum(), rows) for m in (lowered.module(), model)))
    torch.export.save(lowered, tmp_path / "lowered.pt2")
    run_python("-c", ANOTHER_PROCESS, "whole.pt2", "lowered.pt2")
