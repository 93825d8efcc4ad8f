"""The products that a packed weight serves. Each returns NotImplemented for what it cannot."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _is_any_autocast_enabled, get_num_threads, is_grad_enabled
from torch.nn import Parameter, functional

from innertile.torch import _operators
from innertile.torch._matrix import Matrix
from innertile.torch._native import NO_ACTIVATION, is_direct
from innertile.torch._operators import GraphMatrix
from innertile.torch._weight import Geometry, PackedWeight

aten = torch.ops.aten
Sizes = Sequence[int] | int


class _WithoutGradient(torch.autograd.Function):
    """Lets a model run with gradients on, and refuses only a backward pass."""

    @staticmethod
    def forward(ctx: Any, product: Callable[[], Tensor], *inputs: Tensor | None) -> Tensor:
        return product()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> None:
        raise RuntimeError(_operators.NO_GRADIENTS)


def run(product: Callable[..., Tensor], x: Tensor, *rest: Any) -> Tensor:
    """Calls a method of `Matrix.products`, as autocast and autograd would have it."""
    if _is_any_autocast_enabled() and torch.is_autocast_enabled("cpu"):
        is_eligible = x.is_floating_point() and x.dtype is not torch.float64
        x = x.to(torch.get_autocast_dtype("cpu")) if is_eligible else x
    if not is_grad_enabled():
        return product(x, *rest, get_num_threads())
    y: Tensor = _WithoutGradient.apply(lambda: product(x, *rest, get_num_threads()), x, *rest)
    return y


def direct_matrix(x: object, weight: Any, bias: object) -> Matrix | None:
    """The weight's matrix, if it is packed and the product can bypass the dispatcher."""
    is_plain = bias is None or type(bias) is Parameter or is_direct(bias)
    if isinstance(weight, PackedWeight) and is_direct(x) and is_plain:
        matrix = weight.store.matrix or weight.store.packed()
        return matrix if type(matrix) is Matrix else None
    return None


def _locate(weight: PackedWeight, geometry: Geometry) -> tuple[int | None, range] | None:
    """The expert and the columns that a [K, N] view of the weight's store picks."""
    recipe, (sizes, strides, offset) = weight.store.recipe, geometry
    *_, n, k = recipe.matrix_shape
    k_stride, n_stride = (n, 1) if recipe.transposed else (1, k)
    if len(sizes) != 2 or sizes[0] != k or 0 in sizes:
        return None
    if (k > 1 and strides[0] != k_stride) or (sizes[1] > 1 and strides[1] != n_stride):
        return None
    expert, within = divmod(offset, n * k)
    first, misalignment = divmod(within, n_stride)
    if misalignment or first + sizes[1] > n or (recipe.has_experts and sizes[1] != n):
        return None
    return expert if recipe.has_experts else None, range(first, first + sizes[1])


def _as_graph(weight: PackedWeight) -> GraphMatrix:
    matrix = weight.store.packed()
    return GraphMatrix(weight.public_bytes, matrix.format, matrix.shape)


def _multiply(x: Any, weight: Any, bias: Any, transposes: bool, is_dispatched: bool) -> Any:
    """x @ weight + bias, or x @ weight.T + bias, for any view that picks whole columns."""
    if not isinstance(weight, PackedWeight) or not isinstance(x, Tensor):
        return NotImplemented
    sizes, strides, offset = geometry = weight.geometry
    place = _locate(weight, (sizes[::-1], strides[::-1], offset) if transposes else geometry)
    matrix = direct_matrix(x, weight, bias)
    if place is None or (matrix is None and not is_dispatched):
        return NotImplemented
    if x.is_nested and x.layout is torch.strided and x.ndim > 2:
        parts = [_multiply(part, weight, bias, transposes, True) for part in x.unbind()]
        return torch.nested.as_nested_tensor(parts)
    if isinstance(x, PackedWeight) or x.is_nested or x.layout is not torch.strided:
        return NotImplemented
    expert, columns = place
    if bias is not None and (expert is not None or bias.shape != (len(columns),)):
        y = _multiply(x, weight, None, transposes, is_dispatched)
        return y + bias.to(y.dtype)
    if expert is not None:
        rows = x.reshape(-1, x.shape[-1])
        ids = rows.new_full((rows.shape[0], 1), expert, dtype=torch.int64)
        return multiply_experts(rows, weight, ids, None).view(*x.shape[:-1], len(columns))
    if matrix is None:
        return _as_graph(weight).multiply(x, columns, bias)
    return run(matrix.part(columns).products.multiply, x, bias, NO_ACTIVATION, None)


def multiply_experts(x: Tensor, weight: PackedWeight, ids: Tensor, bias: Tensor | None) -> Tensor:
    """By all of the experts in the weight's store."""
    matrix = direct_matrix(x, weight, bias)
    if matrix is not None and is_direct(ids):
        return run(matrix.products.multiply_experts, x, ids.long(), bias)
    return _as_graph(weight).multiply(x, range(weight.store.recipe.matrix_shape[-2]), bias, ids)


def _experts(x: Tensor, weight: Any, ids: Tensor, bias: Tensor | None) -> Any:
    if not isinstance(weight, PackedWeight) or not weight.store.recipe.has_experts:
        return NotImplemented
    recipe = weight.store.recipe
    count, n, k = recipe.matrix_shape
    if weight.geometry != ((count, k, n), (n * k, n, 1) if recipe.transposed else (n * k, 1, k), 0):
        return NotImplemented
    return multiply_experts(x, weight, ids, bias)


