"""The products that a packed weight serves. Each returns NotImplemented for what it cannot.

The usual calls take a shortcut. Any other goes through PyTorch's autograd and tracers, and comes
back by the dispatcher.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, get_num_threads
from torch.autograd import forward_ad
from torch.nn import Parameter

from innertile import _core
from innertile.torch._matrix import Matrix
from innertile.torch._native import (
    NO_ACTIVATION,
    is_backward,
    is_direct,
    is_unobserved,
    needs_autograd,
    run,
)
from innertile.torch._operators import GraphMatrix
from innertile.torch._store import Store
from innertile.torch._weight import Geometry, PackedWeight

aten = torch.ops.aten
Sizes = Sequence[int] | int


def _autocast(x: Tensor) -> Tensor:
    if torch.is_autocast_enabled("cpu") and x.is_floating_point() and x.dtype is not torch.float64:
        return x.to(torch.get_autocast_dtype("cpu"))
    return x


def _is_packed(weight: object) -> bool:
    return isinstance(weight, PackedWeight) and not weight.store.is_lent()


def _direct_matrix(x: Any, weight: Any, bias: Any, is_dispatched: bool) -> Matrix | None:
    """The weight's matrix, if the product can be computed here and now."""
    if not (is_direct(x) and (bias is None or type(bias) is Parameter or is_direct(bias))):
        return None
    if not is_dispatched and needs_autograd(x, bias, weight):
        return None
    matrix = weight.store.matrix or weight.store.packed()
    return matrix if type(matrix) is Matrix else None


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
    if not _is_packed(weight) or not isinstance(x, Tensor):
        return NotImplemented
    sizes, strides, offset = geometry = weight.geometry
    place = _locate(weight, (sizes[::-1], strides[::-1], offset) if transposes else geometry)
    matrix = _direct_matrix(x, weight, bias, is_dispatched)
    if place is None or (matrix is None and not is_dispatched):
        return NotImplemented
    if x.is_nested and x.layout is torch.strided and x.ndim > 2:
        parts = [_multiply(part, weight, bias, transposes, True) for part in x.unbind()]
        return torch.nested.as_nested_tensor(parts)
    if isinstance(x, PackedWeight) or x.is_nested or x.layout is not torch.strided:
        return NotImplemented
    expert, columns = place
    if isinstance(bias, PackedWeight):
        return NotImplemented
    if bias is not None and (expert is not None or bias.shape != (len(columns),)):
        y = _multiply(x, weight, None, transposes, is_dispatched)
        return y + bias.to(y.dtype).expand_as(y)
    if expert is not None:
        rows = x.reshape(-1, x.shape[-1])
        ids = rows.new_full((rows.shape[0], 1), expert, dtype=torch.int64)
        return multiply_experts(rows, weight, ids, None).view(*x.shape[:-1], len(columns))
    if matrix is None:
        return _as_graph(weight).multiply(x, columns, bias)
    product = matrix.part(columns).products.multiply
    return run("innertile::linear", product, _autocast(x), bias, NO_ACTIVATION, None)


def multiply_experts(x: Tensor, weight: PackedWeight, ids: Tensor, bias: Tensor | None) -> Tensor:
    """By all of the experts in the weight's store. Autograd does not see this."""
    matrix = _direct_matrix(x, weight, bias, True)
    if matrix is None or not is_direct(ids):
        return _as_graph(weight).multiply(x, range(weight.store.recipe.matrix_shape[-2]), bias, ids)
    product = matrix.products.multiply_experts
    return run("innertile::experts", product, _autocast(x), ids.long(), bias)


def _is_all_experts(weight: Any) -> bool:
    """Whether this is a view of a whole store as [experts, K, N]."""
    if not _is_packed(weight) or not (recipe := weight.store.recipe).has_experts:
        return False
    count, n, k = recipe.matrix_shape
    strides = (n * k, n, 1) if recipe.transposed else (n * k, 1, k)
    return bool(weight.geometry == ((count, k, n), strides, 0))


def _experts(x: Tensor, weight: Any, ids: Tensor, bias: Tensor | None) -> Any:
    return multiply_experts(x, weight, ids, bias) if _is_all_experts(weight) else NotImplemented


def _grouped_mm(
    x: Tensor, weight: Any, offs: Any = None, bias: Any = None, dtype: Any = None
) -> Any:
    """The rows are sorted by expert, and `offs` has the end of each expert's."""
    if not _is_all_experts(weight) or isinstance(x, PackedWeight) or x.ndim != 2:
        return NotImplemented
    if offs is None or offs.shape != weight.geometry[0][:1] or bias is not None or dtype:
        return NotImplemented
    # PyTorch leaves any rows after the last end undefined.
    rows = torch.arange(x.shape[0], dtype=offs.dtype)
    ids = torch.bucketize(rows, offs, right=True).clamp(max=offs.shape[0] - 1)
    return multiply_experts(x, weight, ids[:, None], None)[:, 0]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """For operators that the dispatcher has handed over, whose weights may be packed or plain."""
    y: Tensor = _linear(x, weight, bias, is_dispatched=True)
    return torch.nn.functional.linear(x, weight, bias) if y is NotImplemented else y


