"""Runs innertile-compile as a user does, links what it makes, and calls that on guarded memory."""

import ctypes
import itertools
import mmap
import os
import subprocess
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("INNERTILE_BUILD_DIR", "build")).resolve()
COMPILER = BUILD / "bin/innertile-compile"

# A, B and the sums.
TYPES = {
    "f32": (np.float32, np.float32, np.float32),
    "f64": (np.float64, np.float64, np.float64),
    "f16": (np.float16, np.float16, np.float32),
    "bf16": (bfloat16, bfloat16, np.float32),
    "i16": (np.int16, np.int16, np.int32),
    "i8": (np.int8, np.int8, np.int32),
    "u8i8": (np.uint8, np.int8, np.int32),
}
# With the last of the CPU flags that each needs.
TARGETS = {
    "x86-64": "sse2",
    "haswell": "avx2",
    "alderlake": "avx_vnni",
    "skylake-avx512": "avx512bw",
    "cascadelake": "avx512_vnni",
    "znver4": "avx512_bf16",
    "neoverse-n1": "asimddp",
    "neoverse-v2": "i8mm",
}
# These repeat another target's code for most types, so only some tests take them.
AMX_TARGETS = {"sapphirerapids": "amx_tile", "graniterapids": "amx_fp16"}
CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()

_libc = ctypes.CDLL(None)
_serials = itertools.count()


def run(*flags):
    return subprocess.run([COMPILER, *map(str, flags)], capture_output=True, timeout=300)


def emit(kind, *flags):
    done = run("--emit", kind, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def refusal(*flags):
    """The one line of a run that must fail and leave the folder as it was."""
    Path("out.o").write_text("previous")
    before = set(Path().iterdir())
    done = run(*flags, "-o", "out.o")
    assert done.returncode in (1, 2)
    assert (set(Path().iterdir()), Path("out.o").read_text()) == (before, "previous")
    message = done.stderr.decode()
    assert message.startswith("innertile-compile: ")
    assert message[:-1].isprintable()
    return message


def guarded(array, at_end=True):
    """A copy that touches an inaccessible page."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in (0, size + page):
        assert _libc.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0) == 0
    start = page + (size - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def random_matrix(rng, shape, dtype):
    """Integers span their range. Floats are small whole numbers, whose sums are exact."""
    if np.dtype(dtype).kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.integers(-4, 5, shape).astype(dtype)


def product(a, b, sums):
    exact = a.astype(np.float64) @ b.astype(np.float64)
    return exact.astype(np.int64).astype(sums)


class Compiled:
    """On a CPU that lacks the target's instructions, their portable models run."""

    def __init__(self, types, shape="?x?x?", *flags, target="haswell"):
        self.types = TYPES[types]
        self.dynamic = [size == "?" for size in shape.split("x")]
        self.flags = [str(flag) for flag in flags]
        stem = Path(f"compiled{next(_serials)}").resolve()
        portable = [] if (TARGETS | AMX_TARGETS)[target] in CPU_FLAGS else ["--portable"]
        common = ["--types", types, "--shape", shape, "--target", target, "-o", f"{stem}.o"]
        done = run(*common, *portable, *flags)
        assert done.returncode == 0, done.stderr
        self.plan = done.stderr.decode()
        self.header = stem.with_suffix(".h").read_text()
        link = ["ld.lld-22", "-shared", f"{stem}.o", "-o", f"{stem}.so"]
        if "libinnertile" in self.header:
            link += [BUILD / "lib/libinnertile.so", "-rpath", BUILD / "lib"]
        subprocess.run(link, check=True)
        self.library = ctypes.CDLL(f"{stem}.so")

    def __call__(self, a, b, c, *operands, at_end=True):
        sizes = itertools.compress((*c.shape, a.shape[1]), self.dynamic)
        a = a.T if "--transpose-a" in self.flags else a
        b = b.T if "--transpose-b" in self.flags else b
        arrays = [guarded(each, at_end) for each in (a, b, c, *operands)]
        pointers = [ctypes.c_void_p(each.ctypes.data) for each in arrays]
        assert self.library.matmul(*pointers, *map(ctypes.c_int64, sizes)) == 0
        return arrays[2]

    def check(self, m, n, k, at_end=True):
        """Compares the plain product with NumPy's."""
        rng = np.random.default_rng([m, n, k])
        a_type, b_type, sums = self.types
        a, b = random_matrix(rng, (m, k), a_type), random_matrix(rng, (k, n), b_type)
        c = np.full((m, n), -1, f"i{np.dtype(sums).itemsize}").view(sums)
        result = self(a, b, c, at_end=at_end)
        np.testing.assert_array_equal(result, product(a, b, sums), err_msg=self.plan)
