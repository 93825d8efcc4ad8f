"""GGUF files with the shapes and formats of real models, random weights and no vocabulary."""

from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

# Where a block has its f16 scales, from ggml-common.h. MXFP4 starts with an exponent instead.
SCALES_AT: dict[Type, tuple[int, ...]] = {
    **dict.fromkeys((Type.Q4_0, Type.Q5_0, Type.Q8_0, Type.IQ4_NL, Type.IQ4_XS), (0,)),
    **dict.fromkeys((Type.IQ3_S, Type.IQ3_XXS, Type.IQ2_S, Type.IQ2_XS, Type.IQ2_XXS), (0,)),
    **dict.fromkeys((Type.Q4_1, Type.Q5_1, Type.Q4_K, Type.Q5_K), (0, 2)),
    Type.IQ1_S: (0,),
    Type.Q2_K: (80, 82),
    Type.Q3_K: (108,),
    Type.Q6_K: (208,),
    Type.MXFP4: (),
}
FORMATS = {kind.name.lower(): kind for kind in (*SCALES_AT, Type.F16, Type.BF16)}
FORMATS["q4_k_m"] = FORMATS.pop("q4_k")
# Of the weights. It keeps activations in their usual range.
DEVIATION = 0.02
MXFP4_EXPONENT = 119
HEAD_SIZE = 64


class Model:
    def __init__(self, path: Path, architecture: str) -> None:
        self.writer = gguf.GGUFWriter(path, architecture)
        self.rng = np.random.default_rng(1)

    def describe(
        self,
        layers: int,
        width: int,
        inner: int | list[int],
        heads: int,
        vocabulary: int,
        kv_heads: int | list[int] = 8,
        depth: int = HEAD_SIZE,
    ) -> None:
        self.writer.add_block_count(layers)
        self.writer.add_context_length(131072)
        self.writer.add_embedding_length(width)
        self.writer.add_feed_forward_length(inner)
        self.writer.add_head_count(heads)
        self.writer.add_head_count_kv(kv_heads)
        self.writer.add_key_length(depth)
        self.writer.add_value_length(depth)
        self.writer.add_layer_norm_rms_eps(1e-5)
        self.writer.add_vocab_size(vocabulary)
        self.writer.add_tokenizer_model("none")

    def floats(self, name: str, *shape: int, mean: float = 0) -> None:
        self.writer.add_tensor(name, self.rng.normal(mean, DEVIATION, shape).astype(np.float32))

    def norm(self, name: str, width: int) -> None:
        self.floats(name + ".weight", width, mean=1)

    def _random_blocks(self, kind: Type, count: int, scale: float) -> NDArray[np.uint8]:
        blocks = self.rng.integers(0, 256, (count, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        # Signs of both kinds keep the weights' mean at zero.
        signs = self.rng.integers(0, 2, count, np.uint8) << 7
        for offset in SCALES_AT[kind]:
            blocks[:, offset : offset + 2] = np.array([scale], np.float16).view(np.uint8)
            blocks[:, offset + 1] |= signs
        if kind == Type.MXFP4:
            blocks[:, 0] = MXFP4_EXPONENT
        return blocks

    def blocks(self, name: str, kind: Type, *shape: int, gain: float = 1) -> None:
        if kind in SCALES_AT:
            scale = gain * DEVIATION / gguf.dequantize(self._random_blocks(kind, 64, 1), kind).std()
            count = int(np.prod(shape)) // gguf.GGML_QUANT_SIZES[kind][0]
            data = self._random_blocks(kind, count, scale).reshape(*shape[:-1], -1)
        else:
            data = gguf.quantize(DEVIATION * self.rng.standard_normal(shape, np.float32), kind)
        self.writer.add_tensor(name + ".weight", data, raw_dtype=kind)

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
    is_wide = kind in (Type.Q8_0, Type.F16, Type.BF16)
    model.blocks("token_embd", kind if is_wide else Type.Q6_K, vocabulary, width)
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
