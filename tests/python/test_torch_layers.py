import copy
import io
import json
from pathlib import Path

import gguf
import innertile
import numpy as np
import pytest
import torch
from innertile.torch import optimize
from operands import assert_same, exact, small
from torch import nn
from torch.testing import assert_close

ROUNDINGS = [None, "bf16", "int8", "q8_0", "q4_0"]
STORED = Path(__file__).with_name("model_version_1.pt")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def network():
    return nn.Sequential(nn.Linear(64, 40), nn.ReLU(), nn.Linear(40, 9, bias=False))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_matmul_reads_and_writes_tensors(dtype):
    a, b = small(9, 20), small(7, 20)
    out = torch.zeros(7, 9, dtype=dtype).T
    left, right = torch.tensor(a).to(dtype), torch.tensor(b).to(dtype).T
    assert innertile.matmul(left, right, out=out) is out
    assert_same(out.float().numpy(), exact(a, b.T))
    assert innertile.matmul(left[:0], right, out=out[:0]).shape == (0, 7)
    np.testing.assert_array_equal(innertile.matmul(left, innertile.pack(right)), exact(a, b.T))


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (torch.ones(2, 2, requires_grad=True), r"b\.detach"),
        (torch.ones(2, 2, device="meta"), "b must be a dense tensor in the CPU"),
        (torch.ones(2, 2, dtype=torch.complex64), "b has a dtype"),
        (torch.ones(2, 2, dtype=torch.complex64).conj().imag, "b is a negated view"),
    ],
)
def test_tensors_that_cannot_serve(b, message):
    with pytest.raises(TypeError, match=message):
        innertile.matmul(torch.ones(2, 2), b)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_outputs_agree(dtype, mode):
    model = network().to(dtype)
    packed = optimize(copy.deepcopy(model))
    wide = torch.randn(2, 5, 128, dtype=dtype)
    tolerance = 100 * torch.finfo(dtype).eps if dtype.itemsize > 2 else 0.01
    with mode():
        for x in (
            wide[..., ::2],
            wide[0, 0, :64],
            wide[:, :0, :64],
            wide[:, :1, :64].expand(2, 3, 64),
        ):
            assert_close(packed(x), model(x), atol=tolerance, rtol=0)


@pytest.mark.parametrize("weights", ["q8_0", "q4_0"])
def test_weight_shows_the_rounded_values(weights):
    layer, kind = nn.Linear(64, 5), gguf.GGMLQuantizationType[weights.upper()]
    expected = gguf.dequantize(gguf.quantize(layer.weight.detach().numpy(), kind), kind)
    assert_same(optimize(layer, weights).weight.numpy(), expected)


def test_weight_reads_as_a_tensor_and_refuses_to_change_in_place():
    layer = nn.Linear(3, 2)
    original = layer.weight.detach().clone()
    weight = optimize(layer).weight
    assert (weight.shape, weight.dtype, weight.device) == ((2, 3), torch.float32, original.device)
    assert_close(torch.cat([weight.data, weight.T.T * 2]), torch.cat([original, original * 2]))
    assert weight.tolist() == original.tolist()
    for change in (weight.zero_, weight.data.normal_, lambda: weight.__setitem__(0, 1)):
        with pytest.raises(RuntimeError, match="cannot change in place"), torch.inference_mode():
            change()
    layer.weight = nn.Parameter(torch.ones(2, 3))
    assert_close(layer(torch.ones(3)), 3 + layer.bias)


@pytest.mark.parametrize("weights", ROUNDINGS)
def test_state_dict_copies_and_pickles(weights):
    model, plain, x = optimize(network(), weights), network(), torch.randn(4, 64)
    expected = model(x)
    assert list(model.state_dict()) == list(plain.state_dict())
    plain.load_state_dict(model.state_dict())
    assert_close(plain(x), expected, atol=0.01, rtol=0)
    other = optimize(network(), weights)
    other.load_state_dict(model.state_dict())
    assert_close(other(x), expected, atol=1e-3, rtol=0)

    saved = io.BytesIO()
    torch.save(model, saved)
    copied = copy.deepcopy(model)
    model.load_state_dict(network().state_dict())
    assert not torch.equal(model(x), expected)
    assert torch.equal(copied(x), expected)
    assert torch.equal(torch.load(io.BytesIO(saved.getvalue()), weights_only=False)(x), expected)


