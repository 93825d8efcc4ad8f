"""Tiny random models whose tokens are bytes."""

import subprocess

import gguf
import numpy as np

WIDTH, INNER, LAYERS, EXPERTS = 256, 512, 2, 4
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_f16(path, experts):
    rng = np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(1024)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256)
    if experts:
        writer.add_expert_count(EXPERTS)
        writer.add_expert_used_count(2)

    def matrix(name, *shape, dtype=np.float16, gain=1):
        values = gain * rng.standard_normal(shape) / np.sqrt(shape[-1])
        writer.add_tensor(name + ".weight", values.astype(dtype))

    def norm(name):
        writer.add_tensor(name + ".weight", np.ones(WIDTH, np.float32))

    matrix("token_embd", len(TOKENS), WIDTH, gain=16)
    matrix("output", len(TOKENS), WIDTH, gain=2)
    norm("output_norm")
    stack, suffix = ((EXPERTS,), "_exps") if experts else ((), "")
    for block in (f"blk.{layer}." for layer in range(LAYERS)):
        norm(block + "attn_norm")
        norm(block + "ffn_norm")
        for name, rows in (("q", WIDTH), ("k", WIDTH // 2), ("v", WIDTH // 2), ("output", WIDTH)):
            matrix(block + "attn_" + name, rows, WIDTH)
        matrix(block + "ffn_gate" + suffix, *stack, INNER, WIDTH)
        matrix(block + "ffn_up" + suffix, *stack, INNER, WIDTH)
        matrix(block + "ffn_down" + suffix, *stack, WIDTH, INNER)
        if experts:
            matrix(block + "ffn_gate_inp", EXPERTS, WIDTH, dtype=np.float32)
    finish(writer)


def write_model(stock, folder, kind):
    source, path = folder / "source.gguf", folder / f"{kind}.gguf"
    write_f16(source, experts=kind == "MXFP4_MOE")
    command = [stock / "bin/llama-quantize", source, path, kind]
    subprocess.run(command, check=True, capture_output=True)
    return path


def write_adapter(path):
    """A LoRA adapter strong enough to change every prediction."""
    rng = np.random.default_rng(2)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    for part, shape in (("a", (8, INNER)), ("b", (WIDTH, 8))):
        values = 0.1 * rng.standard_normal(shape, np.float32)
        writer.add_tensor(f"blk.0.ffn_down.weight.lora_{part}", values)
    finish(writer)


def write_vision_encoder(path):
    """One layer, in the form of Gemma 3's."""
    rng, width, image, patch = np.random.default_rng(3), 64, 64, 8
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    writer.add_string("clip.projector_type", "gemma3")
    sizes = {"image_size": image, "patch_size": patch, "projection_dim": WIDTH, "block_count": 1}
    sizes |= {
        "embedding_length": width,
        "feed_forward_length": 2 * width,
        "attention.head_count": 2,
    }
    for key, size in sizes.items():
        writer.add_uint32("clip.vision." + key, size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for key in ("image_mean", "image_std"):
        writer.add_array("clip.vision." + key, [0.5] * 3)

    def add(name, *shape, dtype=np.float32):
        writer.add_tensor(name, (0.1 * rng.standard_normal(shape)).astype(dtype))

    add("v.patch_embd.weight", width, 3, patch, patch)
    add("v.position_embd.weight", (image // patch) ** 2, width)
    for name in ("attn_q", "attn_k", "attn_v", "attn_out"):
        add(f"v.blk.0.{name}.weight", width, width, dtype=np.float16)
    add("v.blk.0.ffn_up.weight", 2 * width, width, dtype=np.float16)
    add("v.blk.0.ffn_down.weight", width, 2 * width, dtype=np.float16)
    for name in ("v.blk.0.ln1", "v.blk.0.ln2", "mm.soft_emb_norm"):
        add(name + ".weight", width)
    add("mm.input_projection.weight", width, WIDTH)
    finish(writer)


def write_image(path):
    path.write_bytes(b"P6 64 64 255\n" + np.random.default_rng(4).bytes(64 * 64 * 3))


def multiplied_weights(path):
    tensors = gguf.GGUFReader(path).tensors
    return {t.name: t for t in tensors if len(t.shape) > 1 and t.name != "token_embd.weight"}
