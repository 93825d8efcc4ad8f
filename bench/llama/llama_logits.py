"""Reads the predictions that llama-perplexity saves under --kl-divergence-base.

Its printed summary is lost if it exits before its logging thread has run. The file never is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MAGIC = b"_logits_"
ROWS_AT_ONCE = 256


@dataclass
class Predictions:
    """For each token in the second half of each chunk of a text."""

    next_tokens: NDArray[np.int32]
    vocabulary: int
    # Two f32, a scale and an offset, and then a 16-bit log-probability for each token.
    rows: NDArray[np.uint16]

    @classmethod
    def read(cls, path: Path) -> "Predictions":
        data = np.memmap(path, np.uint8, "r")
        if bytes(data[: len(MAGIC)]) != MAGIC:
            raise ValueError(f"{path} was not written by llama-perplexity")
        context, vocabulary, chunks = (int(n) for n in data[8:20].view(np.int32))
        start = 20 + 4 * chunks * context
        tokens = data[20:start].view(np.int32).reshape(chunks, context)
        next_tokens = tokens[:, context // 2 + 1 :].ravel()
        width = 4 + vocabulary + vocabulary % 2
        return cls(
            next_tokens, vocabulary, data[start:].view(np.uint16).reshape(next_tokens.size, width)
        )

    def log_probabilities(self) -> Iterator[NDArray[np.float64]]:
        """Those more than 16 below a row's greatest are given as 16 below."""
        for first in range(0, len(self.rows), ROWS_AT_ONCE):
            rows = self.rows[first : first + ROWS_AT_ONCE]
            scale, offset = rows[:, :4].copy().view(np.float32).astype(np.float64).T
            yield offset[:, None] + scale[:, None] * rows[:, 4 : 4 + self.vocabulary]

    def perplexity(self) -> float:
        scale, offset = self.rows[:, :4].copy().view(np.float32).T
        chosen = self.rows[np.arange(len(self.rows)), 4 + self.next_tokens]
        return float(np.exp(-np.mean(offset + scale * chosen, dtype=np.float64)))

    def divergences_from(self, base: "Predictions") -> NDArray[np.float64]:
        """The Kullback-Leibler divergence for each token."""
        if not np.array_equal(self.next_tokens, base.next_tokens):
            raise ValueError("the predictions are for different texts")
        pairs = zip(base.log_probabilities(), self.log_probabilities(), strict=True)
        # As in llama-perplexity, tokens that the file cannot tell apart are left out.
        return np.concatenate(
            [np.sum(np.exp(p) * (p - q), axis=1, where=p > -16) for p, q in pairs]
        )
