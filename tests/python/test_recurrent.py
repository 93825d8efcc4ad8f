"""innertile.linear_attention and innertile.causal_conv, against NumPy in float64."""

import numpy as np
import pytest
from innertile import causal_conv, linear_attention
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import as_strided
from operands import assert_same, normal

DTYPES = [np.float32, np.float16, bfloat16]
BATCHES = [(), (2,), (2, 1, 3), (0, 2)]


def attention_oracle(q, k, v, state, log_decay=None, beta=None, scale=None):
    q, k, v, state = (x.astype(np.float64) for x in (q, k, v, state))
    q, k = (np.repeat(x, v.shape[-3] // x.shape[-3], -3) for x in (q, k))
    out = np.empty_like(v)
    for t in range(v.shape[-2]):
        if log_decay is not None:
            columns = log_decay if log_decay.ndim == v.ndim else log_decay[..., None]
            state = state * np.exp(columns[..., t, None, :].astype(np.float64))
        u = v[..., t, :]
        if beta is not None:
            u = beta[..., t, None].astype(np.float64) * (u - (state * k[..., t, None, :]).sum(-1))
        state = state + u[..., None] * k[..., t, None, :]
        out[..., t, :] = (state * q[..., t, None, :]).sum(-1)
    return out * (q.shape[-1] ** -0.5 if scale is None else scale), state


def conv_oracle(x, w, state, bias):
    line = np.concatenate([state.mT, x.astype(np.float64)], -2)
    tokens = x.shape[-2]
    out = sum(line[..., i : i + tokens, :] * tap for i, tap in enumerate(w.astype(np.float64).T))
    return out + bias.astype(np.float64), line[..., tokens:, :].mT


def attention_operands(batch=(2,), tokens=7, dtype=np.float32):
    inputs = {
        "q": normal(*batch, 2, tokens, 20),
        "k": normal(*batch, 2, tokens, 20, seed=1) / 5,
        "v": normal(*batch, 4, tokens, 9),
        "log_decay": -abs(normal(*batch, 4, tokens)),
        "beta": abs(np.tanh(normal(*batch, 4, tokens, seed=1))),
    }
    return {name: x.astype(dtype) for name, x in inputs.items()} | {
        "state": normal(*batch, 4, 9, 20)
    }


def conv_operands(batch=(2,), tokens=7, dtype=np.float32, taps=4):
    inputs = {"x": normal(*batch, tokens, 21), "w": normal(21, taps), "bias": normal(21)}
    return {name: x.astype(dtype) for name, x in inputs.items()} | {
        "state": normal(*batch, 21, taps - 1)
    }


def assert_follows(function, oracle, operands):
    expected, state = oracle(**operands)
    actual = function(**operands)
    assert (actual.dtype, actual.shape) == (np.float32, expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(operands["state"], state, rtol=1e-5, atol=1e-5)


BOTH = pytest.mark.parametrize(
    ("function", "oracle", "make"),
    [
        (linear_attention, attention_oracle, attention_operands),
        (causal_conv, conv_oracle, conv_operands),
    ],
)


@BOTH
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("tokens", [0, 1, 37])
def test_shapes_and_types(function, oracle, make, dtype, batch, tokens):
    assert_follows(function, oracle, make(batch, tokens, dtype))


@BOTH
def test_any_strides(function, oracle, make):
    operands = {name: np.asfortranarray(x) for name, x in make((2, 3, 2)).items()}
    operands["state"] = operands["state"][::-1, ..., ::-1]
    assert_follows(function, oracle, operands)


@pytest.mark.parametrize("beta", [{}, {"beta": None}])
@pytest.mark.parametrize("decay", [{"log_decay": None}, {"log_decay": -abs(normal(2, 4, 7, 20))}])
def test_gates_and_scale(beta, decay):
    operands = attention_operands() | beta | decay | {"scale": 0.7}
    assert_follows(linear_attention, attention_oracle, operands)


@pytest.mark.parametrize("taps", [1, 2, 16])
def test_taps(taps):
    assert_follows(causal_conv, conv_oracle, conv_operands(taps=taps))


def test_no_state_is_a_past_of_zeros():
    operands = conv_operands()
    sums, _ = conv_oracle(**operands | {"state": np.zeros((2, 21, 3))})
    actual = causal_conv(**operands | {"state": None}, activation="silu")
    np.testing.assert_allclose(actual, sums / (1 + np.exp(-sums)), atol=1e-5)


def test_single_tokens_give_a_prompts_bits():
    operands = attention_operands()
    state = operands.pop("state")
    whole = linear_attention(**operands, state=(after := state.copy()))
    for t in range(7):
        token = {name: x[:, :, t : t + 1] for name, x in operands.items()}
        assert_same(linear_attention(**token, state=state), whole[:, :, t : t + 1])
    assert_same(state, after)


@BOTH
def test_out_and_tensors(function, oracle, make):
    import torch

    expected = function(**(arrays := make()))
    for dtype in (np.float16, np.float64):
        out = np.empty(expected.shape, dtype)
        assert function(**make(), out=out) is out
        assert_same(out, expected.astype(dtype))
    tensors = {name: torch.from_numpy(x) for name, x in make().items()}
    out = tensors["v" if "v" in tensors else "x"]
    assert function(**tensors, out=out) is out
    assert_same(out.numpy(), expected)
    assert_same(tensors["state"].numpy(), arrays["state"])


def test_a_state_may_lie_between_an_inputs_values():
    both = normal(2, 21, 10)
    operands = conv_operands() | {"x": both[..., :7].mT, "state": both[..., 7:]}
    assert_follows(causal_conv, conv_oracle, operands)


def assert_refused(function, operands, error, message):
    values = operands["v" if "v" in operands else "x"]
    operands = {"out": np.ones(values.shape, np.float32)} | operands
    before = {name: np.array(operands[name]) for name in ("state", "out")}
    with pytest.raises(error, match=message):
        function(**operands)
    for name, old in before.items():
        assert_same(np.array(operands[name]), old)


@BOTH
def test_each_wrong_shape_and_type_is_named(function, oracle, make):
    for name, x in make().items():
        assert_refused(function, make() | {name: x.astype(float)}, TypeError, f"^{name} has dtype")
        assert_refused(
            function, make() | {name: np.ones((), x.dtype)}, ValueError, f"^{name} has shape"
        )
        if name not in ("v", "x"):
            assert_refused(function, make() | {name: x[:1]}, ValueError, f"^{name} has shape")


@BOTH
def test_states_that_cannot_be_updated(function, oracle, make):
    # These leading axes take several calls of the C interface.
    operands = {name: np.asfortranarray(x) for name, x in make((3, 2)).items()}
    state, name = operands["state"], "v" if "v" in operands else "x"
    shape = operands[name].shape
    memory = normal(4 * state.size + 4 * operands[name].size)
    # Only the last value of the state is shared.
    shared = memory[: state.size].reshape(state.shape)
    other = memory[state.size - 1 :][: operands[name].size].reshape(shape)
    for changes, error, message in [
        ({"state": state.tolist()}, TypeError, "state must be an array"),
        ({"state": np.broadcast_to(state, state.shape)}, ValueError, "state is read-only"),
        ({"state": state.astype(">f4")}, ValueError, "state needs this CPU's byte order"),
        ({"state": as_strided(state, strides=(0, *state.strides[1:]))}, ValueError, "of state"),
        ({"state": shared, name: other}, ValueError, f"state overlaps {name}"),
        ({"state": shared, "out": other}, ValueError, "state overlaps out"),
        ({"out": as_strided(other, strides=(4, *other.strides[1:]))}, ValueError, "of out"),
        ({"out": other[1:]}, ValueError, "out has shape"),
        ({"out": other.astype(np.int32)}, TypeError, "dtype of out"),
    ]:
        assert_refused(function, operands | changes, error, message)


def test_limits_and_options():
    operands, deep = attention_operands(), normal(2, 2, 7, 1025)
    for changes, message in [
        ({"q": deep, "k": deep, "state": normal(2, 4, 9, 1025)}, "depth is 1025"),
        ({"v": normal(2, 3, 7, 9)}, "v has 3 heads"),
        ({"state": operands["state"].mT}, "state has shape"),
        ({"scale": np.inf}, "scale is inf"),
    ]:
        assert_refused(linear_attention, operands | changes, ValueError, message)
    assert_refused(causal_conv, conv_operands(taps=17), ValueError, "taps is 17")
    assert_refused(causal_conv, conv_operands() | {"w": normal(21, 0)}, ValueError, "w has no taps")
    assert_refused(causal_conv, conv_operands() | {"activation": "x"}, ValueError, "activation")
