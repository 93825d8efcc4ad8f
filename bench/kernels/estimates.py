#!/usr/bin/env python3
"""Prints llvm-mca's estimate of each hot loop, as a share of its intrinsic's bare rate.

These are for CPUs that are not at hand. They assume that every load hits L1.
"""

import argparse
import json
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[2] / "build" / "bin"
TARGETS = {"neoverse-n1": "aarch64", "neoverse-v2": "aarch64", "alderlake": "x86_64"}
DENSE = ("f32", "f64", "f16", "bf16", "i16", "i8", "u8i8")
STEPS_PER_TURN = 8
PEAK_INTRINSICS = 48
SLICE = 32


@dataclass
class Block:
    number: str
    loop: str | None  # the number of its innermost loop's first block
    parent: str | None  # for that first block, the number of the next loop out
    instructions: list[str]


def run(*command: object, stdin: str | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, text=True, stdout=subprocess.PIPE, check=True).stdout


def blocks_of(assembly: str, name: str) -> list[Block]:
    """LLVM's comments say which loop each basic block is in."""
    function = re.findall(rf"^{name}:.*?^\.Lfunc_end", assembly, re.M | re.S)[0]
    pieces = re.split(r"^(?:\.LBB\d+_|(?:#|//) %bb\.)(\d+):", function, flags=re.M)[1:]
    blocks = []
    for number, text in zip(pieces[::2], pieces[1::2], strict=True):
        loops = re.findall(r"Header=BB\d+_(\d+)", text) or [number] * ("Loop Header" in text)
        parents = re.findall(r"Parent Loop BB\d+_(\d+)", text)
        instructions = re.findall(r"^\t[a-z{].*", text, re.M)
        blocks.append(
            Block(
                number, loops[0] if loops else None, parents[-1] if parents else None, instructions
            )
        )
    return blocks


def is_seldom_run(block: Block) -> bool:
    """A prompt's kernel prefetches one line a turn, and only now and then starts on a new run."""
    words = [line.split()[0] for line in block.instructions]
    fetches_more = bool({"prfm", "prefetcht1"} & {*words})
    leaps = words[-1:] in (["b"], ["jmp"])
    return block.number != block.loop and len(words) <= 4 and (fetches_more or leaps)


def hot_loop(blocks: list[Block], inner_turns: int) -> list[str]:
    """One turn of the largest innermost loop; or of the one around it, for several inner turns."""

    def turn(loop: str | None) -> list[str]:
        wanted = [each for each in blocks if each.loop == loop and not is_seldom_run(each)]
        return [line for each in wanted for line in each.instructions]

    parents = {each.parent for each in blocks}
    innermost = [each for each in blocks if each.number == each.loop and each.number not in parents]
    head = max(innermost, key=lambda each: len(turn(each.loop)))
    return turn(head.loop) * inner_turns + (turn(head.parent) if inner_turns > 1 else [])


def cycles(target: str, instructions: list[str]) -> float:
    turns = 50
    flags = [f"-mtriple={TARGETS[target]}", f"-mcpu={target}", f"-iterations={turns}"]
    report = run("llvm-mca-22", *flags, stdin="\n".join(instructions))
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / turns


def emit(target: str, kind: str, name: str) -> str:
    flags = ["--targets", target, "--only", name, "--emit", "asm"]
    return run(PROGRAMS / "innertile-compile", "catalogue", kind, *flags)


def volume(text: str) -> int:
    m, n, k = map(int, re.findall(r"(\d+)x(\d+)x(\d+)", text)[0])
    return m * n * k


@cache
def bare_rate(target: str, intrinsic: str) -> float:
    name = f"peak_{intrinsic}"
    loop = hot_loop(blocks_of(emit(target, "bare", name), name), 1)
    return PEAK_INTRINSICS * volume(intrinsic) / cycles(target, loop)


def estimate(target: str, types: str) -> str:
    shape = "4096x4096x4096" if types in DENSE else "256x8192x2048"
    flags = ["--types", types, "--shape", shape, "--target", target]
    plan = json.loads(run(PROGRAMS / "innertile", "explain", *flags, "--json"))
    intrinsic, tile = plan["intrinsic"], plan["tile"]
    inner_turns = 1
    if types in DENSE:
        assembly = emit(target, "real", f"multiply_{intrinsic}_{tile}_")
        packed = re.findall(r"(?:bf|[fiu])\d+", intrinsic.split("_")[-1])[-1]
        bias = "(?:_unbiased)" if types in ("i8", "u8i8") and packed == "u8" else ""
        name = re.findall(rf"^(multiply_\w+_{packed}_panels{bias}):", assembly, re.M)[0]
        depth = STEPS_PER_TURN * int(re.findall(r"\dx(\d+)_", intrinsic)[0])
    else:
        assembly = run(PROGRAMS / "innertile-compile", *flags, "--emit", "asm")
        name, block = re.findall(r"^(multiply_\w+_blocks_(\d+)x\w+):", assembly, re.M)[0]
        depth = int(block)
        inner_turns = depth // SLICE
    loop = hot_loop(blocks_of(assembly, name), inner_turns)
    rate = volume(f"{tile}x{depth}") / cycles(target, loop)
    return f"{rate / bare_rate(target, intrinsic):.0%} ({rate:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", help="default: every dense type and block format")
    formats = re.findall(r"^formats:? +(.*)", run(PROGRAMS / "innertile", "info"), re.M)[0].split()
    print("| type |", " | ".join(TARGETS), "|")
    print("|---" * (len(TARGETS) + 1) + "|")
    for types in parser.parse_args().types or [*DENSE, *formats]:
        print(f"| {types} |", " | ".join(estimate(target, types) for target in TARGETS), "|")


if __name__ == "__main__":
    main()
