"""innertile.torch.optimize, against eager PyTorch and other ways to run a model.

The contenders take turns in short rounds. A figure is the median of the rounds' speed ratios to
eager PyTorch, with their range, and the error is relative to eager PyTorch's output.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import accuracy_suite
import attention_suite
import call_overhead
import contenders
import decoder_suite
import encoder_suite
import innertile
import loading_suite
import lora_suite
import torch
import transformers
import variety_suite

Suite = Callable[[str, argparse.Namespace], None]
# These can also be compiled, and set against a baseline.
MODEL_SUITES: dict[str, Suite] = {
    **dict.fromkeys(encoder_suite.MODELS, encoder_suite.run),
    **dict.fromkeys(decoder_suite.MODELS, decoder_suite.run),
    "layers": variety_suite.run,
    "variety": variety_suite.run,
}
SUITES: dict[str, Suite] = {
    "overhead": lambda name, options: call_overhead.run(options.repeat),
    **MODEL_SUITES,
    "attention": attention_suite.run,
    "lora": lora_suite.run,
    "loading": loading_suite.run,
    "accuracy": accuracy_suite.run,
}


def main() -> None:
    parser = argparse.ArgumentParser("bench/pytorch/run", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--weights", nargs="+", choices=[*contenders.WEIGHTS, "all"])
    parser.add_argument("--compile", action="store_true", help="also each with torch.compile")
    parser.add_argument("--baseline", type=Path, help="another build's folder, to run in turns")
    parser.add_argument("--dtype", choices=attention_suite.DTYPES, default="f32", help="a model's")
    parser.add_argument("--caches", nargs="+", choices=attention_suite.FORMATS, help="attention's")
    parser.add_argument("--shapes", nargs="+", help="the encoders' batches, such as 32x128")
    parser.add_argument("--prompt", type=int, help="how many tokens the decoders read")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="only eager")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=16, help="LoRA's")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="one round of one small case")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--repeat", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--is-child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}; choose among {', '.join(SUITES)}")
    if options.quick:
        options.suites, options.shapes, options.rounds = options.suites or ["minilm"], ["1x16"], 1
        options.steps = 1
    if options.baseline and not (options.baseline / "python/innertile").is_dir():
        parser.error(f"{options.baseline} is no build folder with the Python package in it")
    if "all" in (options.weights or ()):
        options.weights = contenders.WEIGHTS
    options.dtype = attention_suite.DTYPES[options.dtype]
    options.peers &= options.dtype == torch.float32 and not options.is_child
    innertile.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    if options.is_child:
        for name in options.suites or SUITES:
            if name in MODEL_SUITES:
                SUITES[name](name, options)
        return
    options.child = options.baseline and contenders.start_child(options.baseline, sys.argv[1:])
    for name in options.suites or SUITES:
        SUITES[name](name, options)


if __name__ == "__main__":
    main()
