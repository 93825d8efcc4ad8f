"""conda-forge's whisper.cpp, whose weights have no names, on real speech and a real model."""

import shutil
import struct
import subprocess

import numpy as np
import pytest
from ggml_paths import install
from ggml_programs import Programs, slow

NAME = "openai/whisper-tiny"
# From the names in transformers to those in whisper.cpp, in order.
RENAMES = {
    "layers.": "blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def integers(*values):
    return struct.pack(f"<{len(values)}i", *values)


def write_whisper(file):
    import transformers

    model = transformers.WhisperModel.from_pretrained(NAME)
    processor, sizes = transformers.WhisperProcessor.from_pretrained(NAME), model.config
    audio = sizes.max_source_positions, sizes.d_model, sizes.encoder_attention_heads
    text = sizes.max_target_positions, sizes.d_model, sizes.decoder_attention_heads
    file.write(b"lmgg" + integers(sizes.vocab_size, *audio, sizes.encoder_layers, *text))
    file.write(integers(sizes.decoder_layers, sizes.num_mel_bins, 1))
    filters = processor.feature_extractor.mel_filters.T.astype(np.float32)
    file.write(integers(*filters.shape) + filters.tobytes() + integers(sizes.eos_token_id))
    for token in range(sizes.eos_token_id):
        spelling = processor.tokenizer.decode([token]).encode()
        file.write(integers(len(spelling)) + spelling)
    for name, tensor in model.state_dict().items():
        for old, new in RENAMES.items():
            name = name.replace(old, new)
        values = tensor.numpy()
        is_half = values.ndim > 1 and "positional" not in name
        if "conv" in name and values.ndim == 1:
            values = values[:, np.newaxis]
        file.write(integers(values.ndim, len(name), is_half, *reversed(values.shape)))
        file.write(name.encode() + values.astype(np.float16 if is_half else np.float32).tobytes())


@slow
@pytest.mark.skipif(shutil.which("espeak-ng") is None, reason="espeak-ng makes the speech")
def test_a_transcript(tmp_path):
    programs, model, speech = (
        Programs(install("whisper"), tmp_path),
        tmp_path / "m",
        tmp_path / "s.wav",
    )
    with model.open("wb") as file:
        write_whisper(file)
    sentence = "The weather is very nice today, and we are going to the market."
    subprocess.run(["espeak-ng", "-s", "140", "-w", speech, sentence], check=True)
    command = ["whisper-cli", "-m", model, "-f", speech, "-t", 2, "--no-timestamps"]
    plain = programs.run(*command, plugin=False).stdout
    assert "market" in plain
    for budget, fate in (("1G", "MiB packed"), ("0", "MiB in place")):
        run = programs.run(*command, INNERTILE_GGML_BUDGET=budget)
        (line,) = (line for line in run.said if line.startswith("serving"))
        assert fate in line
        assert run.stdout == plain
        assert len(run.chunks) > 1000
