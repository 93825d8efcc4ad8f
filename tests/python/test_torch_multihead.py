"""PyTorch's own attention and transformer layers, against themselves before `optimize`."""

import copy

import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch.testing import assert_close
from torch_models import MODES, formats

pytestmark = [
    pytest.mark.usefixtures("seeded_torch", "never_unpacks"),
    pytest.mark.filterwarnings("ignore:.*(nested.tensor|mismatched)"),
]

PADDING = torch.arange(6) >= torch.tensor([[6], [4], [1]])


def pair(model):
    for name, parameter in model.named_parameters():
        if "bias" in name:
            nn.init.normal_(parameter, std=0.2)
    packed = optimize(copy.deepcopy(model.eval()))
    assert list(formats(packed)) == [name for name, p in model.named_parameters() if p.ndim == 2]
    return model, packed


def masks(queries):
    later = torch.ones(queries, 6, dtype=torch.bool).triu(1)
    return [
        {},
        {"key_padding_mask": PADDING},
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
        expected = plain(*inputs, **arguments)
        with torch.inference_mode():
            assert_close(model(*inputs, **arguments), expected)


def test_bad_arguments_get_pytorchs_errors():
    model, x = optimize(nn.MultiheadAttention(32, 4)), torch.randn(5, 2, 32)
    with pytest.raises(RuntimeError, match="shape of the 2D attn_mask"):
        model(x, x, x, attn_mask=torch.zeros(5, 1))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
def test_an_encoder_skips_padding_where_pytorch_does(options, mode):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, **options)
    plain, model = pair(nn.TransformerEncoder(layer, 2, nn.LayerNorm(32)))
    x = torch.randn(3, 6, 32)
    for padding in (None, PADDING, PADDING.flip(1)):
        with mode():
            assert_close(model(x, None, padding), plain(x, None, padding))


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
