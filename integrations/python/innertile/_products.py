"""The signatures of the products. The work, and every check, is in the extension module."""

from typing import Any

from numpy.typing import DTypeLike

from innertile import _core
from innertile._types import Activation, Operand, Tensor
from innertile._weights import Weights


def matmul(
    a: Operand,
    b: Operand | Weights,
    *,
    out: Tensor | None = None,
    out_dtype: DTypeLike | None = None,
    scale: Operand | None = None,
    bias: Operand | None = None,
    activation: Activation | None = None,
) -> Any:
    """Returns activation(scale * (a @ b) + bias), with the shapes of `np.matmul`.

    The result is `out`, or else a NumPy array (a scalar for two vectors). Its dtype is that of the
    sums, unless `out` or `out_dtype` says otherwise: int32 for integers, float64 for float64,
    float32 for other floats, and NumPy's choice for complex numbers. `scale` and `bias` are
    scalars, or have a value for each column; a complex product takes neither, nor an activation.
    """
    return _core.matmul(a, b, out, out_dtype, scale, bias, activation, False)


def matmul_id(
    x: Operand,
    w: Weights,
    ids: Operand,
    *,
    out: Tensor | None = None,
    out_dtype: DTypeLike | None = None,
    scale: Operand | None = None,
    bias: Operand | None = None,
    activation: Activation | None = None,
) -> Any:
    """A mixture of experts: y[t, u] = x[t, u % R] @ w[ids[t, u]].

    `x` is [T, R, K] or [T, K], `w` is [E, K, N], `ids` is [T, U], and the result is [T, U, N]. The
    options are those of `matmul`, and `scale` and `bias` may also be [E, N].
    """
    return _core.matmul_id(x, w, ids, out, out_dtype, scale, bias, activation)


def explain(
    a: Operand,
    b: Operand | Weights,
    *,
    out: Tensor | None = None,
    out_dtype: DTypeLike | None = None,
    scale: Operand | None = None,
    bias: Operand | None = None,
    activation: Activation | None = None,
) -> str:
    """Returns the plan that `matmul` would run for these arguments, as a line for people."""
    return str(_core.matmul(a, b, out, out_dtype, scale, bias, activation, True))
