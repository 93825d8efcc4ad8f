"""PyTorch's own attention and transformer layers, against themselves before `optimize`."""

import copy
import pickle

import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch_models import MODES, formats

pytestmark = [
    pytest.mark.usefixtures("seeded_torch", "never_unpacks"),
    pytest.mark.filterwarnings("ignore:.*(nested.tensor|mismatched)"),
]

PADDING = torch.arange(6) >= torch.tensor([[6], [4], [1]])


def pair(model):
    """bf16 holds these weights exactly, and f32 attention would be left to PyTorch."""
    for name, parameter in model.named_parameters():
        if "bias" in name:
            nn.init.normal_(parameter, std=0.2)
        parameter.data = parameter.data.bfloat16().float()
    packed = optimize(copy.deepcopy(model.eval()), "bf16")
    assert list(formats(packed)) == [name for name, p in model.named_parameters() if p.ndim == 2]
    return model, packed


def assert_close(actual, expected):
    """Some CPUs round the activations to bf16 too."""
    torch.testing.assert_close(actual, expected, atol=0.05, rtol=0, equal_nan=True)


def masks(queries):
    later = torch.ones(queries, 6, dtype=torch.bool).triu(1)
    return [
        {},
        {"key_padding_mask": PADDING},
        {"key_padding_mask": PADDING | torch.tensor([[False], [True], [False]])},
        {"attn_mask": later, "is_causal": True},
        {"attn_mask": later, "is_causal": True, "key_padding_mask": PADDING},
        {"attn_mask": torch.randn(12, queries, 6), "key_padding_mask": PADDING * -1e4},
    ]


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("queries", [6, 1, 4, 9])
@pytest.mark.parametrize(
    "options",
    [{"batch_first": True}, {"bias": False}, {"kdim": 24, "vdim": 8}, {"add_bias_kv": True}],
)
def test_multihead_attention(options, queries, need_weights):
    plain, model = pair(nn.MultiheadAttention(32, 4, **options))
    shapes = [(3, queries, 32), (3, 6, plain.kdim), (3, 6, plain.vdim)]
    inputs = [torch.randn(shape).transpose(0, int(not plain.batch_first)) for shape in shapes]
    if queries == 6 and plain.kdim == 32:
        inputs = inputs[:1] * 3
    for mask in masks(queries):
        arguments = mask | {"need_weights": need_weights, "average_attn_weights": queries != 4}
        for mode in MODES:
            with mode():
                assert_close(model(*inputs, **arguments), plain(*inputs, **arguments))


def test_bad_arguments_get_pytorchs_errors():
    model, x = optimize(nn.MultiheadAttention(32, 4), "q8_0"), torch.randn(5, 2, 32)
    with pytest.raises(RuntimeError, match="shape of the 2D attn_mask"):
        model(x, x, x, attn_mask=torch.zeros(5, 1))


class Subclass(nn.TransformerEncoderLayer):
    def forward(self, *args, **kwargs):
        return super().forward(*args, **kwargs)


CHANGES = {
    "none": lambda stack: None,
    "a hook": lambda stack: stack.layers[1].linear1.register_forward_hook(lambda m, x, y: 2 * y),
    "a subclass": lambda stack: setattr(stack.layers[0], "__class__", Subclass),
    "frozen": lambda stack: stack.requires_grad_(False),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
def test_an_encoder_skips_padding_where_pytorch_does(options, change, mode):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, **options)
    plain, model = pair(nn.TransformerEncoder(layer, 2, nn.LayerNorm(32)))
    CHANGES[change](plain)
    CHANGES[change](model)
    x, additive = torch.randn(3, 6, 32), torch.zeros(3, 6).masked_fill(PADDING, -torch.inf)
    for padding in (None, PADDING, PADDING.flip(1), additive):
        with mode():
            assert_close(model(x, None, padding), plain(x, None, padding))


@torch.no_grad()
def test_the_fast_path_has_its_own_idea_of_masks():
    plain, model = pair(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True))
    x, soft = torch.randn(3, 6, 32), torch.randn(6, 6).triu(1)
    for options in ({"is_causal": True}, {"src_mask": soft}):
        assert_close(model(x, **options), plain(x, **options))
    with torch.autocast("cpu"):
        assert_close(model(x).float(), plain(x).float())


@torch.no_grad()
def test_attention_on_a_nested_tensor():
    x = torch.nested.nested_tensor([torch.randn(5, 32), torch.randn(2, 32)])
    results = [each(x, x, x) for each in pair(nn.MultiheadAttention(32, 4, batch_first=True))]
    assert_close(*[(y.unbind(), shares) for y, shares in results])


@torch.no_grad()
def test_such_weights_convert_copy_and_take_writes():
    plain, model = pair(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True))
    x, values = torch.randn(3, 6, 32), torch.randn(64, 32).bfloat16().float() / 8
    for each in (plain, model):
        each.linear1.weight.data = values.clone()
        each.linear2.weight.detach().numpy()[0] = 0
    for copied in (model.to("cpu"), pickle.loads(pickle.dumps(model))):
        assert_close(copied(x, is_causal=True), plain(x, is_causal=True))
    assert_close(model.half()(x.half()).float(), plain(x))
    assert len(formats(model)) == 4


@torch.no_grad()
def test_unrounded_attention_is_packed_only_in_an_encoder_layer():
    plain, x = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval(), torch.randn(3, 6, 32)
    model = optimize(nn.ModuleList([copy.deepcopy(plain), nn.MultiheadAttention(32, 4)]))
    assert [len(formats(each)) for each in model] == [4, 0]
    torch.testing.assert_close(model[0](x, None, PADDING), plain(x, None, PADDING))
    assert len(formats(optimize(model[1].bfloat16()))) == 2


def test_a_whole_transformer_and_its_hooks():
    plain, model = pair(nn.Transformer(32, 4, 1, 1, 64))
    source, target, seen = torch.randn(6, 3, 32), torch.randn(5, 3, 32), {plain: [], model: []}
    later = nn.Transformer.generate_square_subsequent_mask(5)
    for each, outputs in seen.items():
        for part in (*each.encoder.layers[0].children(), each):
            part.register_forward_hook(lambda module, inputs, y, to=outputs: to.append(y))
        with torch.no_grad():
            each(source, target, tgt_mask=later, memory_key_padding_mask=PADDING)
    assert len(seen[model]) == 9
    assert_close(seen[model], seen[plain])
