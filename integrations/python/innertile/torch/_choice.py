"""Chooses which of a model's weights to pack, and how."""

import collections
import dataclasses
import fnmatch
import math
from collections.abc import Iterable
from typing import Literal, get_args

import torch
from torch import nn

from innertile.torch import _experts, _products
from innertile.torch._native import FORMATS
from innertile.torch._store import Recipe
from innertile.torch._weight import PackedWeight

Rounding = Literal["bf16", "int8", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"]
ROUNDINGS: tuple[str, ...] = get_args(Rounding)
# f32 holds every value of a model that is not f64, so it asks for no rounding.
SYNONYMS = {"bfloat16": "bf16", "i8": "int8", "qint8": "int8"}
NO_ROUNDING = ("none", "f32", "fp32", "float32")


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

    @property
    def multiplies(self) -> bool:
        return _role(self.module, self.key) is not None


@dataclasses.dataclass
class Choice:
    """What is to become of one weight. With no recipe it stays as it is, for `reason`."""

    uses: list[Use]
    recipe: Recipe | None
    reason: str = ""
    # Whether packing it would have been faster, had that been possible.
    is_a_loss: bool = False

    @property
    def name(self) -> str:
        return self.uses[0].name

    @property
    def weight(self) -> nn.Parameter:
        return self.uses[0].weight


def rounding_named(weights: object) -> str | None:
    name = str(weights).strip().lower().removeprefix("torch.")
    if name in NO_ROUNDING:
        return None
    if (name := SYNONYMS.get(name, name)) not in ROUNDINGS:
        choices = ", ".join(map(repr, ROUNDINGS))
        raise ValueError(f"weights is {weights!r}; choose None or one of {choices}")
    return name


def patterns_in(exclude: Iterable[str] | str | None) -> list[str]:
    patterns = [exclude] if isinstance(exclude, str) else list(exclude or ())
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"exclude takes patterns of module names, not {type(pattern).__name__}")
    return patterns


def modules_matching(model: nn.Module, patterns: Iterable[str]) -> set[nn.Module]:
    """The modules that have such a name, and all that is in them."""
    return {
        inner
        for name, module in model.named_modules(remove_duplicate=False)
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
        for inner in module.modules()
    }


def fast_path_modules(model: nn.Module) -> set[nn.Module]:
    """Those whose weights PyTorch may hand to one fused operator. Its batches must come first."""
    found = set()
    for module in model.modules():
        is_layer = isinstance(module, nn.TransformerEncoderLayer)
        attention = module._modules.get("self_attn") if is_layer else module
        if isinstance(attention, nn.MultiheadAttention) and attention.batch_first:
            found |= set(module.modules())
    return found


def choose(model: nn.Module, rounding: str | None, exclude: list[str]) -> list[Choice]:
    modules = dict(model.named_modules(remove_duplicate=False))
    excluded = modules_matching(model, exclude)
    routers = _within(module for name, module in modules.items() if _is_router(name, modules))
    # By itself, PyTorch's attention layer is no slower than one that rounds nothing.
    theirs = _within(m for m in modules.values() if isinstance(m, nn.MultiheadAttention))
    for module in modules.values():
        if isinstance(module, nn.TransformerEncoderLayer):
            theirs -= fast_path_modules(module)

    choices, overlapping = [], _overlapping(model)
    for uses in _group_by_weight(modules):
        owners, owner = {use.module for use in uses}, uses[0].module
        recipe = _recipe(uses, None if owners & routers else rounding)
        if owners & excluded:
            choices.append(Choice(uses, None, ": excluded"))
        elif recipe is None:
            # A table is looked up, so there is no product to speed up.
            is_table = isinstance(owner, nn.Embedding | nn.EmbeddingBag)
            choices.append(Choice(uses, None, f", of a {type(owner).__name__}", not is_table))
        elif id(uses[0].weight) in overlapping:
            choices.append(Choice(uses, None, ": another tensor shares its memory", True))
        elif owners & theirs and recipe.format in ("f32", "f64"):
            choices.append(Choice(uses, None, ": PyTorch is as fast"))
        else:
            choices.append(Choice(uses, recipe))
    return choices


def _within(modules: Iterable[nn.Module]) -> set[nn.Module]:
    return {inner for module in modules for inner in module.modules()}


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
            place: object = id(weight.store) if isinstance(weight, PackedWeight) else id(weight)
            if _is_ordinary(weight) and weight.is_cpu:
                place = (weight.data_ptr(), weight.shape, weight.stride(), weight.dtype)
            groups[place].append(Use(module_name, module, key))
    return list(groups.values())


def _overlapping(model: nn.Module) -> set[int]:
    """The ids of tensors that share memory with another but are not tied to it, as its transpose.

    Packing one would keep each from seeing writes to the other.
    """
    places = collections.defaultdict(set)
    for x in (*model.parameters(), *model.buffers()):
        if is_dense(x) and x.numel():
            last = sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
            start, end = x.data_ptr(), x.data_ptr() + (last + 1) * x.itemsize
            places[start, end, x.shape, x.stride(), str(x.dtype), type(x).__name__].add(id(x))
    found: set[int] = set()
    reach, reaching = 0, set[int]()
    for (start, end, *_), ids in sorted(places.items()):
        if start < reach:
            found |= ids | reaching
        if end > reach:
            reach, reaching = end, ids
    return found


def is_dense(x: torch.Tensor) -> bool:
    is_plain = type(x) in (nn.Parameter, torch.Tensor)
    return is_plain and x.layout == torch.strided and x.is_cpu and not x.is_nested


def _is_ordinary(weight: torch.Tensor) -> bool:
    is_plain = type(weight) is nn.Parameter and weight.layout == torch.strided
    return is_plain and weight.dtype in FORMATS and weight.numel() > 0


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
