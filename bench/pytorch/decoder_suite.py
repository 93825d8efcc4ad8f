"""Language models: reading a prompt, and generating after it with a cache."""

import argparse
import copy
import functools
from typing import Any

import contenders
import torch
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS = 128
NEW_TOKENS = 8
HEADS = {"num_attention_heads": 16, "num_key_value_heads": 8}
# These have random weights, which take as long as trained ones.
SHAPES: dict[str, tuple[str, dict[str, Any]]] = {
    # The narrowest that must be no slower than eager.
    "dense-256": ("llama", {"hidden_size": 256, "intermediate_size": 768, "num_hidden_layers": 8}),
    "dense-0.2b": (
        "llama",
        {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 12},
    ),
    # Qwen3-0.6B's.
    "dense-0.6b": (
        "qwen3",
        {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28}
        | {"vocab_size": 151936, "tie_word_embeddings": True},
    ),
    # Four layers of Qwen3-30B-A3B's widths, with a quarter of its experts.
    "experts-0.8b": (
        "qwen3_moe",
        {"hidden_size": 2048, "moe_intermediate_size": 768, "num_hidden_layers": 4}
        | {"num_experts": 32, "num_experts_per_tok": 8, "vocab_size": 32000},
    ),
}
# Most layers of these are recurrent.
HYBRIDS: dict[str, tuple[str, dict[str, Any]]] = {
    # A sixth of Qwen3.5-0.8B's layers and vocabulary.
    "qwen3.5": (
        "qwen3_5_text",
        {"hidden_size": 1024, "intermediate_size": 3584, "num_hidden_layers": 4}
        | {"num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 256}
        | {"linear_num_key_heads": 16, "linear_num_value_heads": 16}
        | {"linear_key_head_dim": 128, "linear_value_head_dim": 128}
        | {"layer_types": 3 * ["linear_attention"] + ["full_attention"]}
        | {"vocab_size": 248320 // 6, "tie_word_embeddings": True},
    ),
    # A quarter of Granite 4 H 1B's, where nine layers in ten are Mamba-2.
    "mamba2": (
        "granitemoehybrid",
        {"hidden_size": 1536, "shared_intermediate_size": 4096, "num_hidden_layers": 10}
        | {"num_attention_heads": 12, "num_key_value_heads": 4, "num_local_experts": 0}
        | {"mamba_n_heads": 48, "mamba_d_head": 64, "mamba_d_state": 128}
        | {"layer_types": 5 * ["linear_attention"] + ["full_attention"] + 4 * ["linear_attention"]}
        | {"vocab_size": 100352 // 4, "tie_word_embeddings": True},
    ),
}
MODELS = ["smollm2", *SHAPES, *HYBRIDS]


def load(name: str) -> Any:
    if name == "smollm2":
        return AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    kind, sizes = (SHAPES | HYBRIDS)[name]
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **HEADS | sizes)).eval()


def read(model: Any, ids: torch.Tensor, cache: Any = None) -> torch.Tensor:
    logits: torch.Tensor = model(ids, cache=cache, logits_to_keep=1).logits
    return logits


def generate(model: Any, ids: torch.Tensor, prompt: Any) -> torch.Tensor:
    """Every contender is given the same tokens, whatever it would choose."""
    # A cache replaces its tensors as it grows, so a shallow copy leaves the prompt's as they are.
    # Only a recurrent layer's states change in place.
    cache = copy.copy(prompt)
    cache.layers = [
        copy.deepcopy(layer) if hasattr(layer, "recurrent_states") else copy.copy(layer)
        for layer in prompt.layers
    ]
    return torch.cat([read(model, token, cache) for token in torch.split(ids, 1, dim=1)])


def run(name: str, options: argparse.Namespace) -> None:
    eager = load(name).to(options.dtype)
    models = contenders.models(eager, options, ["q4_k"] if name in HYBRIDS else ["None", "q4_0"])
    words = min(32000, eager.config.vocab_size)
    length = options.prompt or PROMPT_TOKENS
    prompt, more = (torch.randint(words, (1, count)) for count in (length, NEW_TOKENS))
    with torch.inference_mode():
        passes = {who: functools.partial(read, model, prompt) for who, model in models.items()}
        contenders.compare(f"{name} reads {length}", passes, options)
        passes = {}
        for who, model in models.items():
            # A growing cache would be compiled anew for each token.
            if not who.endswith(contenders.COMPILED):
                read(model, prompt, cache := DynamicCache(config=model.config))
                passes[who] = functools.partial(generate, model, more, cache)
        contenders.compare(f"{name} generates {NEW_TOKENS}", passes, options)
