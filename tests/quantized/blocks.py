"""Random weights in each block format, and their values according to the gguf package."""

from dataclasses import dataclass
from enum import IntEnum

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

Later = IntEnum("Later", {"Q2_0": 42})  # than the gguf package
SIZES = {**gguf.GGML_QUANT_SIZES, Later.Q2_0: (64, 18)}
# The offsets of each block's f16 scales. Format.random knows the scales of those that have none.
F16_SCALES = {
    Type.Q4_0: (0,),
    Type.Q4_1: (0, 2),
    Type.Q5_0: (0,),
    Type.Q5_1: (0, 2),
    Type.Q8_0: (0,),
    Type.IQ4_NL: (0,),
    Type.MXFP4: (),
    Type.Q2_K: (80, 82),
    Type.Q3_K: (108,),
    Type.Q4_K: (0, 2),
    Type.Q5_K: (0, 2),
    Type.Q6_K: (208,),
    Type.IQ4_XS: (0,),
    Type.IQ3_S: (0,),
    Type.IQ3_XXS: (0,),
    Type.IQ2_S: (0,),
    Type.IQ2_XS: (0,),
    Type.IQ2_XXS: (0,),
    Type.IQ1_M: (),
    Type.IQ1_S: (0,),
    Type.TQ2_0: (64,),
    Type.TQ1_0: (52,),
    Type.NVFP4: (),
    Later.Q2_0: (0,),
    Type.Q1_0: (0,),
}


@dataclass
class Format:
    type: Type
    rng: np.random.Generator

    @property
    def block(self):
        return SIZES[self.type][0]

    def random(self, *shape, any_scale=False, fill=None):
        """Bytes for weights of shape [..., N, K].

        Scales are all of a like size, so that no block hides another, unless `any_scale` asks for
        every finite exponent. `fill` is one byte for everything but the scales' exponents.
        """
        block_bytes = SIZES[self.type][1]
        count = int(np.prod(shape)) // self.block
        blocks = self.rng.integers(0, 256, (count, block_bytes), np.uint8)
        if fill is not None:
            blocks[:] = fill
        for offset in F16_SCALES[self.type]:
            exponents = self.rng.integers(*((0, 31) if any_scale else (8, 10)), count, np.uint8)
            blocks[:, offset + 1] = (blocks[:, offset + 1] & 0x83) | (exponents << 2)
        if self.type == Type.MXFP4:
            # Above 240, a weight times an activation of 127 could overflow f32.
            blocks[:, 0] = self.rng.integers(*((0, 241) if any_scale else (122, 125)), count)
        if self.type == Type.NVFP4 and not any_scale:
            blocks[:, :4] = self.rng.integers(16, 32, (count, 4))
        if self.type == Type.IQ1_M:
            # The f16 scale is the top four bits of each of the last four 16-bit words.
            exponents = self.rng.integers(*((0, 31) if any_scale else (8, 10)), count, np.uint8)
            blocks[:, 53] = (blocks[:, 53] & 0x3F) | (exponents << 6)
            blocks[:, 55] = (blocks[:, 55] & 0x8F) | (exponents >> 2 << 4)
        return blocks.reshape(*shape[:-1], -1)

    def with_nan_scale(self, block):
        """None where the format has no such thing."""
        block = block.copy()
        if self.type == Type.IQ1_M:
            block[49::2] |= 0xF0
        elif F16_SCALES[self.type]:
            block[F16_SCALES[self.type][0] :][:2] = 0xFF
        else:
            return None
        return block

    def values(self, blocks):
        if self.type not in (Type.Q1_0, Later.Q2_0):
            return gguf.dequantize(blocks, self.type).astype(np.float64)
        # The gguf package cannot decode these two. tests/ggml holds them to ggml's own decoding.
        each = blocks.reshape(-1, 18)
        bits = np.unpackbits(each[:, 2:], axis=1, bitorder="little").astype(np.float64)
        levels = 2 * bits - 1 if self.type == Type.Q1_0 else bits[:, ::2] + 2 * bits[:, 1::2] - 1
        return (each[:, :2].copy().view(np.float16) * levels).reshape(*blocks.shape[:-1], -1)

    def whole_activations(self, *shape):
        """Values that 8 bits hold exactly, whether a block of them is 32 or 256 long."""
        runs = self.rng.integers(-127, 128, (int(np.prod(shape)) // 32, 32))
        peaks = self.rng.integers(0, 32, len(runs))
        runs[np.arange(len(runs)), peaks] = self.rng.choice((-127, 127), len(runs))
        return runs.reshape(shape).astype(np.float32)


def rounding_bound(x, w):
    """The error that f32 arithmetic alone may leave in x @ w.T."""
    return 2.0**-21 * np.abs(x).sum(-1, dtype=np.float64)[..., np.newaxis] * np.abs(w).max(-1)


def assert_within(actual, expected, bound):
    wrong = np.argwhere(~(np.abs(actual - expected) <= bound))
    if len(wrong):
        first = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{len(wrong)} of {expected.size} are wrong; "
            f"{first} is {actual[first]}, not {expected[first]}"
        )


def narrow(values, name):
    """Rounds to "f32", "f16" or "bf16"."""
    values = values.astype(np.float32)
    if name == "bf16":
        return gguf.quantize(values, Type.BF16).view(np.uint16)
    return values.astype(np.float16) if name == "f16" else values


def widen(array):
    if array.dtype == np.uint16:
        array = gguf.dequantize(array.view(np.uint8), Type.BF16)
    return array.astype(np.float64)
