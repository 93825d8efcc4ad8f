"""Optimized recurrent layers, against transformers' own code for them."""

import collections
import copy
import io
import os
import sys
from types import MethodType

import pytest
import torch
from innertile.torch import InnertileConfig, _kernelize, optimize
from torch_models import error, language_model
from transformers import AutoModelForCausalLM, DynamicCache

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*expect little gain"),
    pytest.mark.usefixtures("seeded_torch", "no_gradients", "never_unpacks"),
]

IDS = torch.arange(3, 25).reshape(2, 11)
LEFT_PADDED = (torch.arange(11) >= torch.tensor([[0], [4]])).long()
DELTA = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
SHARED = EXPERTS | {"shared_expert_intermediate_size": 32}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 16, "mamba_d_state": 12, "mamba_chunk_size": 8}
# Each kind of model has the operator of its recurrence, and its sizes.
KINDS = {
    "qwen3_5_text": ("delta_rule", DELTA),
    "qwen3_5_moe_text": ("delta_rule", DELTA | SHARED),
    "qwen3_next": ("delta_rule", DELTA | SHARED | {"linear_value_head_dim": 24}),
    "kimi_linear": (
        "delta_rule",
        EXPERTS
        | {"layer_types": DELTA["layer_types"], "num_key_value_heads": 4, "kv_lora_rank": 32}
        | {"linear_num_heads": 4, "linear_head_dim": 16, "num_local_experts": 4},
    ),
    "mamba2": (
        "selective_scan",
        {"num_heads": 8, "n_groups": 2, "state_size": 12, "chunk_size": 8}
        | {"time_step_limit": (0.6, 0.7)},
    ),
    "granitemoehybrid": (
        "selective_scan",
        MAMBA
        | {"layer_types": DELTA["layer_types"], "num_local_experts": 4}
        | {"shared_intermediate_size": 32},
    ),
    "mamba": (None, {}),
}
EVERY_KIND = pytest.mark.parametrize("kind", KINDS)
BOTH_RULES = pytest.mark.parametrize("kind", ["qwen3_5_text", "mamba2"])


def models(kind, dtype=torch.float32):
    plain = language_model(kind, **KINDS[kind][1])
    for name, parameter in plain.named_parameters():
        # A state that decays slowly shows a mistake in the cache.
        if name.endswith(("A_log", ".D")):
            parameter.normal_(-1, 0.5)
    return plain.to(dtype), optimize(copy.deepcopy(plain))


def first_layer(model):
    return next(module for module in model.modules() if hasattr(module, "A_log"))


