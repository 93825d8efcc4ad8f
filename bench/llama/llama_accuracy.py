"""Compares quantized real models with their f16 selves, with and without the plug-in."""

import argparse
import itertools
import tempfile
from pathlib import Path

from llama_logits import Predictions
from llama_programs import add_common_options, install, parse, run, save

MODELS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "gpt2": "openai-community/gpt2",
}
FORMATS = ("Q4_0", "Q8_0", "Q4_K_M")
MOST_KL_RATIO = 1.05
MOST_PERPLEXITY_CHANGE = 0.005

DOWNLOAD = """
import sys, huggingface_hub, safetensors.torch
tokenizer = ["tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt"]
for name in ["config.json", "model.safetensors", *tokenizer]:
    huggingface_hub.hf_hub_download(sys.argv[1], name, local_dir=sys.argv[2])
# GPT-2's file holds its attention masks too, which the converter refuses.
path = sys.argv[2] + "/model.safetensors"
tensors = safetensors.torch.load_file(path).items()
kept = {name: tensor.clone() for name, tensor in tensors if not name.endswith(".attn.bias")}
safetensors.torch.save_file(kept, path, {"format": "pt"})
"""


def model_file(folder: Path, name: str, kind: str) -> Path:
    path = folder / "models" / f"{name}-{kind.lower()}.gguf"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    if kind == "F16":
        python = install(folder, "converter") / "bin/python"
        script = install(folder, "source") / "convert_hf_to_gguf.py"
        with tempfile.TemporaryDirectory(dir=folder) as download:
            run([python, "-c", DOWNLOAD, MODELS[name], download])
            run([python, script, download, "--outtype", "f16", "--outfile", partial])
    else:
        quantize = install(folder, "host") / "bin/llama-quantize"
        run([quantize, model_file(folder, name, "F16"), partial, kind])
    return partial.rename(path)


def predict(
    options: argparse.Namespace, model: Path, cache: str, plugin: Path | None, logits: Path
) -> Predictions:
    program = install(options.folder, "host") / "bin/llama-perplexity"
    command = [program, "-m", model, "-f", options.text, "-t", options.threads, "--no-warmup"]
    command += ["-c", options.context, "-b", 512, "--chunks", options.chunks]
    run([*command, "-ctk", cache, "-ctv", cache, "--kl-divergence-base", logits], plugin)
    return Predictions.read(logits)


def figures(predictions: Predictions, base: Predictions) -> dict[str, float]:
    divergences = predictions.divergences_from(base)
    return {
        "kl": float(divergences.mean()),
        "kl_error": float(divergences.std() / divergences.size**0.5),
        "perplexity": predictions.perplexity(),
        "f16": base.perplexity(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/accuracy", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["smollm2", "gpt2"])
    parser.add_argument("--formats", nargs="+", type=str.upper, choices=FORMATS, default=FORMATS)
    parser.add_argument(
        "--caches",
        nargs="+",
        type=str.lower,
        default=["f16"],
        help="types of KV cache (default: f16)",
    )
    parser.add_argument("--context", type=int, default=512, help="tokens a chunk (default: 512)")
    parser.add_argument("--chunks", type=int, default=6, help="default: 6")
    parser.add_argument("--text", type=Path, help="default: llama.cpp's CONTRIBUTING.md")
    add_common_options(parser)
    options = parse(parser, "accuracy")
    options.text = options.text or install(options.folder, "source") / "CONTRIBUTING.md"
    if not options.text.is_file():
        parser.error(f"{options.text} is no file")

    print("| model | format | cache | KL, ggml | KL, Innertile | ratio ", end="")
    print("| perplexity, f16 | ggml | Innertile | change | |\n" + "|---" * 11 + "|")
    rows = []
    all_met = True
    for name in options.models:
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            f16 = model_file(options.folder, name, "F16")
            base = predict(options, f16, "f16", None, Path(scratch) / "base")
            for kind, cache in itertools.product(options.formats, options.caches):
                model, logits = model_file(options.folder, name, kind), Path(scratch) / "logits"
                theirs, ours = (
                    figures(predict(options, model, cache, plugin, logits), base)
                    for plugin in (None, options.plugin)
                )
                ratio = ours["kl"] / theirs["kl"]
                change = ours["perplexity"] / theirs["perplexity"] - 1
                met = ratio <= MOST_KL_RATIO and change <= MOST_PERPLEXITY_CHANGE
                all_met &= met
                print(
                    f"| {name} | {kind} | {cache} "
                    f"| {theirs['kl']:.5f} | {ours['kl']:.5f} | {ratio:.3f} "
                    f"| {ours['f16']:.3f} | {theirs['perplexity']:.3f} | {ours['perplexity']:.3f} "
                    f"| {change:+.2%} | {'met' if met else 'MISSED'} |",
                    flush=True,
                )
                settings = {"model": name, "format": kind, "cache": cache}
                rows.append({**settings, "ggml": theirs, "innertile": ours})
                save(options, rows)
    print(f"\nSaved in {options.json}")
    raise SystemExit(0 if all_met else 1)


if __name__ == "__main__":
    main()
