"""Small models with random weights, and ways to compare them."""

import re

import torch
from torch import nn

MODES = [torch.no_grad, torch.inference_mode, torch.enable_grad]
SIZES = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
    "initializer_range": 0.1,
}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
OPTIONS = {
    "bert": {"is_decoder": True},
    "gpt2": {},
    "gpt_oss": EXPERTS | {"sliding_window": 4},
    "llama": {"tie_word_embeddings": True},
    "mamba": {"time_step_rank": 32},
    "mixtral": EXPERTS,
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
}


def network():
    return nn.Sequential(nn.Linear(64, 40), nn.ReLU(), nn.Linear(40, 9, bias=False))


def language_model(kind, **options):
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.for_model(kind, **SIZES | OPTIONS.get(kind, {}) | options)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if name.endswith(("bias", "sinks")) and "dt_proj" not in name:
            nn.init.normal_(parameter, std=0.2)
    return model


def formats(model):
    """The format of each packed parameter, as its repr gives it."""
    named = model.named_parameters(remove_duplicate=False)
    packed = {name: repr(p) for name, p in named if type(p) is not nn.Parameter}
    return {name: re.match(r"PackedWeight\((\w+)", text)[1] for name, text in packed.items()}


def with_rounded_weights(plain, optimized):
    plain.load_state_dict(optimized.state_dict())
    return plain


def error(actual, expected):
    return float((actual.detach() - expected.detach()).norm() / expected.detach().norm())
