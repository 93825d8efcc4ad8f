"""The rule for a packed weight, across PyTorch's own list of operators and their sample inputs.

An operation gives eager's result or raises, and a write to its argument or result is never lost.
"""

import itertools
import os

import pytest
import torch
from innertile.torch import optimize
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

if not os.environ.get("INNERTILE_TEST_MODELS"):
    pytest.skip("set INNERTILE_TEST_MODELS=1 to spend minutes on these", allow_module_level=True)

from torch.testing._internal.common_methods_invocations import op_db

pytestmark = pytest.mark.filterwarnings("ignore")

SAMPLES = 6
# These return memory that nobody has written, but for the last, which needs a GPU.
LEFT_OUT = ("empty", "new_empty", "resize", "jiterator")
OPERATORS = {
    op.full_name: op
    for op in op_db
    if torch.float32 in op.supported_dtypes("cpu") and not op.name.startswith(LEFT_OUT)
}


def can_be_a_weight(x):
    is_dense = isinstance(x, torch.Tensor) and x.layout is torch.strided
    return is_dense and x.dtype is torch.float32 and x.numel() > 0


def layer_holding(x):
    rows = x.reshape(-1, x.shape[-1] if x.ndim else 1)
    layer = nn.Linear(1, 1, bias=False)
    layer.weight = nn.Parameter(rows.clone(memory_format=torch.contiguous_format), False)
    return layer


def fresh(x):
    return x.clone() if isinstance(x, torch.Tensor) else x


def dense(value):
    if not isinstance(value, torch.Tensor):
        return value
    return value.clone() if value.layout is torch.strided else value.to_dense()


def observe(function, leaves, structure, place, prepare):
    """The result, and what the layer computes after the call and after a write to the result."""
    layer = prepare(layer_holding(leaves[place]))
    leaves = [fresh(leaf) for leaf in leaves]
    leaves[place] = layer.weight.data.view(leaves[place].shape)
    args, kwargs = tree_unflatten(leaves, structure)
    torch.manual_seed(0)
    results = tree_leaves(function(*args, **kwargs))
    probe = torch.eye(layer.weight.shape[1])
    seen = [[dense(result) for result in results], layer(probe)]
    for result in results:
        if can_be_a_weight(result):
            result[(0,) * result.ndim] = 7
    return [*seen, layer(probe)]


def calls(op, sample):
    args = (sample.input, *sample.args)
    yield op.op, args, sample.kwargs
    if op.inplace_variant is not None and not sample.broadcasts_input:
        yield op.inplace_variant, args, sample.kwargs
    if op.supports_out:
        out = op.op(*tree_map(fresh, args), **sample.kwargs)
        if can_be_a_weight(out):
            yield op.op, args, sample.kwargs | {"out": torch.zeros_like(out)}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", OPERATORS)
def test_the_result_is_eagers_and_no_write_is_lost(name, mode):
    op, compared, refusals = OPERATORS[name], 0, []
    for sample in itertools.islice(op.sample_inputs("cpu", torch.float32), SAMPLES):
        for function, args, kwargs in calls(op, sample):
            leaves, structure = tree_flatten((args, kwargs))
            for place in (i for i, leaf in enumerate(leaves) if can_be_a_weight(leaf)):
                with mode():
                    try:
                        expected = observe(function, leaves, structure, place, lambda x: x)
                    except (RuntimeError, TypeError, IndexError):
                        continue
                    try:
                        actual = observe(function, leaves, structure, place, optimize)
                    except (RuntimeError, TypeError, ValueError) as error:
                        refusals.append(str(error))
                        continue
                assert_close(actual, expected, equal_nan=True, atol=1e-3, rtol=1e-4)
                compared += 1
    # A refusal is allowed, but it must be one that names the packed weight.
    assert [refusal for refusal in refusals if "packed" not in refusal] == []
    if not compared and not refusals:
        pytest.skip("no sample has a tensor that a weight could stand for")
