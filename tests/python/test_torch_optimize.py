"""What `optimize` chooses to pack, what it says of that, and what it costs the process."""

import copy
import gc
import json
import logging
import weakref

import gguf
import innertile
import pytest
import torch
from innertile.torch import optimize
from operands import assert_same, needs_linux
from torch import nn
from torch.testing import assert_close
from torch_models import formats, language_model, network

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks")


@pytest.mark.parametrize("weights", ["q8_0", "q4_0", "q4_k", "q5_k", "q6_k"])
def test_the_weight_shows_the_rounded_values(weights):
    layer, kind = nn.Linear(512, 5), gguf.GGMLQuantizationType[weights.upper()]
    blocks = innertile.quantize(layer.weight.detach().T, weights).unpack()
    assert_same(optimize(layer, weights).weight.numpy(), gguf.dequantize(blocks, kind))


def test_a_format_that_does_not_fit_falls_back():
    model = nn.Sequential(nn.Linear(256, 96), nn.Linear(96, 40), nn.Linear(40, 3))
    assert list(formats(optimize(model, "q4_k")).values()) == ["q4_k", "q8_0", "int8"]


def test_classes_names_hooks_and_sharing_stay():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    shared, twin, x = nn.Linear(4, 4), nn.Linear(4, 4), torch.randn(4)
    twin.weight = shared.weight
    shared.register_forward_hook(lambda layer, inputs, output: output + 1)
    model = nn.Sequential(shared, Doubling(4, 4), shared, twin)
    expected, text, names = model(x).detach(), repr(model), list(dict(model.named_parameters()))
    assert_close(optimize(optimize(model))(x), expected)
    assert (repr(model), list(dict(model.named_parameters()))) == (text, names)
    assert list(formats(model)) == ["0.weight", "2.weight", "3.weight"]
    assert twin.weight is shared.weight
    assert isinstance(twin.weight, nn.Parameter)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.filterwarnings("error")
def test_references_optimizers_and_outer_ties_follow(mode):
    layer, outer, x = nn.Linear(32, 4), nn.Linear(32, 4), torch.randn(32)
    weight = outer.weight = layer.weight
    weight.register_hook(lambda gradient: gradient)
    optimizer = torch.optim.SGD(layer.parameters(), 1)
    (loss := layer(x).sum()).backward()
    with mode():
        optimize(layer, "q4_0")
    assert layer.weight is weight is outer.weight is optimizer.param_groups[0]["params"][0]
    assert (formats(outer), weight.grad) == ({"weight": "q4_0"}, None)
    weight.data.zero_()
    optimizer.step()
    assert torch.equal(layer(x), layer.bias)
    loss = weight.requires_grad_().clone().sum()
    with pytest.raises(RuntimeError, match="no gradient of its own"):
        loss.backward()


@pytest.mark.parametrize(
    "take",
    [
        nn.Module.state_dict,
        lambda layer: layer.weight[1],
        lambda layer: layer.weight.detach().numpy(),
        lambda layer: layer(torch.ones(32, requires_grad=True)),
    ],
)
def test_what_cannot_follow_a_weight_is_warned_of(take):
    layer = nn.Linear(32, 4)
    _held = take(layer)
    with pytest.warns(UserWarning, match="still holds weight; it keeps the old values"):
        assert formats(optimize(layer)) == {"weight": "f32"}


def test_exclude_takes_patterns_of_module_names():
    model = optimize(language_model("llama"), "q8_0", exclude=["*.0.mlp", "*.[qk]_proj", "lm_head"])
    left = {name.removeprefix("model.") for name, p in model.named_parameters() if p.ndim == 2}
    left -= {name.removeprefix("model.") for name in formats(model)}
    assert left == {"embed_tokens.weight"} | {
        *(f"layers.0.mlp.{name}_proj.weight" for name in ("gate", "up", "down")),
        *(f"layers.{i}.self_attn.{name}_proj.weight" for i in (0, 1) for name in "qk"),
    }
    assert list(formats(optimize(network(), exclude="0"))) == ["2.weight"]
    with pytest.warns(UserWarning, match="'lm_haed', which is no module's name"):
        optimize(network(), exclude=["lm_haed"])


def test_routers_are_never_rounded():
    block = nn.ModuleDict({"gate": nn.Linear(32, 2), "experts": nn.ModuleList([nn.Linear(32, 32)])})
    model = nn.ModuleDict({"block": block, "router": nn.Linear(32, 2), "gate": nn.Linear(32, 32)})
    assert formats(optimize(optimize(model, "q4_0"), "q4_0")) == {
        "block.gate.weight": "f32",
        "block.experts.0.weight": "q4_0",
        "router.weight": "f32",
        "gate.weight": "q4_0",
    }