def _linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Any:
    """Decoding is made of small calls of this, so the usual case takes the fewest steps."""
    matrix = direct_matrix(input, weight, bias)
    if matrix is not None and weight.is_linear and (bias is None or bias.shape == (matrix.n,)):
        return run(matrix.products.multiply, input, bias, NO_ACTIVATION, None)
    return _multiply(input, weight, bias, True, False)


def _matmul(input: Any, other: Any, out: None = None, is_dispatched: bool = False) -> Any:
    if out is not None:
        return NotImplemented
    if isinstance(other, PackedWeight) or not isinstance(other, Tensor):
        return _multiply(input, other, None, False, is_dispatched)
    y = _multiply(other.mT if other.ndim > 1 else other, input, None, True, is_dispatched)
    return y if y is NotImplemented or other.ndim == 1 else y.mT.contiguous()


def _addmm(input: Any, mat1: Any, mat2: Any, is_dispatched: bool = False, **options: Any) -> Any:
    if any(options.get(name, 1) != 1 for name in ("alpha", "beta")) or "out" in options:
        return NotImplemented
    return _multiply(mat1, mat2, input, False, is_dispatched) if mat1.ndim == 2 else NotImplemented


def _bmm(first: Any, second: Any) -> Any:
    """`matmul` on a batch comes here with the weight expanded along it."""
    weight = second if isinstance(second, PackedWeight) else first
    sizes, strides, offset = weight.geometry
    if first.ndim != 3 or second.ndim != 3 or first.shape[0] != second.shape[0]:
        return NotImplemented
    if strides[0] != 0 and sizes[0] != 1:
        return NotImplemented
    one = weight.of(weight.store, (sizes[1:], strides[1:], offset))
    return _matmul(first, one, None, True) if weight is second else _matmul(one, second, None, True)


def is_plain_product(
    kernel: Sequence[int], stride: Sizes, padding: Sizes | str, dilation: Sizes, groups: int
) -> bool:
    """Whether a convolution reads no input twice, as a 1×1 one or a patch embedding does."""

    def each(sizes: Sizes) -> Sequence[int]:
        sizes = [sizes] if isinstance(sizes, int) else sizes
        return list(sizes) * len(kernel) if len(sizes) == 1 else sizes

    if isinstance(padding, str):
        is_padded = padding != "valid" and math.prod(kernel) > 1
    else:
        is_padded = any(each(padding))
    if is_padded or groups != 1 or not len(kernel) == len(each(stride)) == len(each(dilation)):
        return False
    return all(
        size <= step and (size == 1 or gap == 1)
        for size, step, gap in zip(kernel, each(stride), each(dilation), strict=True)
    )


def _convolve(
    input: Tensor,
    weight: Any,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    is_dispatched: bool = False,
) -> Any:
    if not isinstance(weight, PackedWeight) or isinstance(input, PackedWeight):
        return NotImplemented
    recipe, matrix = weight.store.recipe, direct_matrix(input, weight, bias)
    kernel, rank = recipe.shape[2:], len(recipe.shape) - 2
    if not weight.is_whole or recipe.has_experts or (matrix is None and not is_dispatched):
        return NotImplemented
    if input.ndim != rank + 2 or not is_plain_product(kernel, stride, padding, dilation, groups):
        return NotImplemented
    if input.shape[1] != recipe.shape[1]:
        raise ValueError(
            f"the input has shape {tuple(input.shape)}, but the layer takes {recipe.shape[1]} "
            "channels"
        )
    is_channels_last = rank > 1 and not input.is_contiguous() and input.stride(1) == 1
    steps = [stride] if isinstance(stride, int) else stride
    patches = input  # [images, channels, *pixels, *kernel]
    for axis, size in enumerate(kernel):
        patches = patches.unfold(2 + axis, size, steps[axis % len(steps)])
    (n, k), images, pixels = recipe.matrix_shape, input.shape[0], patches.shape[2 : 2 + rank]
    if matrix is not None and not is_channels_last and math.prod(kernel) == 1:
        x = patches.reshape(images, k, math.prod(pixels))
        return run(matrix.products.multiply_images, x, bias).view(images, n, *pixels)
    rows = patches.movedim(1, 1 + rank).reshape(images, *pixels, k)
    if matrix is None:
        y = _as_graph(weight).multiply(rows, range(n), bias).movedim(-1, 1)
    else:
        y = run(matrix.products.multiply, rows, bias, NO_ACTIVATION, None).movedim(-1, 1)
    return y if is_channels_last else y.contiguous()


def _convolution(
    x: Tensor,
    weight: Any,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Any:
    if transposed:
        return NotImplemented
    return _convolve(x, weight, bias, stride, padding, dilation, groups, True)


def _mm(first: Any, second: Any) -> Any:
    return _matmul(first, second, None, True) if first.ndim == second.ndim == 2 else NotImplemented


PackedWeight.shortcuts |= {
    functional.linear: _linear,
    torch.addmm: _addmm,
    torch.matmul: _matmul,
    Tensor.matmul: _matmul,
    Tensor.__matmul__: _matmul,
    torch.conv1d: _convolve,
    torch.conv2d: _convolve,
    torch.conv3d: _convolve,
}
# Every other product of PyTorch's, such as einsum, comes apart into these.
OPERATORS: dict[Any, Callable[..., Any]] = {
    aten.linear.default: lambda x, weight, bias=None: _multiply(x, weight, bias, True, True),
    aten.addmm.default: functools.partial(_addmm, is_dispatched=True),
    aten.mm.default: _mm,
    aten.mv.default: lambda weight, x: _matmul(weight, x, None, True),
    aten.bmm.default: _bmm,
    aten.convolution.default: _convolution,
    torch.ops.innertile.experts.default: _experts,
}
