"""Compares quantized real models with their f16 selves, with and without the plug-in."""

import argparse
import re
import tempfile
from pathlib import Path

from llama_programs import add_common_options, install, parse, run, save

MODELS = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}
FORMATS = ("Q4_0", "Q8_0", "Q4_K_M")
MOST_KL_RATIO = 1.05
MOST_PERPLEXITY_CHANGE = 0.005

DOWNLOAD = """
import sys, huggingface_hub, safetensors.torch
files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
huggingface_hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=files)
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


def figures(output: str) -> dict[str, float]:
    labels = {"kl": "Mean +KLD", "perplexity": r"Mean PPL\(Q\)", "f16": r"Mean PPL\(base\)"}
    found = {}
    for name, label in labels.items():
        match = re.search(label + r" *: *([\d.]+) ± *([\d.]+)", output)
        if match is None:
            raise SystemExit(f"{output[-2000:]}\nllama-perplexity printed no {name}")
        found[name], found[name + "_error"] = float(match[1]), float(match[2])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/accuracy", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--formats", nargs="+", type=str.upper, choices=FORMATS, default=FORMATS)
    parser.add_argument("--chunks", type=int, default=6, help="of 512 tokens (default: 6)")
    parser.add_argument("--text", type=Path, help="default: llama.cpp's CONTRIBUTING.md")
    add_common_options(parser)
    options = parse(parser, "accuracy")
    text = options.text or install(options.folder, "source") / "CONTRIBUTING.md"
    if not text.is_file():
        parser.error(f"{text} is no file")
    program = install(options.folder, "host") / "bin/llama-perplexity"

    print("| model | format | KL, ggml | KL, Innertile | ratio ", end="")
    print("| perplexity, f16 | ggml | Innertile | change | |\n" + "|---" * 10 + "|")
    rows = []
    all_met = True
    for name in options.models:
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            command = [program, "-t", options.threads, "-c", 512, "-b", 512, "--no-warmup", "-v"]
            command += ["--kl-divergence-base", Path(scratch) / "logits", "-m"]
            f16 = model_file(options.folder, name, "F16")
            run([*command, f16, "-f", text, "--chunks", options.chunks])
            for kind in options.formats:
                compare = [*command, model_file(options.folder, name, kind), "--kl-divergence"]
                theirs, ours = (figures(run(compare, p).stdout) for p in (None, options.plugin))
                ratio = ours["kl"] / theirs["kl"]
                change = ours["perplexity"] / theirs["perplexity"] - 1
                met = ratio <= MOST_KL_RATIO and change <= MOST_PERPLEXITY_CHANGE
                all_met &= met
                print(
                    f"| {name} | {kind} | {theirs['kl']:.5f} | {ours['kl']:.5f} | {ratio:.3f} "
                    f"| {ours['f16']:.3f} | {theirs['perplexity']:.3f} | {ours['perplexity']:.3f} "
                    f"| {change:+.2%} | {'met' if met else 'MISSED'} |",
                    flush=True,
                )
                rows.append({"model": name, "format": kind, "ggml": theirs, "innertile": ours})
                save(options, rows)
    print(f"\nSaved in {options.json}")
    raise SystemExit(0 if all_met else 1)


if __name__ == "__main__":
    main()