def test_it_says_what_it_packed_and_what_it_left(caplog):
    model = nn.ModuleDict({"head": nn.Linear(64, 3), "stem": nn.Conv2d(8, 8, 3)})
    with caplog.at_level(logging.DEBUG, "innertile.torch"), pytest.warns(UserWarning) as warned:  # noqa: PT030
        optimize(model, "q8_0")
    assert [str(warning.message) for warning in warned] == [
        f"innertile.torch.optimize {caplog.messages[-1]}; expect little gain"
    ]
    assert "packed 25%" in caplog.messages[-1]
    assert "stem.weight" in caplog.messages[-1]
    assert {"left stem.weight, of a Conv2d", "packed head.weight as q8_0"} <= set(caplog.messages)


@pytest.mark.parametrize(
    ("spoil", "weights", "error", "message"),
    [
        (
            lambda layer: layer.weight.data[0].fill_(torch.nan),
            "int8",
            ValueError,
            "has a value that is NaN",
        ),
        (
            lambda layer: layer.weight.data[0].fill_(1e9),
            "q4_0",
            ValueError,
            "has a value that is too large",
        ),
        (lambda layer: layer.to("meta"), None, ValueError, "is on meta"),
        (lambda layer: layer.double(), "bf16", TypeError, "is torch.float64"),
        (lambda layer: optimize(layer), "int8", ValueError, "is packed already"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(spoil, weights, error, message):
    model = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32))
    spoil(model[2])
    before, attributes = list(model.parameters()), set(vars(model))
    with pytest.raises(error, match=f"2.weight {message}"):
        optimize(model, weights)
    assert all(a is b for a, b in zip(model.parameters(), before, strict=True))
    assert set(vars(model)) == attributes


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Q8_0", "q8_0"),
        (" q4_0", "q4_0"),
        (torch.bfloat16, "bf16"),
        ("bfloat16", "bf16"),
        (torch.int8, "int8"),
        (torch.float32, "f32"),
        ("None", "f32"),
    ],
)
def test_weights_as_people_type_them_and_twice_alike(typed, meant):
    layer = optimize(optimize(nn.Linear(32, 4), typed), meant)
    assert formats(layer) == {"weight": meant}


def test_asking_again_for_the_format_that_a_model_has():
    assert formats(optimize(optimize(nn.Linear(32, 4).bfloat16()), "bf16")) == {"weight": "bf16"}
    assert formats(optimize(optimize(nn.Linear(32, 4), "q4_k"), "q8_0")) == {"weight": "q8_0"}
    model = optimize(language_model("llama"), "q4_0")
    assert formats(model) == formats(optimize(model, "q4_0"))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="weights is 'int4'"):
        optimize(network(), "int4")
    with pytest.raises(TypeError, match="exclude takes patterns of module names, not Linear"):
        optimize(network(), exclude=[nn.Linear(2, 2)])
    with pytest.raises(TypeError, match=r"model must be a torch\.nn\.Module"):
        optimize({})


def test_deleting_a_model_frees_it_at_once():
    model = copy.deepcopy(optimize(network()))
    model(torch.randn(64))
    weight = weakref.ref(model[0].weight)
    gc.disable()
    try:
        del model
        assert weight() is None
    finally:
        gc.enable()


# One process serves these checks, as importing PyTorch takes seconds.
PROCESS = """
import json, os, re, signal, torch, innertile.torch
torch.set_num_threads(4)
seen = {}

def kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(8)))
open("/proc/self/clear_refs", "w").write("5")
before = kilobytes("VmRSS")
innertile.torch.optimize(model)
seen["layers of growth"] = (kilobytes("VmHWM") - before) / (2048 * 2048 * 4 / 1024)

model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Linear(1024, 1024))
innertile.torch.optimize(model[0], "bf16")
innertile.torch.optimize(model[1], "q4_k")
x = torch.randn(512, 1024)
if os.fork() == 0:
    signal.alarm(120)
    model(x).relu()
    os._exit(0)
seen["child's status"] = os.wait()[1]

x.relu()
before = set(os.listdir("/proc/self/task"))
with torch.no_grad():
    for rows in (1, 4, 16, 64, 512, 512, 512):
        model(x[:rows])
seen["new threads"] = len(set(os.listdir("/proc/self/task")) - before)
print(json.dumps(seen))
"""


@needs_linux("fork and /proc")
def test_memory_fork_and_threads(run_python, tmp_path):
    done = run_python(
        "-c", PROCESS, INNERTILE_TRACE="trace.json", INNERTILE_THREADS="4", OPENBLAS_NUM_THREADS="1"
    )
    seen = json.loads(done.stdout)
    assert seen.pop("layers of growth") < 1.5
    assert seen == {"child's status": 0, "new threads": 0}
    events = json.loads((tmp_path / "trace.json").read_text())
    assert len({event["tid"] for event in events if event["ph"] == "X"}) > 1
