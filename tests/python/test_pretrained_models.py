"""Real models give the same outputs once optimized. The first run downloads them (0.8 GB)."""

import copy

import pytest
import torch
from innertile.torch import optimize
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GPT2Config,
)

SENTENCES = ["The quick brown fox jumps over the lazy dog.", "Matrices are multiplied in tiles."]
# The most that the outputs may differ, as a share of their norm.
ERRORS = {None: 1e-5, "bf16": 0.03, "int8": 0.3, "q8_0": 0.1, "q4_0": 0.35}
ERROR_GIVEN_THE_ROUNDED_WEIGHTS = 0.12


@pytest.fixture(autouse=True)
def _inference():
    with torch.no_grad():
        yield


def load(kind, name):
    return kind.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name)


def optimized(model, weights=None):
    packed = optimize(copy.deepcopy(model), weights)
    assert not {"Linear", "Conv1D"} & {type(layer).__name__ for layer in packed.modules()}
    return packed


def error(actual, expected):
    return float((actual - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2"]
)
def test_encoders(name):
    model, tokenizer = load(AutoModel, name)
    tokens = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    expected = model(**tokens).last_hidden_state
    rounded = copy.deepcopy(model)
    for weights, most in ERRORS.items():
        packed = optimized(model, weights)
        actual = packed(**tokens).last_hidden_state
        assert error(actual, expected) < most, weights
        rounded.load_state_dict(packed.state_dict())
        assert error(actual, rounded(**tokens).last_hidden_state) < ERROR_GIVEN_THE_ROUNDED_WEIGHTS


def test_t5_translates_alike():
    model, tokenizer = load(AutoModelForSeq2SeqLM, "google-t5/t5-small")
    tokens = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt")
    expected = model.generate(**tokens, max_new_tokens=10)
    assert "Das Haus ist wunderbar" in tokenizer.decode(expected[0])
    logits = model(**tokens, decoder_input_ids=expected).logits
    for weights in (None, "int8", "q8_0"):
        packed = optimized(model, weights)
        assert error(packed(**tokens, decoder_input_ids=expected).logits, logits) < ERRORS[weights]
        assert torch.equal(packed.generate(**tokens, max_new_tokens=10), expected)


def test_gpt2_agrees_and_saves(tmp_path):
    model = AutoModelForCausalLM.from_config(GPT2Config(n_layer=2, n_embd=64, n_head=2)).eval()
    tokens = torch.arange(12).reshape(2, 6)
    packed, expected = optimized(model), model(tokens).logits
    assert error(packed(tokens).logits, expected) < ERRORS[None]
    packed.save_pretrained(tmp_path)
    assert error(AutoModelForCausalLM.from_pretrained(tmp_path)(tokens).logits, expected) < 1e-6
