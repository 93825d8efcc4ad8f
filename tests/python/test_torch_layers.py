"""The products that packed weights serve. To unpack a weight is an error in these tests."""

import copy

import innertile
import numpy as np
import pytest
import torch
from innertile.torch import optimize
from operands import assert_same, exact, small
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch_models import MODES, formats, language_model, network, with_rounded_weights

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")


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
        (torch.ones(2, 2, dtype=torch.complex64).conj(), "b is a conjugated view"),
        (torch.ones(2, 2, dtype=torch.complex64).conj().imag, "b is a negated view"),
    ],
)
def test_tensors_that_cannot_serve(b, message):
    with pytest.raises(TypeError, match=message):
        innertile.matmul(torch.ones(2, 2), b)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("mode", MODES)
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


@torch.no_grad()
def test_bad_input_is_named():
    layer = optimize(nn.Linear(3, 2))
    with pytest.raises(ValueError, match=r"shape \(4,\), but the layer takes 3"):
        layer(torch.ones(4))
    with pytest.raises(TypeError, match=r"input is torch\.int64"):
        layer(torch.ones(3, dtype=torch.int64))
    with pytest.raises(ValueError, match="dense tensor on the CPU"):
        layer(torch.ones(3, device="meta"))


PRODUCTS = {
    "x @ w.T": lambda x, w: x @ w.T,
    "w @ x": lambda x, w: w @ x.mT,
    "w @ vector": lambda x, w: w @ x[0, 0],
    "mv": lambda x, w: torch.mv(w, x[0, 0]),
    "mm": lambda x, w: torch.mm(x[0], w.t()),
    "bmm": lambda x, w: torch.bmm(x, w.T.expand(2, -1, -1)),
    "einsum": lambda x, w: torch.einsum("btk,nk->btn", x, w),
    "addmm of a matrix": lambda x, w: torch.addmm(x[0, :, :40], x[1], w.T),
    "keywords": lambda x, w: functional.linear(input=x, weight=w, bias=x[0, 0, :1]),
    "some rows": lambda x, w: functional.linear(x, w[7:30], x[0, 0, :23]),
    "data": lambda x, w: functional.linear(x, w.data.view(40, -1)),
    "vmap": lambda x, w: torch.vmap(lambda row: functional.linear(row, w))(x),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products_made_from_the_weight(name, mode):
    layer, x = nn.Linear(64, 40), torch.randn(2, 5, 64)
    expected = PRODUCTS[name](x, layer.weight.detach())
    weight = optimize(layer).weight
    with mode():
        assert_close(PRODUCTS[name](x, weight), expected)


@pytest.mark.parametrize("weights", ["int8", "q4_0"])
def test_some_rows_have_the_bits_that_they_have_in_the_whole(weights):
    weight, x = optimize(nn.Linear(64, 40), weights).weight, torch.randn(3, 64)
    for rows in (slice(0, 30), slice(20, 40), slice(0, 30), slice(39, 40)):
        assert torch.equal(functional.linear(x, weight[rows]), (x @ weight.T)[:, rows])


@pytest.mark.parametrize("weights", [None, "q8_0"])
def test_autocast(weights):
    model, x = network(), torch.randn(3, 64)
    packed = optimize(copy.deepcopy(model), weights)
    with torch.no_grad(), torch.autocast("cpu"):
        assert_close(packed(x), model(x), atol=0.02, rtol=0)
        assert_close(packed[0](x), model[0](x), atol=0.03, rtol=0)


@pytest.mark.parametrize("layout", [torch.jagged, torch.strided])
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_nested_tensors(layout):
    model, pieces = network(), [torch.randn(3, 64), torch.randn(5, 64)]
    with torch.no_grad():
        expected = [model(piece) for piece in pieces]
        actual = optimize(model)(torch.nested.nested_tensor(pieces, layout=layout))
    assert actual.layout == layout
    assert_close(list(actual.unbind()), expected)


CONVOLUTIONS = [
    (lambda: nn.Conv1d(512, 256, 1), (2, 512, 9)),
    (lambda: nn.Conv2d(512, 257, 1, bias=False, padding="same"), (2, 512, 5, 7)),
    (lambda: nn.Conv2d(512, 256, 1), (512, 5, 7)),
    (lambda: nn.Conv2d(512, 256, 1), (0, 512, 5, 7)),
    (lambda: nn.Conv2d(512, 256, 1, stride=2), (2, 512, 5, 7)),
    (lambda: nn.Conv2d(16, 256, (4, 8), stride=(4, 9)), (2, 16, 13, 29)),
    (lambda: nn.Conv3d(4, 256, (2, 8, 8), stride=(2, 8, 8)), (1, 4, 4, 16, 25)),
]


@pytest.mark.parametrize("weights", [None, "q8_0"])
@pytest.mark.parametrize(("make", "shape"), CONVOLUTIONS)
def test_convolutions_that_are_plain_products(make, shape, weights):
    layer = optimize(make(), weights)
    assert formats(layer) == {"weight": weights or "f32"}
    plain, inputs = with_rounded_weights(make(), layer), [torch.randn(shape)]
    if len(shape) == 4:
        inputs.append(inputs[0].to(memory_format=torch.channels_last))
    for x in inputs:
        actual, expected = layer(x), plain(x)
        assert_close(actual, expected, atol=0.03 if weights else 1e-5, rtol=0)
        assert actual.is_contiguous() == expected.is_contiguous()


@pytest.mark.filterwarnings("ignore:.*packed 0%")
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": (1, 8)},
        {"padding": 1},
        {"groups": 2},
        {"kernel_size": (1, 8), "stride": 8, "dilation": 2},
        {"in_channels": 64},
    ],
)
def test_other_convolutions_are_left(options):
    usual = {"in_channels": 1024, "out_channels": 256, "kernel_size": 1}
    assert formats(optimize(nn.Conv2d(**usual | options))) == {}


def test_the_profiler_names_innertiles_operators():
    model = optimize(language_model("mixtral"), "q8_0")
    convolution = optimize(nn.Conv1d(512, 256, 1))
    with torch.no_grad(), torch.profiler.profile() as profile:
        model(torch.arange(6)[None])
        convolution(torch.ones(1, 512, 2))
    calls = {row.key: row.count for row in profile.key_averages() if "innertile" in row.key}
    assert calls == {
        "innertile::linear": 9,
        "innertile::attention": 2,
        "innertile::experts": 4,
        "innertile::convolution": 1,
    }
