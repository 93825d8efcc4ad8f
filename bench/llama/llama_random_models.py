"""GGUF files with the shapes and formats of real models, random weights and no vocabulary."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

# The offset and value of each f16 scale in a block. They keep activations in their usual range.
SCALES = {
    Type.Q4_0: {0: 4e-3},
    Type.Q8_0: {0: 2.5e-4},
    Type.Q4_K: {0: 1e-4, 2: 7.5e-4},
    Type.Q6_K: {208: 6.2e-5},
    Type.MXFP4: {},
}
MXFP4_EXPONENT = 119
HEAD_SIZE = 64


class Model:
    def __init__(self, path: Path, architecture: str) -> None:
        self.writer = gguf.GGUFWriter(path, architecture)
        self.rng = np.random.default_rng(1)

    def describe(self, layers: int, width: int, inner: int, heads: int, vocabulary: int) -> None:
        self.writer.add_block_count(layers)
        self.writer.add_context_length(131072)
        self.writer.add_embedding_length(width)
        self.writer.add_feed_forward_length(inner)
        self.writer.add_head_count(heads)
        self.writer.add_head_count_kv(8)
        self.writer.add_key_length(HEAD_SIZE)
        self.writer.add_value_length(HEAD_SIZE)
        self.writer.add_layer_norm_rms_eps(1e-5)
        self.writer.add_vocab_size(vocabulary)
        self.writer.add_tokenizer_model("none")

    def floats(self, name: str, *shape: int, mean: float = 0) -> None:
        self.writer.add_tensor(name, self.rng.normal(mean, 0.02, shape).astype(np.float32))

    def norm(self, name: str, width: int) -> None:
        self.floats(name + ".weight", width, mean=1)

    def blocks(self, name: str, kind: Type, *shape: int, gain: float = 1) -> None:
        values, size = gguf.GGML_QUANT_SIZES[kind]
        blocks = self.rng.integers(0, 256, (int(np.prod(shape)) // values, size), np.uint8)
        # Signs of both kinds keep the weights' mean at zero.
        signs = self.rng.integers(0, 2, len(blocks), np.uint8) << 7
        for offset, scale in SCALES[kind].items():
            blocks[:, offset : offset + 2] = np.array([gain * scale], np.float16).view(np.uint8)
            blocks[:, offset + 1] |= signs
        if kind == Type.MXFP4:
            blocks[:, 0] = MXFP4_EXPONENT
        self.writer.add_tensor(name + ".weight", blocks.reshape(*shape[:-1], -1), raw_dtype=kind)

    def finish(self) -> None:
        self.writer.write_header_to_file()
        self.writer.write_kv_data_to_file()
        self.writer.write_tensors_to_file()
        self.writer.close()


def write_llama(path: Path, kind: Type, fraction: int = 1) -> None:
    """Llama 3.2 1B, or a fraction of its layers and vocabulary, as llama-quantize mixes it."""
    layers, width, inner, vocabulary = 16 // fraction, 2048, 8192, 128256 // fraction
    model = Model(path, "llama")
    model.describe(layers, width, inner, 32, vocabulary)
    model.blocks("token_embd", kind if kind == Type.Q8_0 else Type.Q6_K, vocabulary, width)
    model.norm("output_norm", width)
    for layer in range(layers):
        wider = Type.Q6_K if kind == Type.Q4_K and layer in (0, 1, 4, 7, 10, 13, 14, 15) else kind
        block = f"blk.{layer}."
        model.norm(block + "attn_norm", width)
        model.blocks(block + "attn_q", kind, width, width)
        model.blocks(block + "attn_k", kind, 8 * HEAD_SIZE, width)
        model.blocks(block + "attn_v", wider, 8 * HEAD_SIZE, width)
        model.blocks(block + "attn_output", kind, width, width)
        model.norm(block + "ffn_norm", width)
        model.blocks(block + "ffn_gate", kind, inner, width)
        model.blocks(block + "ffn_up", kind, inner, width)
        model.blocks(block + "ffn_down", wider, width, inner)
    model.finish()


def write_experts(path: Path) -> None:
    """A twelfth of gpt-oss-20b's layers and vocabulary."""
    layers, width, heads, experts, vocabulary = 2, 2880, 64, 32, 16768
    model = Model(path, "gpt-oss")
    model.describe(layers, width, width, heads, vocabulary)
    model.writer.add_expert_count(experts)
    model.writer.add_expert_used_count(4)
    model.writer.add_expert_feed_forward_length(width)
    model.writer.add_sliding_window(128)
    # Large embeddings keep the tokens apart, so that they choose different experts.
    model.blocks("token_embd", Type.Q8_0, vocabulary, width, gain=200)
    model.blocks("output", Type.Q8_0, vocabulary, width)
    model.norm("output_norm", width)
    for layer in range(layers):
        block = f"blk.{layer}."
        model.norm(block + "attn_norm", width)
        for name, count in (("attn_q", heads), ("attn_k", 8), ("attn_v", 8)):
            model.blocks(block + name, Type.Q8_0, count * HEAD_SIZE, width)
            model.floats(block + name + ".bias", count * HEAD_SIZE)
        model.blocks(block + "attn_output", Type.Q8_0, width, heads * HEAD_SIZE)
        model.floats(block + "attn_output.bias", width)
        model.floats(block + "attn_sinks.weight", heads)
        model.norm(block + "post_attention_norm", width)
        model.floats(block + "ffn_gate_inp.weight", experts, width)
        model.floats(block + "ffn_gate_inp.bias", experts)
        for name in ("ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"):
            model.blocks(block + name, Type.MXFP4, experts, width, width)
            model.floats(block + name + ".bias", experts, width)
    model.finish()


WRITERS: dict[str, Callable[[Path], None]] = {
    "q4_0": partial(write_llama, kind=Type.Q4_0),
    "q8_0": partial(write_llama, kind=Type.Q8_0),
    "q4_k_m": partial(write_llama, kind=Type.Q4_K),
    "q4_0-eighth": partial(write_llama, kind=Type.Q4_0, fraction=8),
    "mxfp4": write_experts,
}


def random_model(folder: Path, name: str) -> Path:
    path = folder / "models" / f"random-{name}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial")
        WRITERS[name](unfinished)
        unfinished.rename(path)
    return path
