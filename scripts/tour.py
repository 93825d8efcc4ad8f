"""What `make run` shows: three checked products, each against this machine's limit."""

import json
import subprocess
import sys
from typing import Any, NamedTuple


class Limit(NamedTuple):
    """`rate` and `share` name columns of `innertile bench`."""

    rate: str
    share: str
    name: str


ARITHMETIC = Limit("Gop/s", "of peak", "the CPU's peak")
MEMORY = Limit("GB/s", "of DRAM", "memory's bandwidth")
STOPS = [
    ("two 1024×1024 matrices of f32", "f32", "1024x1024x1024", ARITHMETIC),
    ("a model's Q4_K layer, for a 256-token prompt", "q4_k", "256x8192x2048", ARITHMETIC),
    ("the same layer, for one token", "q4_k", "1x8192x2048", MEMORY),
]


def measure(program: str, types: str, shape: str) -> Any:
    """The program checks the result first, and says why if it fails."""
    command = [program, "bench", "--json", "--types", types, "--shape", shape]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        raise SystemExit(1)
    return json.loads(done.stdout)


def main(program: str) -> None:
    for index, (about, types, shape, limit) in enumerate(STOPS):
        run = measure(program, types, shape)
        if index == 0:
            print(f"\n{run['title']}. Each result is checked, and then timed.\n")
        (row,) = run["rows"]
        rate, share = row[limit.rate]["text"], row[limit.share]["median"]
        print(f"  {about:45}{rate:>6} {limit.rate:6}{share:4.0%} of {limit.name}", flush=True)
    print("\nNext, time a llama.cpp model, or any other command, with and without Innertile:\n")
    print(f"  {program} compare -- llama-bench -m model.gguf -r 1")


if __name__ == "__main__":
    main(sys.argv[1])
