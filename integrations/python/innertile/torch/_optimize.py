"""Finds the weights of a model that can be packed, and packs them."""

import collections
import dataclasses
import fnmatch
import logging
import math
import warnings
from collections.abc import Iterable
from typing import Literal, TypeVar, get_args

import torch
from torch import nn

from innertile.torch import _experts, _fallback, _forward, _products  # noqa: F401
from innertile.torch._native import FORMATS
from innertile.torch._store import Recipe, Store
from innertile.torch._weight import PackedWeight, TraceableWeight

Model = TypeVar("Model", bound=nn.Module)
Rounding = Literal["bf16", "int8", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"]

logger = logging.getLogger("innertile.torch")


@dataclasses.dataclass
class Use:
    """One of the places where a model holds a weight. It has no reference to the weight itself."""

    module_name: str
    module: nn.Module
    key: str

    @property
    def name(self) -> str:
        return f"{self.module_name}.{self.key}".lstrip(".")

    @property
    def weight(self) -> nn.Parameter:
        weight = self.module._parameters[self.key]
        assert weight is not None
        return weight


def optimize(
    model: Model, weights: Rounding | None = None, *, exclude: Iterable[str] | str = ()
) -> Model:
    """Packs the weights that a model multiplies by, in place, and returns the model.

    `weights` rounds them to a smaller format. `exclude` has fnmatch patterns of the names of
    modules to leave alone, with all that is in them. After a refusal, the model is as it was.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if weights is not None and weights not in get_args(Rounding):
        choices = ", ".join(map(repr, get_args(Rounding)))
        raise ValueError(f"weights is {weights!r}; choose None or one of {choices}")
    modules = dict(model.named_modules(remove_duplicate=False))
    excluded = _excluded(modules, exclude)
    routers = _within(modules, [name for name in modules if _is_router(name, modules)])

    work, packed, left = [], {}, {}
    for uses in _group_by_weight(modules):
        name, size = uses[0].name, uses[0].weight.numel()
        if any(use.module in excluded for use in uses):
            logger.debug("left %s: excluded", name)
            continue
        recipe = _recipe(uses, None if any(use.module in routers for use in uses) else weights)
        if recipe is None:
            logger.debug("left %s, of a %s", name, type(uses[0].module).__name__)
            # A table is looked up, so there is no product to speed up.
            if not isinstance(uses[0].module, nn.Embedding | nn.EmbeddingBag):
                left[name] = size
            continue
        if isinstance(uses[0].weight, PackedWeight):
            wanted, recipe = recipe.rounding, uses[0].weight.store.recipe
            if wanted not in (None, recipe.rounding):
                raise ValueError(f"{name} is packed already; optimize a fresh copy of the model")
        else:
            recipe.check(uses[0].weight, name)
            work.append((uses, recipe))
        packed[name] = recipe

    # Before any change, since a caller may have made warnings into errors.
    _report(packed, left)
    for uses, recipe in work:
        _replace(uses, recipe)
    for module in modules.values():
        if module not in excluded:
            _forward.install(module)
    return model


def _within(modules: dict[str, nn.Module], names: Iterable[str]) -> set[nn.Module]:
    return {inner for name in names for inner in modules[name].modules()}


def _excluded(modules: dict[str, nn.Module], patterns: Iterable[str] | str) -> set[nn.Module]:
    names = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"exclude takes patterns of module names, not {type(pattern).__name__}")
        matches = [name for name in modules if fnmatch.fnmatchcase(name, pattern)]
        if not matches:
            warnings.warn(f"exclude has {pattern!r}, which is no module's name", stacklevel=3)
        names += matches
    return _within(modules, names)


def _is_router(name: str, modules: dict[str, nn.Module]) -> bool:
    """A router's scores choose among experts, so the least error can change the whole result."""
    parent, _, own = name.rpartition(".")
    if type(modules[name]).__name__.endswith(("Router", "Gating")) or own == "router":
        return True
    has_experts = any("experts" in sibling for sibling in modules[parent]._modules)
    return has_experts and own.endswith("gate")


def _group_by_weight(modules: dict[str, nn.Module]) -> list[list[Use]]:
    """Weights are tied by being one parameter, or by lying in the same memory."""
    groups = collections.defaultdict(list)
    for module_name, module in modules.items():
        for key, weight in module._parameters.items():
            if weight is None or nn.parameter.is_lazy(weight) or weight.ndim < 2:
                continue
            place: object = id(weight)
            if _is_ordinary(weight) and weight.is_cpu:
                place = (weight.data_ptr(), weight.shape, weight.stride(), weight.dtype)
            groups[place].append(Use(module_name, module, key))
    return list(groups.values())


def _is_ordinary(weight: torch.Tensor) -> bool:
    is_dense = type(weight) is nn.Parameter and weight.layout == torch.strided
    return is_dense and weight.dtype in FORMATS and weight.numel() > 0


def _recipe(uses: list[Use], rounding: str | None) -> Recipe | None:
    weight = uses[0].weight
    if not (_is_ordinary(weight) or isinstance(weight, PackedWeight)):
        return None
    roles = {_role(use.module, use.key) for use in uses}
    products = [role for role in roles if role is not None]
    if len(products) != 1:
        return None
    transposed, has_experts = products[0]
    shape = tuple(weight.shape)
    return Recipe(shape, weight.dtype, rounding, transposed, has_experts, None in roles)


def _role(module: nn.Module, key: str) -> tuple[bool, bool] | None:
    """If the module multiplies by this weight: whether it is transposed, and has experts.

    A subclass with its own `forward` may do anything with a weight, so only known ones count.
    """
    kind = type(module)
    if _experts.holds_experts(module):
        return (bool(module.is_transposed), True) if key in _experts.WEIGHTS else None
    if kind.forward is nn.MultiheadAttention.forward:
        return (False, False) if key.endswith("_proj_weight") else None
    if key != "weight":
        return None
    if kind.forward is nn.Linear.forward or kind.__name__ == "FalconLinear":
        return False, False
    if kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers."):
        return True, False
    if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d) and kind.__module__.startswith(
        "torch."
    ):
        return (False, False) if _is_worth_a_product(module) else None
    return None


