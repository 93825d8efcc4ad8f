"""Every language model that transformers has, shrunk, with random weights."""

import copy
import os

import pytest
import torch
from innertile.torch import optimize
from torch_models import SIZES

if not os.environ.get("INNERTILE_TEST_MODELS"):
    pytest.skip(
        "set INNERTILE_TEST_MODELS=1 to spend two minutes on these", allow_module_level=True
    )

from transformers import AutoConfig, AutoModelForCausalLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.usefixtures("seeded_torch", "never_unpacks"),
]

IDS = torch.arange(3, 27).reshape(2, 12)
IS_TOKEN = torch.arange(12) < torch.tensor([[12], [8]])
SMALL = {
    **SIZES,
    **dict.fromkeys(["num_experts", "num_local_experts", "n_routed_experts"], 4),
    **dict.fromkeys(["moe_intermediate_size", "kv_lora_rank", "q_lora_rank"], 32),
    **dict.fromkeys(["n_group", "topk_group", "first_k_dense_replace", "decoder_layers"], 1),
    **{"num_experts_per_tok": 2, "decoder_attention_heads": 4, "eos_token_id": 2},
}


def shrunk(kind):
    usual = AutoConfig.for_model(kind)
    sizes = {name: size for name, size in SMALL.items() if hasattr(usual, name)}
    if "kv_lora_rank" in sizes:
        sizes.pop("head_dim", None)
        sizes["num_key_value_heads"] = sizes["num_attention_heads"]
    config = AutoConfig.for_model(kind, **sizes)
    with torch.device("meta"):
        if AutoModelForCausalLM.from_config(config).num_parameters() > 1e7:
            raise ValueError("it stays large")
    return AutoModelForCausalLM.from_config(config).float().eval()


@torch.no_grad()
def outputs(model):
    torch.manual_seed(0)
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    generated = model.generate(IDS, min_new_tokens=3, max_new_tokens=3, **options)
    padded = model(input_ids=IDS, attention_mask=IS_TOKEN.long()).logits[IS_TOKEN]
    return model(input_ids=IDS).logits, padded, torch.stack(generated.logits)


@pytest.mark.parametrize("kind", MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
def test_prompts_padding_and_generation(kind):
    try:
        expected = outputs(plain := shrunk(kind))
    except Exception:
        pytest.skip("transformers cannot run a small model of this kind with these sizes")
    for ours, theirs in zip(outputs(optimize(copy.deepcopy(plain))), expected, strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm()
