"""Every block format on real AArch64 instructions, against the gguf package's dequantization."""

import subprocess

import numpy as np
import pytest
from binding import FIRST_BLOCK_FORMAT
from blocks import F16_SCALES, Format, assert_within, rounding_bound
from compiling import BUILD
from emulating import qemu


@pytest.fixture(scope="module", params=["cortex-a53", "neoverse-n1", "max"])
def multiply(request):
    command = qemu(request.param, BUILD / "arm" / "tests" / "multiply_blocks")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:

        def run(fmt, x, blocks):
            (m, k), (n, row_bytes) = x.shape, blocks.shape
            job = np.array([FIRST_BLOCK_FORMAT + fmt.type, m, n, k, row_bytes], np.int64)
            program.stdin.write(job.tobytes() + blocks.tobytes() + x.tobytes())
            program.stdin.flush()
            return np.frombuffer(program.stdout.read(4 * m * n), np.float32).reshape(m, n)

        yield run
    assert program.returncode == 0


@pytest.fixture(params=F16_SCALES, ids=lambda gguf_type: gguf_type.name.lower())
def fmt(request):
    return Format(request.param, np.random.default_rng(int(request.param)))


def test_every_height_of_tile_decoded_and_expanded(multiply, fmt):
    for k, n, heights in ((2 * fmt.block, 21, range(1, 14)), (8192 + fmt.block, 9, (1, 25))):
        blocks = fmt.random(n, k)
        w = fmt.values(blocks)
        for m in heights:
            x = fmt.whole_activations(m, k)
            assert_within(multiply(fmt, x, blocks), x @ w.T, rounding_bound(x, w))


def test_each_weight_has_its_value_at_any_scale(multiply, fmt):
    blocks = fmt.random(24, 256, any_scale=True)
    w = fmt.values(blocks)
    bound = 127 * 2.0**-20 * np.abs(w).reshape(24, -1, fmt.block).max(-1).repeat(fmt.block, 1)
    x = 127 * np.eye(256, dtype=np.float32)
    assert_within(multiply(fmt, x, blocks), 127 * w.T, bound.T + 1e-42)


def test_the_largest_sums_do_not_wrap(multiply, fmt):
    blocks = np.concatenate([fmt.random(4, 256, fill=byte) for byte in (0, 0x7F, 0x80, 0xFF, None)])
    w = fmt.values(blocks)
    extremes = np.where(w < 0, -127, 127).astype(np.float32)
    for x in (extremes, -extremes, extremes[8:9], extremes[12:13]):
        bound = 8 * rounding_bound(x, np.abs(w).max(keepdims=True))
        assert_within(multiply(fmt, x, blocks), x @ w.T, bound)