def test_a_model_saved_in_version_1_still_opens():
    layer = torch.load(STORED, weights_only=False)
    assert layer(torch.tensor([1.0, 10.0])).tolist() == [21.5, 43.5]


def test_a_bad_state_dict_is_refused():
    layer = optimize(nn.Linear(3, 2, bias=False))
    with pytest.raises(RuntimeError, match=r"weight has shape \(3, 2\)"):
        layer.load_state_dict({"weight": torch.ones(3, 2)})
    with pytest.raises(RuntimeError, match=r"Missing.*weight"):
        layer.load_state_dict({})


def test_conversion_follows_the_model():
    model, x = network(), torch.randn(3, 64).double()
    assert_close(optimize(copy.deepcopy(model)).double()(x), model.double()(x))


def test_hooks_shared_layers_and_subclasses_survive():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    shared, x = nn.Linear(4, 4), torch.randn(4)
    shared.register_forward_hook(lambda layer, inputs, output: output + 1)
    model = nn.Sequential(shared, Doubling(4, 4), shared)
    expected = model(x)
    assert_close(optimize(optimize(model))(x), expected)
    assert [type(layer).__name__ for layer in model] == ["PackedLinear", "Doubling", "PackedLinear"]


def test_pytorchs_own_transformer():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 6, 32), torch.arange(6) >= torch.tensor([[6], [4]])
    expected = model(x, src_key_padding_mask=padding)
    with torch.no_grad():
        assert_close(optimize(model)(x, src_key_padding_mask=padding)[~padding], expected[~padding])


class ReadsWeight(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 8)

    def forward(self, x):
        return self.layer(x.to(self.layer.weight.dtype)).relu() + self.layer.weight[0]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_compiles_to_one_graph(mode):
    """Stops short of Inductor, which spends a minute in a C++ compiler."""
    model = ReadsWeight()
    compiled = torch.compile(optimize(copy.deepcopy(model)), fullgraph=True, backend="aot_eager")
    with mode():
        for x in (torch.randn(3, 8), torch.randn(5, 8)):
            assert_close(compiled(x), model(x))


def test_a_gradient_is_refused():
    with pytest.raises(RuntimeError, match="for inference, so it has no gradients"):
        optimize(network())(torch.randn(64)).sum().backward()


def test_bad_input_is_named():
    layer = optimize(nn.Linear(3, 2))
    with pytest.raises(ValueError, match=r"shape \(4,\), but the layer takes 3"):
        layer(torch.ones(4))
    with pytest.raises(TypeError, match=r"input is torch\.int64"):
        layer(torch.ones(3, dtype=torch.int64))
    with pytest.raises(ValueError, match="weight is on meta"):
        layer.to("meta")
    with pytest.raises(ValueError, match="packed already"):
        optimize(layer, "int8")
    with pytest.raises(ValueError, match="weights is 'int4'"):
        optimize(layer, "int4")


def test_a_failure_leaves_the_model_as_it_was():
    model = network()
    model[2].weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match=r"2\.weight has a value that is NaN"):
        optimize(model, "int8")
    assert type(model[0]) is nn.Linear


THREADS = """
import os, torch, innertile
torch.set_num_threads(4)
model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Linear(1024, 8))
x = torch.randn(512, 1024).relu()
before = set(os.listdir("/proc/self/task"))
innertile.torch.optimize(model)
with torch.no_grad():
    for rows in (1, 4, 16, 64, 512, 512, 512):
        model(x[:rows])
assert set(os.listdir("/proc/self/task")) == before
"""


def test_runs_on_pytorchs_threads_and_adds_none(run_python, tmp_path):
    run_python("-c", THREADS, INNERTILE_TRACE="trace.json", INNERTILE_THREADS="4")
    events = json.loads((tmp_path / "trace.json").read_text())
    assert len({event["tid"] for event in events if event["ph"] == "X"}) > 1