def generated(model, ids=IDS, **options):
    options |= {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    return torch.stack(model.generate(ids, min_new_tokens=5, max_new_tokens=5, **options).logits)


def operators(run):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        run()
    names = (event.name.partition("innertile::")[2] for event in profile.events())
    return collections.Counter(
        name for name in names if name.startswith(("causal_conv", "delta_rule", "selective_scan"))
    )


def assert_served(model, kind):
    layers = sum(hasattr(module, "A_log") for module in model.modules())
    calls = operators(lambda: generated(model))
    assert calls.pop("causal_conv") >= layers
    assert calls.pop("causal_conv_update") >= 4 * layers
    assert calls == {name: 5 * layers for name in KINDS[kind][:1] if name}


@EVERY_KIND
def test_prompts_padding_generation_and_beams(kind):
    plain, model = models(kind)
    assert_served(model, kind)
    assert not operators(lambda: generated(plain))
    assert error(model(IDS, use_cache=False).logits, plain(IDS, use_cache=False).logits) < 1e-5
    for options in ({}, {"attention_mask": LEFT_PADDED}, {"num_beams": 3}, {"ids": IDS[:, :1]}):
        assert error(generated(model, **options), generated(plain, **options)) < 1e-5


@EVERY_KIND
def test_a_layer_that_is_served_brings_no_warning(kind, caplog):
    _kernelize._report.cache_clear()
    models(kind)
    assert "slower recurrence" not in caplog.text


@BOTH_RULES
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_cache_is_eagers_and_passes_between_models(kind, dtype):
    plain, model = models(kind, dtype)
    assert_served(model, kind)
    tolerance = 1e-5 if dtype is torch.float32 else 0.04
    for turns in ([model] * 5, [model, plain, model, plain, model], [plain, model] * 3):
        ours, theirs = (DynamicCache(config=plain.config) for _ in range(2))
        for who, ids in zip(turns, IDS.split([2, 1, 6, 1, 1], 1), strict=False):
            assert error(who(ids, cache=ours).logits, plain(ids, cache=theirs).logits) < tolerance
            for name in ("conv_states", "recurrent_states"):
                actual, expected = (getattr(cache.layers[0], name)[0] for cache in (ours, theirs))
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
                assert error(actual, expected) < tolerance


@BOTH_RULES
@pytest.mark.parametrize("drafted", [2, 4])
def test_drafted_tokens_are_taken_back(kind, drafted):
    def logits(model):
        model(IDS[:, :6], cache=(cache := DynamicCache(config=model.config)))
        cache.layers[0].activate_past_recording(drafted)
        for layer in cache.layers[1:]:
            if hasattr(layer, "recurrent_states"):
                layer.activate_past_recording(drafted)
        model(IDS[:, 6:10], cache=cache)
        cache.crop(-2)
        return model(IDS[:, 10:], cache=cache).logits

    assert error(*map(logits, models(kind))) < 1e-5


def test_an_initial_state_is_not_overwritten():
    _, model = models("qwen3_5_text")
    inputs = [*torch.randn(3, 2, 5, 4, 16), *-torch.rand(2, 2, 5, 4)]
    start = torch.randn(2, 4, 16, 16)
    functions = first_layer(model)._kernel_funcs.values()
    rules = [function for function in functions if "delta" in function.kernel_layer_name]
    assert len(rules) == 2
    for rule in rules:
        options = {"initial_state": start.clone(), "output_final_state": True}
        actual = rule(*inputs, **options)
        assert torch.equal(options["initial_state"], start)
        assert max(map(error, actual, type(rule)()(*inputs, **options))) < 1e-5


@pytest.mark.parametrize(
    ("kind", "packing"),
    [
        ("qwen3_5_text", {"cu_seq_lens_q": torch.tensor([0, 4, 11])}),
        ("qwen3_5_text", {"seq_idx": LEFT_PADDED[1:].int()}),
        ("mamba2", {"seq_idx": LEFT_PADDED[1:].int()}),
    ],
)
def test_packed_sequences_are_refused_as_in_eager(kind, packing):
    for model in models(kind):
        with pytest.raises(ValueError, match="packed sequences"):
            first_layer(model)(torch.randn(1, 11, 64), **packing)


@BOTH_RULES
def test_gradients_and_autocast_stay_with_pytorch(kind):
    def gradient(model):
        x = torch.linspace(-1, 1, 640).view(2, 5, 64).requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad(model(inputs_embeds=x).logits.square().sum(), x)[0]

    plain, model = models(kind)
    assert error(gradient(model), gradient(plain)) < 1e-4
    with torch.autocast("cpu"):
        assert not operators(lambda: model(IDS))


@BOTH_RULES
def test_copies_and_pickles(kind):
    _, model = models(kind)
    torch.save(model, file := io.BytesIO())
    file.seek(0)
    for other in (copy.deepcopy(model), torch.load(file, weights_only=False), optimize(model)):
        assert_served(other, kind)
        assert len(first_layer(other)._forward_pre_hooks) == 1
        assert torch.equal(generated(other), generated(model))


@BOTH_RULES
def test_loading_and_changes_of_mode(kind, tmp_path):
    plain, _ = models(kind)
    plain.save_pretrained(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=InnertileConfig())
    assert_served(model, kind)
    assert_served(model.train().eval(), kind)
    assert error(generated(model), generated(plain)) < 1e-5
    excluded = optimize(plain, exclude=["*.linear_attn", "*.mixer"][kind == "mamba2"])
    assert not operators(lambda: excluded(IDS))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("qwen3_5_text", "torch_chunk_gated_delta_rule"),
        ("qwen3_5_text", "causal_conv1d_update"),
        ("qwen3_5_text", "causal_conv1d_forward"),
        ("mamba2", "mamba2_chunk_scan"),
        ("mamba2", "mamba2_selective_state_update"),
    ],
)
@pytest.mark.parametrize("where", ["layer", "module", "forward"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_others_replacements_survive(kind, name, where, when, monkeypatch):
    def theirs(*arguments, **options):
        raise NotImplementedError("theirs ran")

    model = models(kind)[when == "after"]
    layer = first_layer(model)
    home = sys.modules[type(layer).__module__]
    if where == "module":
        monkeypatch.setattr(home, name, theirs)
    else:
        own = layer._kernel_funcs[getattr(home, name).kernel_layer_name]
        target = own if where == "layer" else layer
        target.forward = MethodType(theirs, target)
    with pytest.raises(NotImplementedError, match="theirs ran"):
        generated(optimize(model) if when == "before" else model)


@BOTH_RULES
@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_compiled_graphs_hold_the_operators(kind, compiler):
    if compiler == "inductor" and not os.environ.get("INNERTILE_TEST_MODELS"):
        pytest.skip("set INNERTILE_TEST_MODELS=1 to wait for Inductor")

    def backend(graph, inputs):
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return torch._dynamo.lookup_backend(compiler)(graph, inputs)

    targets = []
    plain, model = models(kind)
    torch.compiler.reset()
    compiled = torch.compile(first_layer(model), backend=backend, fullgraph=True, dynamic=False)
    ours, theirs = (DynamicCache(config=plain.config) for _ in range(2))
    for x in torch.randn(2, 8, 64).split([5, 1, 1, 1], 1):
        assert error(compiled(x, ours), first_layer(plain)(x, theirs)) < 1e-5
    for name in ("causal_conv", "causal_conv_update", KINDS[kind][0]):
        assert f"innertile.{name}.default" in targets
    with torch.enable_grad():
        x = torch.randn(2, 3, 64, requires_grad=True)
        gradients = [torch.autograd.grad(f(x).sum(), x)[0] for f in (compiled, first_layer(plain))]
    assert error(*gradients) < 1e-4


PROGRAM = """
import logging, sys
{prelude}
import innertile, torch, transformers
config = transformers.Mamba2Config(
    vocab_size=32, hidden_size=64, num_heads=8, head_dim=16, num_hidden_layers=2, chunk_size=8
)
model, ids = transformers.Mamba2ForCausalLM(config).eval(), torch.arange(5)[None]
with torch.no_grad():
    expected = model(ids).logits
    actual = innertile.torch.optimize(model)(ids).logits
torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
assert not logging.root.handlers
"""


@pytest.mark.parametrize(("prelude", "warnings"), [("", 0), ("sys.modules['kernels'] = None", 1)])
def test_with_and_without_the_kernels_package(run_python, prelude, warnings):
    done = run_python("-c", PROGRAM.format(prelude=prelude))
    assert done.stderr.count("Mamba2Mixer keeps PyTorch's slower recurrence") == warnings
