import math
import tracemalloc

import hypothesis.strategies as st
import innertile
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from innertile import matmul
from ml_dtypes import bfloat16
from operands import assert_same, exact, needs_linux, normal, small

SERVED = [np.float32, np.float64, np.float16, bfloat16, np.int8, np.int16]


def sums_of(dtype):
    return {np.float64: np.float64, np.int8: np.int32, np.int16: np.int32}.get(dtype, np.float32)


def strided(draw, shape, dtype, steps):
    """An array with its axes in any order in memory, and any of these steps along each."""
    order = draw(st.permutations(range(len(shape))))
    chosen = [draw(st.sampled_from(steps)) for _ in shape]
    sizes = [size * abs(step) if step else 1 for size, step in zip(shape, chosen, strict=True)]
    base = small(*(sizes[axis] for axis in order), dtype=dtype).transpose(
        np.argsort(order).astype(int)
    )
    view = base[(*(slice(None, None, step or 1) for step in chosen), ...)]
    return np.broadcast_to(view, shape) if 0 in chosen else view


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.data(), st.sampled_from(SERVED), st.booleans(), st.booleans())
def test_any_shapes_and_strides_as_numpy(data, dtype, with_out, packed):
    shapes = data.draw(
        mutually_broadcastable_shapes(
            signature=np.matmul.signature, min_side=0, max_side=5, max_dims=3
        )
    )
    a, b = (strided(data.draw, shape, dtype, [1, 2, -1, -3, 0]) for shape in shapes.input_shapes)
    expected = exact(a, b, sums_of(dtype))
    out = strided(data.draw, expected.shape, expected.dtype, [1, 2, -1]) if with_out else None
    result = matmul(a, innertile.pack(b) if packed and b.ndim in (2, 3) else b, out=out)
    assert_same(result, expected)
    assert result is out if with_out else type(result) is type(expected)


@pytest.mark.parametrize("left", [np.complex64, np.complex128])
@pytest.mark.parametrize("right", [np.complex64, ">c16", np.float32, np.float64, np.int8, np.int64])
def test_complex_as_numpy(left, right):
    a = (small(2, 30, 70) + 1j * small(2, 70, 30).mT).astype(left)[:, ::-1]
    b = small(70, 9) - 1j * small(9, 70).T
    b = (b if np.dtype(right).kind == "c" else b.real).astype(right)
    for x, y in (a, b), (b.T, a.mT), (a[0, 0], b[:, 0]):
        assert_same(matmul(x, y), x @ y)


@pytest.mark.parametrize("dtype", SERVED)
def test_large_reversed_operands_are_not_copied(dtype):
    a, b = small(301, 500, dtype=dtype)[::-1], small(203, 1000, dtype=dtype)[:, ::2].T
    out = np.empty((301, 203), sums_of(dtype))
    tracemalloc.start()
    matmul(a, b, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000
    assert_same(out, exact(a, b, out.dtype))


def test_intc_is_int32_although_numpy_may_number_them_apart():
    a, out = small(3, 3, dtype=np.int8), np.empty((3, 3), np.intc)
    innertile.matmul(a, a, out=out, out_dtype=np.int32, bias=np.zeros(3, np.intc))
    assert_same(out, exact(a, a, np.int32))


def test_rows_more_than_2_32_bytes_apart(tmp_path):
    sparse = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(3, 2**30))
    sparse[:, 0] = [1, 2, 3]
    innertile.matmul(sparse[:, :1], np.full((1, 1), 5, np.float32), out=sparse[:, 1:2])
    assert sparse[:, 1].tolist() == [5, 10, 15]
    del sparse  # Windows removes no file that is mapped.
    (tmp_path / "sparse").unlink()


@needs_linux("setrlimit")
def test_refused_memory_is_an_exception_and_the_next_call_works(run_python):
    script = """
import resource, innertile, numpy as np
a, out = np.ones((1000, 1000), np.float32), np.zeros((1000, 1000), np.float32)
innertile.matmul(a[:2, :2], a[:2, :2])
limits = resource.getrlimit(resource.RLIMIT_AS)
for call in (lambda: innertile.matmul(a, a.T, out=out), lambda: innertile.pack(a)):
    resource.setrlimit(resource.RLIMIT_AS, (0, limits[1]))
    try:
        call()
    except MemoryError:
        resource.setrlimit(resource.RLIMIT_AS, limits)
        print(out.max())
print(innertile.matmul(a, a.T, out=out).min())
"""
    assert run_python("-c", script).stdout.split() == ["0.0", "0.0", "1000.0"]


def test_more_batch_axes_than_the_c_interface_has():
    a, b = small(*[2, 1] * 5, 2, 3), small(*[1, 2] * 5, 3, 2)
    assert_same(matmul(a, b), exact(a, b))


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        (np.float16, bfloat16, np.float32),
        (np.float32, np.float64, np.float64),
        (np.int8, np.float16, np.float32),
        (np.float32, np.int16, np.float32),
        (np.int64, np.float32, np.float64),
        (bfloat16, np.uint16, np.float64),
        (np.uint8, np.int8, np.int32),
        (np.int8, np.uint8, np.int32),
        (np.uint8, np.uint8, np.int32),
        (np.int16, np.int8, np.int32),
        (bool, bool, np.int32),
        (">f4", ">f2", np.float32),
    ],
)
def test_promotion_keeps_every_value(left, right, result):
    a, b = small(5, 7, dtype=left), small(7, 3, dtype=right)
    for operand in (a, b):
        if operand.dtype.kind in "iu":
            operand[0, 0] = min(np.iinfo(operand.dtype).max, 2**40 + 1)
    assert_same(matmul(a, b), exact(a, b, result))


