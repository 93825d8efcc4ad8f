"""Packs the weights that `_choice` picks."""

import collections
import contextlib
import importlib
import logging
import math
import sys
import warnings
import weakref
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import nn

from innertile._system import system
from innertile.torch import _choice, _encoder, _fallback, _kernelize, _methods  # noqa: F401
from innertile.torch._choice import Choice, Rounding, Use
from innertile.torch._store import Recipe, Store
from innertile.torch._weight import FastPathWeight, PackedWeight, TraceableWeight

Model = TypeVar("Model")

logger = logging.getLogger("innertile.torch")


def optimize(
    model: Model,
    weights: Rounding | str | torch.dtype | None = None,
    *,
    exclude: Iterable[str] | str = (),
) -> Model:
    """Packs the weights that a model or a pipeline multiplies by, in place, and returns it.

    `weights` rounds them to a smaller format. `exclude` has fnmatch patterns of the names of
    modules to leave alone, with all that is in them. After a refusal, the model is as it was.
    """
    root = model if isinstance(model, nn.Module) else getattr(model, "model", None)
    if not isinstance(root, nn.Module):
        kind = type(model).__name__
        raise TypeError(f"model must be a torch.nn.Module or a pipeline, not {kind}")
    rounding, patterns = _choice.rounding_named(weights), _choice.patterns_in(exclude)
    warn_of_unmatched(root, patterns)
    choices = _choice.choose(root, rounding, patterns)
    _warn_of_holders(root, choices)
    apply(root, choices, patterns)
    return model


def _warn_of_holders(model: nn.Module, choices: list[Choice]) -> None:
    """PyTorch can count the other tensors in a weight's memory, but cannot find or change them."""
    tensors = {x for x in (*model.parameters(), *model.buffers()) if _choice.is_dense(x)}
    own = collections.Counter(x.untyped_storage() for x in tensors)
    for choice in choices:
        if choice.recipe is None or (weight := choice.weight) not in tensors:
            continue
        storage = weight.untyped_storage()
        # `storage` itself counts as one.
        is_shared = torch._C._storage_Use_Count(storage._cdata) > own[storage] + 1
        # A finished backward pass leaves one use, which does not keep a swap from working.
        if (
            is_shared
            or weight._use_count() > 1 + weight.requires_grad
            or weakref.getweakrefs(weight)
        ):
            warnings.warn(
                f"a state_dict, a view or a graph still holds {choice.name}; it keeps the old "
                "values, and writes to it do not reach the optimized model, so delete it first",
                stacklevel=3,
            )
            return


def warn_of_unmatched(model: nn.Module, patterns: list[str]) -> None:
    for pattern in patterns:
        if not _choice.modules_matching(model, [pattern]):
            warnings.warn(f"exclude has {pattern!r}, which is no module's name", stacklevel=3)


def apply(model: nn.Module, choices: list[Choice], exclude: list[str]) -> None:
    for choice in choices:
        _check(choice)
    # Before any change, since a caller may have made warnings into errors.
    _report(choices)
    for choice in choices:
        if isinstance(choice.weight, PackedWeight):
            # Addresses end here, as they do for the memory that packing frees.
            for use in choice.uses:
                use.weight.addressed = None  # type: ignore[attr-defined]
            choice.weight.store.stop_borrowing()
            if choice.weight.store.is_training:
                choice.weight.store.packed()
        elif choice.recipe is not None:
            # The original is freed here, before the next weight is packed.
            replace(choice.uses, packed(choice.recipe, choice.weight.detach()))
    system.trim_heap()
    excluded = _choice.modules_matching(model, exclude)
    for module in model.modules():
        if module not in excluded:
            adopt(module)


def packed(recipe: Recipe, values: torch.Tensor) -> Store:
    return Store(recipe, recipe.pack(values), values.contiguous() if recipe.keeps_values else None)


def replace(uses: list[Use], store: Store) -> None:
    """A parameter keeps its identity if it can, so that references and ties to it stay true."""
    for original in {use.weight for use in uses}:
        replacement = TraceableWeight.parameter(store)
        # Libraries leave marks on parameters, such as that one is initialized.
        vars(replacement).update(vars(original) | vars(replacement))
        try:
            with torch.inference_mode(False):
                torch.utils.swap_tensors(original, replacement)  # type: ignore[no-untyped-call]
            # These waited for the gradient of the old values.
            original._backward_hooks = None
        except RuntimeError:
            # A view or a graph holds the original, which `optimize` has warned of.
            for use in uses:
                if use.weight is original:
                    use.module._parameters[use.key] = replacement


def adopt(module: nn.Module) -> None:
    """Does what a module needs besides packed weights."""
    _kernelize.adopt(module)
    if isinstance(module, nn.MultiheadAttention | nn.TransformerEncoderLayer):
        for inner in _choice.fast_path_modules(module):
            for weight in inner.parameters(recurse=False):
                if isinstance(weight, PackedWeight):
                    weight.__class__ = FastPathWeight  # type: ignore[assignment]
    elif "config" in vars(module) and "transformers.modeling_utils" in sys.modules:
        # Before version 5, transformers lacks these interfaces, and keeps its own attention.
        with contextlib.suppress(ImportError):
            importlib.import_module("innertile.torch._transformers").adopt(module)


def _check(choice: Choice) -> None:
    weight, recipe = choice.weight, choice.recipe
    if recipe is None:
        return
    if not isinstance(weight, PackedWeight):
        recipe.check(weight, choice.name)
        return
    choice.recipe = weight.store.recipe
    if recipe.rounding is not None and recipe.format != choice.recipe.format:
        raise ValueError(
            f"{choice.name} is packed already, as {choice.recipe.format}; optimize a fresh copy of "
            "the model"
        )


def _report(choices: list[Choice]) -> None:
    recipes = [choice.recipe for choice in choices if choice.recipe is not None]
    left = {choice.name: choice.weight.numel() for choice in choices if choice.is_a_loss}
    for choice in choices:
        if choice.recipe is None:
            logger.debug("left %s%s", choice.name, choice.reason)
        else:
            logger.debug("packed %s as %s", choice.name, choice.recipe.format)
    formats = collections.Counter(recipe.format for recipe in recipes)
    done = sum(math.prod(recipe.shape) for recipe in recipes)
    total = done + sum(left.values())
    largest = sorted(left, key=left.__getitem__, reverse=True)[:3]
    kinds = ", ".join(f"{count} as {format}" for format, count in formats.items()) or "none"
    text = f"packed {done / max(total, 1):.0%} of the values in this model's matrices ({kinds})"
    if left:
        text += f", and left {len(left)}, of which the largest are {', '.join(largest)}"
    logger.info("%s", text)
    if 2 * done < total:
        warnings.warn(f"innertile.torch.optimize {text}; expect little gain", stacklevel=4)