def _linear(
    input: Tensor, weight: Any, bias: Any = None, out: None = None, is_dispatched: bool = False
) -> Any:
    """Decoding is made of small calls of this, so the usual case takes the fewest steps."""
    if out is not None:
        return NotImplemented
    columns: Any = getattr(weight, "columns", None)
    store = None if columns is None else weight.store
    matrix = None if store is None else store.matrix
    if (
        type(matrix) is Matrix
        and type(input) is Tensor
        and not input.is_nested
        and (bias is None or type(bias) is Parameter or type(bias) is Tensor)
    ):
        if is_unobserved():
            products = matrix.products if weight.is_whole else matrix.part(columns).products
            try:
                return products.multiply(input, bias, NO_ACTIVATION, None, get_num_threads())
            except ValueError:
                # The general way broadcasts a bias of another shape, or raises the error again.
                pass
        elif not is_dispatched and _wants_only_backward(input, bias, weight):
            return _FrozenLinear.apply(input, weight, bias)
    elif store is not None and store.is_training and (values := store.values) is not None:
        is_frozen = is_dispatched or not needs_autograd(weight)
        if is_frozen and weight.is_whole and is_direct(input):
            return torch.nn.functional.linear(input, values, bias)
    return _multiply(input, weight, bias, True, is_dispatched)


def _wants_only_backward(x: Tensor, bias: Tensor | None, weight: PackedWeight) -> bool:
    if forward_ad._current_level >= 0 or torch.is_autocast_enabled("cpu") or not weight.is_whole:
        return False
    if not (needs_autograd(x, bias) and is_direct(x)) or weight.requires_grad:
        return False
    return bias is None or bias.shape == weight.geometry[0][:1]


class _FrozenLinear(torch.autograd.Function):
    """Gradients are on by default, and the way through the dispatcher takes twice the steps."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.store = cast(PackedWeight, weight).store
        return linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        # The saved weight only reports writes since `forward`. Its data may have been replaced.
        _, (wants_x, _, wants_bias) = ctx.saved_tensors, ctx.needs_input_grad
        rows, x = gradient.reshape(-1, gradient.shape[-1]), None
        if wants_x:
            x = _times_weight(rows, ctx.store)
            x = x.view(*gradient.shape[:-1], x.shape[1])
        return x, None, rows.sum(0) if wants_bias else None


def _times_weight(rows: Tensor, store: Store) -> Tensor:
    """A gradient runs across the packed columns, so PyTorch multiplies it by an unpacked copy."""
    if not is_direct(rows) or store.is_lent():
        return rows.mm(PackedWeight.of(store))
    store.prepare_for_backward()
    dtype = rows.dtype if _has_instructions_for(rows.dtype) else torch.float32
    return rows.to(dtype).mm(store.read(dtype)).to(rows.dtype)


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
    if not _is_packed(weight) or isinstance(input, PackedWeight) or isinstance(bias, PackedWeight):
        return NotImplemented
    recipe, matrix = weight.store.recipe, _direct_matrix(input, weight, bias, is_dispatched)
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
        y = run("innertile::convolution", matrix.products.multiply_images, _autocast(x), bias)
        return y.view(images, n, *pixels)
    rows = patches.movedim(1, 1 + rank).reshape(images, *pixels, k)
    if matrix is None:
        y = _as_graph(weight).multiply(rows, range(n), bias)
    else:
        product = matrix.products.multiply
        y = run("innertile::convolution", product, _autocast(rows), bias, NO_ACTIVATION, None)
    return y.movedim(-1, 1) if is_channels_last else y.movedim(-1, 1).contiguous()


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
    if first.ndim != 2 or second.ndim != 2:
        return NotImplemented
    y = _matmul(first, second, None, True)
    if y is NotImplemented and is_backward() and not _has_instructions_for(first.dtype):
        return torch.mm(_widened(first), _widened(second)).to(first.dtype)
    return y


def _has_instructions_for(dtype: torch.dtype) -> bool:
    """Without them, PyTorch multiplies 16-bit floats many times as slowly as f32."""
    if dtype is torch.bfloat16:
        return _core.target_has("avx512bf16") or _core.target_has("bf16")
    return dtype is not torch.float16


def _widened(x: Tensor) -> Tensor:
    return x.pick(x.store.read(torch.float32)) if isinstance(x, PackedWeight) else x.float()


def _multi_head_attention(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs PyTorch's own function, in a way that lets the products in it take shortcuts."""
    return torch.overrides.redispatch_function(function, (PackedWeight,), args, kwargs)  # type: ignore[no-untyped-call]


if hasattr(torch.overrides, "redispatch_function"):
    _function = torch.nn.functional.multi_head_attention_forward
    PackedWeight.shortcuts[_function] = functools.partial(_multi_head_attention, _function)
PackedWeight.shortcuts |= {
    torch._C._nn.linear: _linear,
    torch.addmm: _addmm,
    torch.matmul: _matmul,
    Tensor.matmul: _matmul,
    Tensor.__matmul__: _matmul,
    torch.conv1d: _convolve,
    torch.conv2d: _convolve,
    torch.conv3d: _convolve,
}
# Every other product of PyTorch's, such as einsum, comes apart into these.
PackedWeight.operators |= {
    aten.linear.default: functools.partial(_linear, is_dispatched=True),
    aten.addmm.default: functools.partial(_addmm, is_dispatched=True),
    aten.mm.default: _mm,
    aten.mv.default: lambda weight, x: _matmul(weight, x, None, True),
    aten.bmm.default: _bmm,
    aten.convolution.default: _convolution,
    aten._grouped_mm.default: _grouped_mm,
    torch.ops.innertile.experts.default: _experts,
}