def test_other_kinds_of_array(tmp_path):
    a, b = small(6, 4), small(4, 5)
    np.save(tmp_path / "a.npy", a)
    record = np.zeros(a.shape, [("tag", "u1"), ("value", "f4")])
    record["value"] = a
    unaligned = np.frombuffer(b"\0" + a.tobytes(), np.float32, offset=1).reshape(a.shape)
    for kind in (np.load(tmp_path / "a.npy", "r"), record["value"], unaligned, memoryview(a)):
        assert_same(matmul(kind, b), exact(a, b))
    assert_same(matmul(a.tolist(), b), exact(a, b, np.float64))


def test_out_may_be_an_input():
    a = small(70, 70)
    expected = exact(a, a) + a[0]
    assert_same(matmul(a, a, bias=a[0], out=a), expected)


def test_out_may_widen_the_batch():
    a, b = small(2, 3), small(3, 4)
    assert_same(matmul(a, b, out=np.empty((5, 2, 4), "f")), np.stack([exact(a, b)] * 5))


@pytest.mark.parametrize(
    ("operands", "result"),
    [("f4", "f2"), ("f4", bfloat16), ("f4", "f8"), ("f8", "f4"), ("i1", "f4"), ("i2", np.int64)],
)
def test_other_result_types(operands, result):
    a, b = small(5, 300, dtype=operands), small(300, 6, dtype=operands)
    expected = exact(a, b, result)
    assert_same(matmul(a, b, out_dtype=np.dtype(result)), expected)
    assert_same(matmul(a, b, out=np.zeros_like(expected)), expected)


def test_out_dtype_takes_innertiles_names():
    assert matmul(small(2, 2), small(2, 2), out_dtype="f16").dtype == np.float16


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("relu", lambda x: max(x, 0.0)),
        ("gelu", lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2)))),
        ("gelu_tanh", lambda x: x / 2 * (1 + math.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + math.exp(-x))),
    ],
)
def test_epilogue(activation, function):
    a, b, bias = small(9, 5, dtype=np.int8), small(5, 20, dtype=np.int8), normal(40)[::2]
    result = matmul(a, b, out_dtype=np.float32, scale=0.125, bias=bias, activation=activation)
    expected = np.vectorize(function)(exact(a, b, float) / 8 + bias)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_explain_shows_the_plan_and_writes_nothing():
    out = np.zeros((6, 40), np.float32)
    assert "6x40x9" in innertile.explain(small(6, 9), small(9, 40), out=out)
    assert not out.any()


A, B = small(2, 3), small(3, 4)
INTEGERS = {"a": A.astype(np.int8), "b": B.astype(np.int8)}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"b": B.T}, ValueError, r"a \(2, 3\) by b \(4, 3\): inner sizes differ"),
        ({"a": small(2, 2, 3), "b": small(3, 3, 4)}, ValueError, "do not broadcast"),
        ({"a": 2.0}, ValueError, "a is a scalar"),
        ({"a": None}, TypeError, "a has dtype object"),
        ({"a": [[1.0], [1.0, 2.0]]}, TypeError, "a cannot be read"),
        ({"b": B.astype(complex)}, TypeError, "out is float32.* complex128"),
        ({"b": B.astype(complex), "out": None, "bias": 1}, TypeError, "complex .* no bias"),
        ({"a": A.astype(complex), "b": innertile.pack(B)}, TypeError, "real numbers"),
        ({"b": np.ma.array(B)}, TypeError, "b is a masked array"),
        (INTEGERS | {"b": B.astype(int)}, TypeError, "b has dtype int64.*astype"),
        (INTEGERS | {"scale": 0.5}, TypeError, "scale .*out_dtype"),
        (INTEGERS | {"activation": "gelu"}, TypeError, "activation .*out_dtype"),
        (INTEGERS | {"bias": 2**40}, ValueError, "bias .*int32"),
        ({"bias": np.ones(3)}, ValueError, r"bias has shape \(3,\).* 4 columns"),
        ({"bias": 1j}, TypeError, "bias has dtype complex"),
        ({"activation": "tanh"}, ValueError, "activation is 'tanh'"),
        ({"out_dtype": "nonsense"}, TypeError, "out_dtype is 'nonsense'"),
        ({"out_dtype": np.float16}, TypeError, "out has dtype .*out_dtype is float16"),
        ({"out": np.zeros((2, 4), np.int32)}, TypeError, "out is int32"),
        ({"out": np.zeros((4, 2), np.float32)}, ValueError, r"out has shape \(4, 2\)"),
        ({"out": np.broadcast_to(np.float32(0), (2, 4))}, ValueError, "out is read-only"),
        ({"out": [[0.0] * 4] * 2}, TypeError, "out must be an array"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    out = np.full((2, 4), 7, np.int32 if arguments.get("a") is INTEGERS["a"] else np.float32)
    with pytest.raises(error, match=message):
        matmul(**{"a": A, "b": B, "out": out} | arguments)
    assert (out == 7).all()
