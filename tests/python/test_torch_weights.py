"""A packed weight behaves as a parameter: it can be read, written, converted, copied and saved."""

import copy
import ctypes
import io
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from innertile.torch import optimize
from operands import needs_linux
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close
from torch_models import MODES, formats, network, with_rounded_weights

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")

ROUNDINGS = [None, "bf16", "int8", "q8_0", "q4_0"]
HERE = Path(__file__).parent


def saved_and_loaded(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


def test_another_operation_unpacks_and_warns_once():
    layer = nn.Linear(3, 2)
    original = layer.weight.detach().clone()
    weight = optimize(layer).weight
    assert (weight.shape, weight.dtype, weight.device) == ((2, 3), torch.float32, original.device)
    assert weight.tolist() == original.tolist()
    assert_close(torch.zeros_like(weight), 0 * original)
    with warnings.catch_warnings(record=True, action="always") as warned:
        assert_close(torch.cat([weight.data, weight.T.T * 2]), torch.cat([original, original * 2]))
        assert_close(weight[1, ::2].sum(), original[1, ::2].sum())
        assert_close(torch.ones(2) @ weight, torch.ones(2) @ original)
    assert [str(warning.message)[:22] for warning in warned] == ["`mul` unpacks a weight"]


def add_to_data(layer):
    layer.weight.data += 1


def assign_to_data(layer):
    layer.weight.data = torch.arange(12.0).view(3, 4).T


def zero_by_address(layer):
    row = layer.weight.data[1]
    ctypes.memset(row.data_ptr(), 0, row.nbytes)


WRITES = {
    "in place": lambda layer: layer.weight.mul_(2).add_(1),
    "data +=": add_to_data,
    "data =": assign_to_data,
    "an element": lambda layer: layer.weight.data.__setitem__((1, 2), 5),
    "a mask": lambda layer: layer.weight.__setitem__(torch.eye(4, 3, dtype=torch.bool), 5),
    "a view": lambda layer: layer.weight.T[1:, ::2].zero_(),
    "a chunk": lambda layer: layer.weight.data.chunk(2)[1].fill_(3),
    "out": lambda layer: torch.add(torch.ones(4, 3), 2, out=layer.weight.data),
    "init": lambda layer: nn.init.eye_(layer.weight),
    "foreach": lambda layer: torch._foreach_mul_([layer.weight.data, layer.bias.data], 2),
    "state_dict": lambda layer: layer.state_dict()["weight"].fill_(2),
    "numpy": lambda layer: layer.weight.detach().numpy().fill(2),
    "asarray": lambda layer: np.asarray(layer.weight.data[1]).fill(2),
    "dlpack": lambda layer: torch.from_dlpack(layer.weight.detach()).fill_(2),
    "another type": lambda layer: layer.weight.data.view(torch.int32).zero_(),
    "the storage": lambda layer: layer.weight.data.untyped_storage().fill_(0),
    "the address": zero_by_address,
    "set_": lambda layer: torch.empty(0).set_(layer.weight.data).fill_(2),
    "copy.copy": lambda layer: copy.copy(layer.weight.data).fill_(2),
    "a parameter": lambda layer: setattr(layer, "weight", nn.Parameter(torch.ones(4, 3))),
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", WRITES)
def test_a_write_reaches_the_product(name, mode):
    plain, x = nn.Linear(3, 4), torch.randn(5, 3)
    layer = optimize(copy.deepcopy(plain))
    with mode():
        WRITES[name](plain)
        WRITES[name](layer)
        assert_close(layer(x), plain(x))
    assert_close(layer.weight.clone(), plain.weight)
    assert formats(layer) == ({} if name == "a parameter" else {"weight": "f32"})


@torch.no_grad()
def test_an_array_is_the_weight_for_as_long_as_it_lives():
    layer, x = optimize(nn.Linear(256, 4, bias=False), "q4_k"), torch.randn(256)
    before, array = layer(x), layer.weight.numpy()
    with pytest.warns(UserWarning, match="something holds the memory"):
        assert_close(layer(x), torch.tensor(array) @ x)
    copied = copy.deepcopy(layer)
    del array
    # Nothing was written, so nothing is rounded a second time.
    assert torch.equal(layer(x), before)
    assert torch.equal(copied(x), before)
    array = layer.weight.numpy()
    for value in (1, 2):
        array[:] = value
        assert_close(layer(x), (value * x).sum().expand(4))
    layer.weight.zero_()
    assert not array.any()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_assigned_data_is_the_weight_for_as_long_as_it_lives(mode):
    layer, x = optimize(nn.Linear(32, 4, bias=False), "q4_0"), torch.randn(32)
    with mode():
        flat = torch.randn(200)
        layer.weight.data = flat[8:136].view(4, 32)
        with pytest.warns(UserWarning, match="something holds the memory"):
            assert_close(layer(x), flat[8:136].view(4, 32) @ x)
        flat.data.mul_(2)
        layer.weight.data[1].fill_(3)
        assert_close(layer(x), flat[8:136].view(4, 32) @ x)
        assert flat[40] == 3
        other = nn.Linear(32, 4, bias=False)
        other.weight.data = flat.neg_()[8:136].view(4, 32).clone()
        del flat
        assert torch.equal(layer.weight.clone(), optimize(other, "q4_0").weight.clone())
        assert torch.equal(layer(x), other(x))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.filterwarnings("ignore:something holds the memory")
def test_assigned_data_need_not_be_contiguous(mode):
    model, ids = optimize(tied(lambda weight: weight)), torch.arange(10)
    with mode():
        base = torch.randn(32, 20)
        model[0].weight.data = base.T[::2]
        base.mul_(2)
        assert torch.equal(model[0](ids), base.T[::2])
        model[1].weight[1].fill_(3)
        assert base[:, 2].eq(3).all()
        base[0] = 1
        assert_close(copy.deepcopy(model)(ids), base.T[::2] @ base[:, ::2])
        with pytest.raises(RuntimeError, match="not contiguous, so it has no memory to lend"):
            model[0].weight.numpy()
        expected = base.neg_().T[::2].clone()
        del base
        assert_close(model[1](torch.eye(32)).T, expected)
        assert_close(model[0].weight.numpy(), expected.numpy())


def test_a_view_of_a_packed_weight_cannot_be_assigned():
    weight = optimize(nn.Linear(4, 4)).weight
    for view in (weight.data.T, weight.data[:2]):
        with pytest.raises(RuntimeError, match="cannot share a part or a transpose"):
            weight.data = view


def test_an_assigned_array_is_followed_until_optimize():
    model, array = optimize(tied(lambda weight: weight)), np.ones((10, 32), np.float32)
    model[0].weight.data = torch.from_numpy(array)
    with pytest.warns(UserWarning, match="something holds the memory"):
        assert model(torch.tensor(0))[0] == 32
    array[:] = 3
    assert model(torch.tensor(0))[0] == 32 * 9
    optimize(model)
    array[:] = 0
    assert model(torch.tensor(0))[0] == 32 * 9


def test_assigning_to_each_layer_leaves_only_the_last_unpacked():
    model, storages = optimize(network(), "q8_0"), []
    for layer in model[::2]:
        layer.weight.data = values = torch.randn(layer.weight.shape)
        storages.append(StorageWeakRef(values.untyped_storage()))
        del values
    assert [storage.expired() for storage in storages] == [True, False]


@pytest.mark.parametrize("alias", [lambda weight: weight, torch.Tensor.detach])
def test_a_tied_head_follows_an_address_while_its_tensor_lives(alias):
    model = optimize(tied(lambda weight: weight))
    table = alias(model[0].weight)
    address = table.data_ptr()
    with pytest.warns(UserWarning, match="something holds the memory"):
        assert model[1](torch.ones(32)).any()
    ctypes.memset(address, 0, table.nbytes)
    assert not model[1](torch.ones(32)).any()


@pytest.mark.filterwarnings("ignore:innertile.torch.optimize packed", "ignore:.*still holds")
def test_weights_that_overlap_stay_plain_and_neighbours_do_not():
    model, flat = nn.Sequential(*(nn.Linear(4, 4) for _ in range(5))), torch.randn(3, 4, 4)
    for layer, values in zip(model, [*flat, flat[0].T], strict=False):
        layer.weight = nn.Parameter(values)
    model.register_buffer("row", model[4].weight.data[1])
    assert set(formats(optimize(model))) == {"1.weight", "2.weight"}


def test_copies_keep_a_parameters_attributes():
    weight = optimize(nn.Linear(2, 2)).weight
    weight.no_decay = True
    assert copy.deepcopy(weight).no_decay
    assert saved_and_loaded(weight, weights_only=True).no_decay


def test_memory_that_is_taken_unseen_gives_an_error():
    weight, other = optimize(nn.Linear(3, 2)).weight, torch.empty(0)
    other.data = weight.data
    for use in (other.zero_, other.sum, lambda: torch.utils.dlpack.to_dlpack(weight)):
        with pytest.raises(RuntimeError, match="no plain memory to share"):
            use()


def test_a_shared_weight_refuses_the_writes_that_others_could_not_see():
    model = optimize(network(), "q8_0")
    sent = pickle.loads(ForkingPickler.dumps(model))
    for each in (sent, model.share_memory()):
        assert each[0].weight.is_shared()
        with pytest.raises(RuntimeError, match="shared with other processes"):
            each[0].weight.data.zero_()
        assert not copy.deepcopy(each)[0].weight.data.zero_().clone().any()


BROADCAST = """
import os, torch, torch.distributed as dist, innertile.torch
child = os.fork()
rank = int(child == 0)
torch.manual_seed(0)
layers = [innertile.torch.optimize(torch.nn.Linear(32, 8, bias=False), "q8_0") for _ in range(2)]
mine, first = layers[rank], layers[0].weight.clone()
dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
dist.broadcast(mine.weight.data, 0)
torch.testing.assert_close(mine(torch.eye(32)).T, first, atol=1e-3, rtol=0)
dist.all_reduce(mine.weight.data, async_op=True).wait()
torch.testing.assert_close(mine(torch.eye(32)).T, 2 * first, atol=2e-3, rtol=0)
dist.destroy_process_group()
assert child == 0 or os.wait()[1] == 0
"""


@needs_linux("fork")
def test_collectives_write_to_the_weight(run_python):
    run_python("-c", BROADCAST, GLOO_SOCKET_IFNAME="lo")


def test_a_write_that_cannot_be_packed_loses_nothing():
    layer, x = optimize(nn.Linear(32, 2), "q8_0"), torch.randn(32)
    expected = layer(x)
    with pytest.raises(ValueError, match="new weight has a value that is NaN"):
        layer.weight.fill_(torch.nan)
    with pytest.raises(TypeError, match=r"holds floats of 2 dimensions.*torch\.int8"):
        layer.weight.data = torch.ones(2, 32, dtype=torch.int8)
    with pytest.raises(RuntimeError, match=r"cannot do aten\.t_"):
        layer.weight.t_()
    assert torch.equal(layer(x), expected)


def tied(share):
    model = nn.Sequential(nn.Embedding(10, 32), nn.Linear(32, 10, bias=False))
    model[1].weight = share(model[0].weight)
    return model


@pytest.mark.parametrize("weights", [None, "q4_0"])
@pytest.mark.parametrize("share", [lambda weight: weight, nn.Parameter])
def test_a_tied_embedding_is_exact_and_the_head_follows_it(share, weights):
    model, ids, x = tied(share), torch.arange(10), torch.randn(3, 32)
    table = model[0].weight.detach().clone()
    optimize(model, weights)
    for other in (copy.deepcopy(model), saved_and_loaded(model, weights_only=False), model):
        expected = table.clone()
        for row in (3, 4):
            assert torch.equal(other[0](ids), expected)
            alone = nn.Linear(32, 10, bias=False)
            alone.load_state_dict({"weight": expected})
            assert_close(other[1](x), optimize(alone, weights)(x))
            other[0].weight.data[row] = expected[row] = torch.randn(32)
    assert torch.equal(model.double()[0](ids), expected.double())


@pytest.mark.parametrize("weights", ROUNDINGS)
def test_state_dict_copies_and_pickles(weights):
    model, x = optimize(network(), weights), torch.randn(4, 64)
    expected = model(x)
    assert_close(with_rounded_weights(network(), model)(x), expected, atol=0.01, rtol=0)
    other = with_rounded_weights(optimize(network(), weights), model)
    assert_close(other(x), expected, atol=1e-3, rtol=0)
    assert formats(other) == formats(model)

    copies = [copy.deepcopy(model), saved_and_loaded(model, weights_only=False)]
    copies.append(pickle.loads(pickle.dumps(model)))
    model.load_state_dict(network().state_dict())
    assert not torch.equal(model(x), expected)
    for other in copies:
        assert torch.equal(other(x), expected)
        assert formats(other) == formats(model)


def test_a_saved_state_dict_is_plain_tensors():
    model = optimize(network(), "q8_0")
    expected = {name: value.clone() for name, value in model.state_dict().items()}
    assert_close(saved_and_loaded(model.state_dict(), weights_only=True), expected)
    assert_close(safetensors.torch.load(safetensors.torch.save(model.state_dict())), expected)


def test_a_model_saved_in_version_1_still_opens():
    layer = torch.load(HERE / "model_version_1.pt", weights_only=False)
    assert layer(torch.tensor([1.0, 10.0])).tolist() == [21.5, 43.5]
    assert (type(layer), list(layer.state_dict())) == (nn.Linear, ["weight", "bias"])


def test_a_model_saved_in_version_2_still_opens():
    """An embedding, a Q8_0 layer with a fused ReLU, and a head that is tied to the embedding."""
    model = torch.load(HERE / "model_version_2.pt", weights_only=False)
    assert formats(model) == {"0.weight": "q8_0", "1.weight": "q8_0", "3.weight": "q8_0"}
    assert model[3].weight is model[0].weight
    assert "forward" not in vars(model)
    table = torch.tensor([[127.0], [-63.5]]).expand(2, 32)
    assert torch.equal(model[0](torch.arange(2)), table)
    expected = (table * 127 + 1).relu() @ table.T
    assert_close(model(torch.arange(2)), expected)


@torch.no_grad()
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize("version", [2, 3])
def test_saved_models_that_attend_still_open(version):
    """An encoder and a mixture of experts in Q8_0, with their inputs and eager's outputs."""
    encoder, decoder, inputs, expected = torch.load(
        HERE / f"attention_version_{version}.pt", weights_only=False
    )
    assert not any("forward" in vars(m) for m in (*encoder.modules(), *decoder.modules()))
    with torch.profiler.profile() as profile:
        actual = encoder(inputs[0], None, inputs[1]), decoder(inputs[2]).logits
    calls = {row.key: row.count for row in profile.key_averages()}
    assert (calls["innertile::attention"], calls["innertile::experts"]) == (2, 2)
    assert_close(actual, expected, atol=0.05, rtol=0)


def test_a_later_version_is_refused_by_name():
    restore, (version, fields) = optimize(nn.Linear(2, 2)).weight.store.__reduce__()
    with pytest.raises(ValueError, match=f"format version {version + 1}.*upgrade"):
        restore(version + 1, fields)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("weights", [None, "q8_0"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_conversion_follows_the_model(dtype, weights, mode):
    model, x = optimize(network(), weights), torch.randn(3, 64).to(dtype)
    plain, weight = with_rounded_weights(network(), model).to(dtype), model[0].weight
    with mode():
        assert_close(
            model.to(dtype)(x), plain(x), atol=1e-12 if dtype.itemsize > 2 else 0.02, rtol=0
        )
    assert model[0].weight is weight
    assert (weight.dtype, weight.clone().dtype, len(formats(model))) == (dtype, dtype, 2)
    assert all(p.is_meta for p in model.to("meta").parameters())


@pytest.mark.parametrize("weights", [None, "q8_0"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrower_type_loses_precision_for_good(dtype, weights):
    weight, narrow = optimize(nn.Linear(32, 4), weights).weight, torch.ones(1, dtype=dtype)
    expected = weight.clone().to(dtype).float()
    for copied in (weight.type_as(narrow), weight.to(dtype), torch.as_tensor(weight, dtype=dtype)):
        assert torch.equal(copied.float().clone(), expected)
        assert torch.equal(copied.type_as(expected).clone(), expected)


def test_threads_may_run_a_model_and_move_it_to_where_it_is():
    """sentence-transformers calls `to` in each `encode`."""
    model, x = optimize(network()), torch.randn(9, 64)
    expected, view = model(x), model[0].weight.T
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: model.to("cpu").share_memory()(x[: 1 + i % 9]), range(200))
        assert all(torch.equal(y, expected[: len(y)]) for y in results)
    assert_close(x @ view + model[0].bias, model[0](x))
