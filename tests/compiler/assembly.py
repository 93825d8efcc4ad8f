"""Reads LLVM's assembly: functions, their innermost loops and their frames."""

import re
import subprocess
from pathlib import Path

MULTIPLIES = re.compile(r"\t(v?pmadd|vpdp|vdpbf16|vfmadd|mulp[sd]|fmla|smlal|smull|\w+dot|\w+mmla)")


def functions(text):
    found = re.findall(r"^([a-z][\w.]*):\s+(?:#|//) @.*?\n(.*?)^\.Lfunc_end", text, re.M | re.S)
    assert found
    return dict(found)


def innermost_loops(function):
    """LLVM's comments say which loop each basic block is in."""
    blocks = re.split(r"^(?:\.LBB\d+_|(?:#|//) %bb\.)(\d+):", function, flags=re.M)[1:]
    loops = {}
    for number, block in zip(blocks[::2], blocks[1::2], strict=True):
        if "This Inner Loop Header" in block:
            loops[number] = block
    for block in blocks[1::2]:
        if (header := re.search(r"in Loop: Header=BB\d+_(\d+)", block)) and header[1] in loops:
            loops[header[1]] += block
    return list(loops.values())


def hot_loop(function):
    return max(innermost_loops(function), key=lambda loop: len(MULTIPLIES.findall(loop)))


def frame_bytes(function):
    if "sp," in function and "%rsp" not in function:
        return arm_frame_bytes(function)
    pushed = 8 + 8 * len(re.findall(r"\tpushq\t", function))
    aligned = sum(map(int, re.findall(r"andq\t\$-(\d+), %rsp", function)))
    return pushed + aligned + sum(map(int, re.findall(r"subq\t\$(\d+), %rsp", function)))


def arm_frame_bytes(function):
    pushed = sum(map(int, re.findall(r"\[sp, #-(\d+)\]!", function)))
    steps = re.findall(r"\tsub\t(?:sp|x9), (?:sp|x9), #(\d+)(, lsl #12)?", function)
    return 64 + pushed + sum(int(size) << 12 * bool(shift) for size, shift in steps)


def catalogue_in(build):
    """As the build emitted it."""
    shards = (build / "src").glob("catalogue_real_*.s")
    return functions("".join(shard.read_text() for shard in shards))


def file_check(text, checks, *flags):
    Path("checks").write_text(checks)
    done = subprocess.run(
        ["FileCheck-22", "checks", *flags], input=text, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr[:3000]
