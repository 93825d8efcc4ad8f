"""Reads the source of a transformers module's `forward`, to learn which calls can be joined.

The library has hundreds of models with the same few patterns, so a table of classes would always be
behind. Whatever is in doubt here is left as it is.
"""

import ast
import collections
import dis
import functools
import inspect
import itertools
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

from torch import nn


@dataclass(frozen=True)
class Reading:
    # Children that appear only in one call, with one argument.
    called_once: tuple[str, ...] = ()
    # Those whose result goes straight to another child, and nowhere else.
    feeds: dict[str, str] = field(default_factory=dict)
    # Those that take the same variable, as Q, K and V do.
    share_input: tuple[str, ...] = ()
    # It looks its attention function up by the name in `self.config`.
    attends: bool = False


@functools.cache
def read(kind: type) -> Reading:
    function = inspect.unwrap(kind.forward)  # type: ignore[attr-defined]
    if not kind.__module__.startswith("transformers.models."):
        return Reading()
    try:
        source = textwrap.dedent(inspect.getsource(function))
        nodes = list(ast.walk(ast.parse(source)))
    except (OSError, TypeError, SyntaxError):
        return Reading()
    attributes = [node for node in nodes if _child(node)]
    mentions = collections.Counter(map(_child, attributes))
    # The forward will run on a copy of the module's attributes, so it must set none, and call no
    # method that might.
    sets = any(not isinstance(node.ctx, ast.Load) for node in attributes)  # type: ignore[attr-defined]
    steps = _steps_of_methods(kind, mentions)
    if sets or "super()" in source or any(step.opname == "STORE_ATTR" for step in steps):
        return Reading()
    mentions.update(step.argval for step in steps if step.opcode in dis.hasname)

    calls = [call for node in nodes if (call := _call(node)) and mentions[call[0]] == 1]
    once = {child for child, _ in calls}
    feeds = {inner[0]: outer for outer, argument in calls if (inner := _call(argument))}
    for node in nodes:
        for block in (getattr(node, part, None) for part in ("body", "orelse")):
            if isinstance(block, list):
                feeds.update(filter(None, itertools.starmap(_handed_on, itertools.pairwise(block))))
    takers = collections.defaultdict(list)
    for child, argument in calls:
        if isinstance(argument, ast.Name) and not any(_changes(n, argument.id) for n in nodes):
            takers[argument.id].append(child)
    return Reading(
        tuple(once),
        {first: second for first, second in feeds.items() if {first, second} <= once},
        tuple(child for group in takers.values() if len(group) > 1 for child in group),
        "ALL_ATTENTION_FUNCTIONS" in source and '"sdpa"' not in source,
    )


def _child(node: ast.AST) -> str:
    """The name in `self.name`, or else nothing."""
    match node:
        case ast.Attribute(ast.Name("self"), name):
            return name
    return ""


def _call(node: ast.AST) -> tuple[str, ast.expr] | None:
    """The parts of `self.name(argument)`."""
    match node:
        case ast.Call(function, [argument], []) if not isinstance(argument, ast.Starred):
            return (_child(function), argument) if _child(function) else None
    return None


def _handed_on(first: ast.AST, second: ast.AST) -> tuple[str, str] | None:
    """The names in `x = self.one(...)` and `x = self.other(x)`."""
    match first, second:
        case ast.Assign([ast.Name(made)], maker), ast.Assign([ast.Name(remade)], taker):
            match _call(maker), _call(taker):
                case (one, _), (other, ast.Name(taken)) if made == taken == remade:
                    return one, other
    return None


def _changes(node: ast.AST, variable: str) -> bool:
    """Whether the node changes that tensor in place, or replaces it by a child's result."""
    match node:
        case ast.Assign([ast.Name(name)], ast.Call(function)):
            return name == variable and bool(_child(function))
        case ast.AugAssign(ast.Name(name)) | ast.Subscript(ast.Name(name), _, ast.Store()):
            return name == variable
        case ast.Attribute(ast.Name(name), method):
            return name == variable and method.endswith("_")
    return False


def _steps_of_methods(kind: type, names: Iterable[str]) -> list[dis.Instruction]:
    """The bytecode of the methods with these names, and of those that they may call in turn."""
    steps: list[dis.Instruction] = []
    waiting, seen = set(names), {"forward"}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        method = getattr(kind, name, None)
        # `to`, `float` and their like are called on tensors here, and not on the module.
        if inspect.isfunction(method) and method is not getattr(nn.Module, name, None):
            method = inspect.unwrap(method)
            steps += dis.get_instructions(method)
            waiting.update(method.__code__.co_names)
    return steps
