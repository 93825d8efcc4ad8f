"""Real models give the same outputs once optimized. The first run downloads them (0.3 GB)."""

import copy
import os

import pytest
import torch
from innertile.torch import InnertileConfig, optimize
from sentence_transformers import SentenceTransformer
from torch_models import error, formats, with_rounded_weights
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

pytestmark = pytest.mark.usefixtures("seeded_torch", "never_unpacks", "no_gradients")
more_models = pytest.mark.skipif(
    not os.environ.get("INNERTILE_TEST_MODELS"),
    reason="set INNERTILE_TEST_MODELS=1 to download 1.8 GB more",
)

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["The quick brown fox jumps over the lazy dog.", "Matrices are multiplied in tiles."]
# The most that the outputs may differ, as a share of their norm.
ERRORS = {None: 1e-5, "bf16": 0.03, "int8": 0.3, "q8_0": 0.1, "q6_k": 0.25, "q4_0": 0.35}
ERROR_GIVEN_THE_ROUNDED_WEIGHTS = 0.12


def load(kind, name):
    return kind.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name)


def optimized(model, weights=None):
    packed = optimize(copy.deepcopy(model), weights)
    layers = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    assert {f"{name}.weight" for name in layers} <= set(formats(packed))
    return packed


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (MINILM, ERRORS),
        pytest.param("google-bert/bert-base-uncased", [None, "q8_0", "q6_k"], marks=more_models),
    ],
)
def test_encoders(name, options):
    model, tokenizer = load(AutoModel, name)
    tokens = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    expected, rounded = model(**tokens).last_hidden_state, copy.deepcopy(model)
    for weights in options:
        packed = optimized(model, weights)
        actual = packed(**tokens).last_hidden_state
        assert error(actual, expected) < ERRORS[weights], weights
        alike = with_rounded_weights(rounded, packed)(**tokens).last_hidden_state
        # K-quants round 256 activations by one scale, and these models have outliers among them.
        assert error(actual, alike) < ERROR_GIVEN_THE_ROUNDED_WEIGHTS * (
            2 if weights == "q6_k" else 1
        )


def test_sentence_transformers_encodes_and_saves(tmp_path):
    model = SentenceTransformer(MINILM, device="cpu")
    expected = model.encode(SENTENCES, convert_to_tensor=True)
    optimize(model, "q8_0").save(str(tmp_path), create_model_card=False)
    for each in (model, SentenceTransformer(str(tmp_path), device="cpu")):
        assert 0 < error(each.encode(SENTENCES, convert_to_tensor=True), expected) < ERRORS["q8_0"]


def test_sentence_transformers_loads_and_saves_packed(tmp_path):
    options = {"quantization_config": InnertileConfig("q8_0")}
    model = SentenceTransformer(MINILM, device="cpu", model_kwargs=options)
    model.save(str(tmp_path), create_model_card=False)
    expected = optimize(SentenceTransformer(MINILM, device="cpu"), "q8_0").encode(SENTENCES)
    for each in (model, SentenceTransformer(str(tmp_path), device="cpu")):
        assert formats(each)
        assert (each.encode(SENTENCES) == expected).all()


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


@more_models
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_decoders_generate_alike(name):
    model, tokenizer = load(AutoModelForCausalLM, name)
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    tokens = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    options = {"max_new_tokens": 12, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
    expected = model.generate(**tokens, **options)
    assert torch.equal(optimized(model).generate(**tokens, **options), expected)
    exact, rounded = (m(expected[:1]).logits.softmax(-1) for m in (model, optimized(model, "q8_0")))
    moved_probability = (exact - rounded).abs().sum(-1).mean() / 2
    assert moved_probability < 0.15


@more_models
@pytest.mark.parametrize(
    ("name", "key", "shape", "others"),
    [
        ("google/vit-base-patch16-224", "pixel_values", (1, 3, 224, 224), {}),
        (
            "openai/whisper-tiny",
            "input_features",
            (1, 80, 3000),
            {"decoder_input_ids": torch.tensor([[50258, 50259, 50359]])},
        ),
    ],
)
def test_images_and_sound(name, key, shape, others):
    model, inputs = AutoModel.from_pretrained(name), {key: torch.randn(shape), **others}
    expected = model(**inputs).last_hidden_state
    for weights in (None, "q8_0"):
        packed = optimized(model, weights)
        assert error(packed(**inputs).last_hidden_state, expected) < ERRORS[weights]
        assert any("patch" in name for name in formats(packed)) == (key == "pixel_values")
