"""This year's architectures in Q4_K_M's mix. Layers and vocabulary are cut by the same share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gguf import GGMLQuantizationType as Type
from llama_random_models import Model

TAPS = 4
STATE_DEPTH = 128


class Layer:
    def __init__(self, model: Model, index: int, layers: int, width: int) -> None:
        self.model, self.width, self.prefix = model, width, f"blk.{index}."
        # llama-quantize gives more bits to some tensors of the outer layers and of every third.
        eighth = layers // 8
        has_more_bits = not eighth <= index < 7 * layers // 8 or (index - eighth) % 3 == 2
        self.wider = Type.Q6_K if has_more_bits else Type.Q4_K

    def matrix(self, name: str, *shape: int, kind: Type = Type.Q4_K) -> None:
        self.model.blocks(self.prefix + name, kind, *shape)

    def floats(self, name: str, *shape: int, mean: float = 0) -> None:
        self.model.floats(self.prefix + name, *shape, mean=mean)

    def norms(self, *names: str, width: int = 0) -> None:
        for name in names:
            self.model.norm(self.prefix + name, width or self.width)

    def attention(self, heads: int, kv_heads: int, depth: int, *, has_gate: bool = False) -> None:
        self.matrix("attn_q", heads * depth * (2 if has_gate else 1), self.width)
        self.matrix("attn_k", kv_heads * depth, self.width)
        self.matrix("attn_v", kv_heads * depth, self.width, kind=self.wider)
        self.matrix("attn_output", self.width, heads * depth)

    def feed_forward(self, inner: int, suffix: str = "", experts: tuple[int, ...] = ()) -> None:
        self.matrix("ffn_gate" + suffix, *experts, inner, self.width)
        self.matrix("ffn_up" + suffix, *experts, inner, self.width)
        self.matrix("ffn_down" + suffix, *experts, self.width, inner, kind=self.wider)

    def mixture(self, experts: int, inner: int) -> None:
        self.floats("ffn_gate_inp.weight", experts, self.width)
        self.feed_forward(inner, "_exps", (experts,))

    def delta_rule(self, key_heads: int, heads: int) -> None:
        channels = (2 * key_heads + heads) * STATE_DEPTH
        self.matrix("attn_qkv", channels, self.width, kind=self.wider)
        self.matrix("attn_gate", heads * STATE_DEPTH, self.width)
        self.floats("ssm_conv1d.weight", channels, TAPS, mean=1 / TAPS)
        self.floats("ssm_dt.bias", heads, mean=-2)
        self.floats("ssm_a", heads, mean=-0.5)
        self.matrix("ssm_beta", heads, self.width)
        self.matrix("ssm_alpha", heads, self.width)
        self.norms("ssm_norm", width=STATE_DEPTH)
        self.matrix("ssm_out", self.width, heads * STATE_DEPTH)

    def mamba(self, heads: int) -> None:
        inner = 2 * self.width
        channels = inner + 2 * STATE_DEPTH
        self.matrix("ssm_in", inner + channels + heads, self.width)
        self.floats("ssm_conv1d.weight", channels, TAPS, mean=1 / TAPS)
        self.floats("ssm_conv1d.bias", channels)
        self.floats("ssm_dt.bias", heads, mean=-2)
        self.floats("ssm_a", heads, 1, mean=-0.5)
        self.floats("ssm_d", heads, 1, mean=1)
        self.floats("ssm_norm.weight", 1, inner, mean=1)
        self.matrix("ssm_out", self.width, inner)


def add_ends(model: Model, vocabulary: int, width: int, *, is_tied: bool) -> None:
    if is_tied:
        model.blocks("token_embd", Type.Q6_K, vocabulary, width)
    else:
        # Large embeddings keep the tokens apart, so that they choose different experts.
        model.blocks("token_embd", Type.Q4_K, vocabulary, width, gain=200)
        model.blocks("output", Type.Q6_K, vocabulary, width)
    model.norm("output_norm", width)


def describe_recurrence(model: Model, key_heads: int, heads: int, inner: int) -> None:
    model.writer.add_ssm_conv_kernel(TAPS)
    model.writer.add_ssm_state_size(STATE_DEPTH)
    model.writer.add_ssm_group_count(key_heads)
    model.writer.add_ssm_time_step_rank(heads)
    model.writer.add_ssm_inner_size(inner)


def describe_mixture(model: Model, experts: int, inner: int) -> None:
    model.writer.add_expert_count(experts)
    model.writer.add_expert_used_count(8)
    model.writer.add_expert_feed_forward_length(inner)


def write_qwen35(path: Path, layers: int, vocabulary: int, experts: int = 0) -> None:
    """0.8B, or with experts 35B-A3B."""
    width, inner, heads, value_heads = (2048, 512, 16, 32) if experts else (1024, 3584, 8, 16)
    model = Model(path, "qwen35moe" if experts else "qwen35")
    model.describe(layers, width, inner, heads, vocabulary, kv_heads=2, depth=256)
    model.writer.add_rope_dimension_count(64)
    model.writer.add_rope_dimension_sections([11, 11, 10, 0])
    describe_recurrence(model, 16, value_heads, value_heads * STATE_DEPTH)
    if experts:
        describe_mixture(model, experts, inner)
        model.writer.add_expert_shared_feed_forward_length(inner)
    add_ends(model, vocabulary, width, is_tied=not experts)
    for index in range(layers):
        layer = Layer(model, index, layers, width)
        layer.norms("attn_norm", "post_attention_norm")
        if index % 4 == 3:
            layer.attention(heads, 2, 256, has_gate=True)
            layer.norms("attn_q_norm", "attn_k_norm", width=256)
        else:
            layer.delta_rule(16, value_heads)
        layer.feed_forward(inner, "_shexp" if experts else "")
        if experts:
            layer.mixture(experts, inner)
            layer.floats("ffn_gate_inp_shexp.weight", width)
    model.finish()


def write_qwen3_mixture(path: Path, layers: int, vocabulary: int, experts: int) -> None:
    width, inner = 2048, 768
    model = Model(path, "qwen3moe")
    model.describe(layers, width, inner, 32, vocabulary, kv_heads=4, depth=128)
    describe_mixture(model, experts, inner)
    add_ends(model, vocabulary, width, is_tied=False)
    for index in range(layers):
        layer = Layer(model, index, layers, width)
        layer.norms("attn_norm", "ffn_norm")
        layer.attention(32, 4, 128)
        layer.norms("attn_q_norm", "attn_k_norm", width=128)
        layer.mixture(experts, inner)
    model.finish()


def write_granite(path: Path, layers: int, vocabulary: int) -> None:
    width, inner = 1536, 4096
    kv_heads = [4 if index % 10 == min(5, layers - 1) else 0 for index in range(layers)]
    model = Model(path, "granitehybrid")
    model.describe(layers, width, inner, 12, vocabulary, kv_heads=kv_heads, depth=128)
    describe_recurrence(model, 1, 48, 2 * width)
    model.writer.add_rope_scaling_finetuned(False)
    model.writer.add_residual_scale(0.22)
    model.writer.add_embedding_scale(12)
    model.writer.add_logit_scale(6)
    add_ends(model, vocabulary, width, is_tied=True)
    for index in range(layers):
        layer = Layer(model, index, layers, width)
        layer.norms("attn_norm", "ffn_norm")
        if kv_heads[index]:
            layer.attention(12, 4, 128)
        else:
            layer.mamba(48)
        layer.feed_forward(inner)
    model.finish()


def write_gemma4(path: Path, layers: int, vocabulary: int) -> None:
    """Five layers have keys and values of their own, and the rest share those."""
    width, own_layers, side_width = 1536, 5, 256
    inner = [6144 if index < own_layers else 12288 for index in range(layers)]
    has_window = [index % 5 != 4 for index in range(layers)]
    model = Model(path, "gemma4")
    model.describe(layers, width, inner, 8, vocabulary, kv_heads=1, depth=512)
    model.writer.add_sliding_window(512)
    model.writer.add_array("gemma4.attention.sliding_window_pattern", has_window)
    model.writer.add_final_logit_softcapping(30)
    for key, value in {
        "attention.shared_kv_layers": layers - own_layers,
        "attention.key_length_swa": 256,
        "attention.value_length_swa": 256,
        "rope.dimension_count": 512,
        "rope.dimension_count_swa": 256,
        "embedding_length_per_layer_input": side_width,
    }.items():
        model.writer.add_uint32("gemma4." + key, value)
    add_ends(model, vocabulary, width, is_tied=True)
    model.blocks("per_layer_token_embd", Type.Q6_K, vocabulary, layers * side_width)
    model.blocks("per_layer_model_proj", Type.Q4_K, layers * side_width, width)
    model.norm("per_layer_proj_norm", side_width)
    model.floats("rope_freqs.weight", 256, mean=1)
    for index in range(layers):
        layer = Layer(model, index, layers, width)
        depth = 256 if has_window[index] else 512
        layer.norms("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm", "post_norm")
        layer.attention(8, 1, depth)
        # This architecture does not scale its scores, so the queries' weights do.
        layer.floats("attn_q_norm.weight", depth, mean=depth**-0.5)
        layer.norms("attn_k_norm", width=depth)
        layer.feed_forward(inner[index])
        layer.matrix("inp_gate", side_width, width)
        layer.matrix("proj", width, side_width)
        layer.floats("layer_output_scale.weight", 1, mean=1)
    model.finish()


CURRENT_MODELS: dict[str, tuple[str, Callable[[Path], None]]] = {
    "qwen3.5": ("1/3 of Qwen3.5-0.8B", partial(write_qwen35, layers=8, vocabulary=82784)),
    "qwen3.5-moe": (
        "1/10 of Qwen3.5-35B-A3B",
        partial(write_qwen35, layers=4, vocabulary=24832, experts=256),
    ),
    "qwen3-moe": (
        "1/12 of Qwen3-30B-A3B",
        partial(write_qwen3_mixture, layers=4, vocabulary=12672, experts=128),
    ),
    "granite": ("1/4 of a Granite 4 H 1B", partial(write_granite, layers=10, vocabulary=25088)),
    "gemma4": ("2/7 of Gemma 4 E2B", partial(write_gemma4, layers=10, vocabulary=74912)),
}
