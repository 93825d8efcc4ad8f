"""Q4_K, Q5_K and Q6_K, decoded by the gguf package."""

import gguf
import innertile
import numpy as np
import pytest
import threadpoolctl
from operands import assert_same, normal

FORMATS = ["q4_k", "q5_k", "q6_k"]
SHAPE = (256, 1024)
SAMPLES = {
    "normal": lambda random: 0.02 * random.normal(size=SHAPE),
    "uniform": lambda random: random.uniform(-1, 1, SHAPE),
    "heavy tails": lambda random: random.standard_t(3, SHAPE),
    "positive": lambda random: random.uniform(1, 2, SHAPE),
    "negative": lambda random: random.uniform(-2, -1, SHAPE),
    "integers": lambda random: random.integers(-3, 4, SHAPE),
    "signs": lambda random: random.choice([-1, 1], SHAPE),
}
# The relative root mean square error of ggml 1.0.0's ggml_quantize_chunk on each sample.
GGML_ERRORS = {
    "normal": [0.07147, 0.03619, 0.01778],
    "uniform": [0.05468, 0.02763, 0.01324],
    "heavy tails": [0.09321, 0.04716, 0.02547],
    "positive": [0.0221, 0.01107, 0.009865],
    "negative": [0.01094, 0.005813, 0.009866],
    "integers": [0.04812, 0.00172, 0.01244],
    "signs": [0.0006987, 0.0004561, 0.005347],
}


def sample(name):
    return SAMPLES[name](np.random.default_rng(0)).astype(np.float32)


def round_trip(columns, format):
    data = innertile.quantize(columns.swapaxes(-1, -2), format).unpack()
    return gguf.dequantize(data, gguf.GGMLQuantizationType[format.upper()])


def error(actual, expected):
    return np.linalg.norm(actual - expected.astype(float)) / np.linalg.norm(expected.astype(float))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", SAMPLES)
def test_the_error_is_within_two_percent_of_ggmls(name, format):
    columns = sample(name)
    most = 1.02 * GGML_ERRORS[name][FORMATS.index(format)]
    assert error(round_trip(columns, format), columns) < most


@pytest.mark.parametrize("format", FORMATS)
def test_the_ends_of_the_range(format):
    columns = normal(2, 3, 512)
    assert not round_trip(0 * columns, format).any()
    assert np.abs(round_trip(columns * np.float32(1e-40), format)).max() < 1e-6
    for scale in (1e-5, 5e5):
        assert error(round_trip(columns * scale, format), columns * scale) < 0.1
    assert round_trip(columns[:, :, :256], format).shape == (2, 3, 256)
    assert innertile.quantize(columns[0, :0].T, format).shape == (512, 0)


@pytest.mark.parametrize("format", FORMATS)
def test_the_bytes_do_not_depend_on_the_threads(format):
    b, results = normal(512, 1100), []
    for threads in (1, 3):
        with threadpoolctl.threadpool_limits(threads):
            results.append(innertile.quantize(b, format.upper()).unpack())
    assert_same(*results)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("b", "message"),
    [
        (normal(288, 2), "K = 288.*multiple of 256"),
        (normal(256, 2) * np.inf, "NaN, or infinite"),
        (normal(256, 2) * 1e9, "too large"),
    ],
)
def test_refusals(b, message, format):
    with pytest.raises(ValueError, match=message):
        innertile.quantize(b, format)
