"""Packs the weights that `_choice` picks."""

import collections
import contextlib
import importlib
import logging
import math
import sys
import warnings
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import nn

from innertile.torch import _choice, _encoder, _fallback, _heap, _methods  # noqa: F401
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
    apply(root, _choice.choose(root, rounding, patterns), patterns)
    return model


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
            # Addresses end here, as they do for the parameters that packing replaces.
            for use in choice.uses:
                use.weight.addressed = None  # type: ignore[attr-defined]
            choice.weight.store.stop_borrowing()
            if choice.weight.store.is_training:
                choice.weight.store.packed()
        elif choice.recipe is not None:
            # The original is freed here, before the next weight is packed.
            replace(choice.uses, packed(choice.recipe, choice.weight.detach()))
    _heap.trim()
    excluded = _choice.modules_matching(model, exclude)
    for module in model.modules():
        if module not in excluded:
            adopt(module)


def packed(recipe: Recipe, values: torch.Tensor) -> Store:
    return Store(recipe, recipe.pack(values), values.contiguous() if recipe.keeps_values else None)


def replace(uses: list[Use], store: Store) -> None:
    replacements = {}
    for original in {use.weight for use in uses}:
        replacements[id(original)] = replacement = TraceableWeight.parameter(store)
        # Libraries leave marks on parameters, such as that one is initialized.
        vars(replacement).update(vars(original) | vars(replacement))
    for use, original_id in [(use, id(use.weight)) for use in uses]:
        use.module._parameters[use.key] = replacements[original_id]


def adopt(module: nn.Module) -> None:
    """Does what a module needs besides packed weights."""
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