def _is_worth_a_product(conv: nn.Conv1d | nn.Conv2d | nn.Conv3d) -> bool:
    """A product must transpose each pixel's channels, or gather its patch, and then undo that.

    On a Zen 3, PyTorch's own convolution was faster for fewer channels or narrower patches.
    """
    kernel = conv.kernel_size
    if not _products.is_plain_product(
        kernel, conv.stride, conv.padding, conv.dilation, conv.groups
    ):
        return False
    is_wide = conv.in_channels * math.prod(kernel) >= 512 and conv.out_channels >= 256
    return is_wide and (math.prod(kernel) == 1 or kernel[-1] >= 8)


def _replace(uses: list[Use], recipe: Recipe) -> None:
    """The original is freed here, before the next weight is packed."""
    values = uses[0].weight.detach()
    store = Store(recipe, recipe.pack(values), values.contiguous() if recipe.keeps_values else None)
    replacements = {}
    for original in {use.weight for use in uses}:
        replacements[id(original)] = replacement = TraceableWeight.parameter(store)
        # Libraries leave marks on parameters, such as that one is initialized.
        vars(replacement).update(vars(original) | vars(replacement))
    for use, original_id in [(use, id(use.weight)) for use in uses]:
        use.module._parameters[use.key] = replacements[original_id]


def _report(packed: dict[str, Recipe], left: dict[str, int]) -> None:
    for name, recipe in packed.items():
        logger.debug("packed %s as %s", name, recipe.format)
    formats = collections.Counter(recipe.format for recipe in packed.values())
    done = sum(math.prod(recipe.shape) for recipe in packed.values())
    total = done + sum(left.values())
    largest = sorted(left, key=left.__getitem__, reverse=True)[:3]
    kinds = ", ".join(f"{count} as {format}" for format, count in formats.items()) or "none"
    text = f"packed {done / max(total, 1):.0%} of the values in this model's matrices ({kinds})"
    if left:
        text += f", and left {len(left)}, of which the largest are {', '.join(largest)}"
    logger.info("%s", text)
    if 2 * done < total:
        warnings.warn(f"innertile.torch.optimize {text}; expect little gain", stacklevel=3)
