"""A pass for torch.compile, on graphs that have packed weights.

It joins an activation to its layer, lets layers with one input round it once, and gives attention
to Innertile. By this stage nothing in a graph is written in place, and hooks are nodes like others.
"""

import collections
import functools
import math
import operator
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx
from torch._inductor import config, custom_graph_pass
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.pattern_matcher import fwd_only
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.nn import functional

from innertile._core import SharedInput
from innertile.torch import _attention
from innertile.torch._native import GELU, GELU_TANH, NO_ACTIVATION, RELU, SILU, run
from innertile.torch._operators import from_bytes

aten = torch.ops.aten
RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
CONVERT = torch.ops.prims.convert_element_type.default
# The longest of the activations below has fewer nodes than this.
MOST_NODES = 16


def _spelled_out_gelu(x: Tensor) -> Tensor:
    """GPT-2's."""
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * x.pow(3.0))))


ACTIVATIONS: list[tuple[Callable[[Tensor], Tensor], int]] = [
    (lambda x: functional.relu(x), RELU),
    (lambda x: functional.silu(x), SILU),
    (lambda x: functional.gelu(x), GELU),
    (lambda x: functional.gelu(x, approximate="tanh"), GELU_TANH),
    (_spelled_out_gelu, GELU_TANH),
]


def _layers(
    x: Tensor,
    data: list[Tensor],
    format: str,
    widths: list[int],
    biases: list[Tensor | None],
    activations: list[int],
) -> list[Tensor]:
    shared, results = SharedInput() if len(data) > 1 else None, []
    for each, n, bias, activation in zip(data, widths, biases, activations, strict=True):
        product = from_bytes(each, format, (n, x.shape[-1])).products.multiply
        results.append(run("innertile::linear", product, x, bias, activation, shared))
    return results


# `custom_op` would add tens of microseconds to each call, for an autograd that these never meet.
_library = torch.library.Library("innertile", "FRAGMENT")  # type: ignore[no-untyped-call]
torch.library.define(
    "innertile::layers",
    "(Tensor x, Tensor[] data, str format, int[] widths, Tensor?[] biases, int[] activations) "
    "-> Tensor[]",
    lib=_library,
)
torch.library.define(
    "innertile::attend",
    "(Tensor q, Tensor k, Tensor v, Tensor? mask, bool is_causal, float? scale) -> Tensor",
    lib=_library,
)
torch.library.impl("innertile::layers", "CPU", _layers, lib=_library)
torch.library.impl("innertile::attend", "CPU", _attention.attend, lib=_library)
torch.library.register_fake(
    "innertile::layers",
    lambda x, data, format, widths, *rest: [x.new_empty((*x.shape[:-1], n)) for n in widths],
)
torch.library.register_fake(
    "innertile::attend",
    lambda q, k, v, *rest: q.new_empty((q.shape[0], q.shape[2], q.shape[1], v.shape[3])),
)


class Fusion(CustomGraphPass):
    def __call__(self, graph: fx.Graph) -> None:
        products = _calls(graph, torch.ops.innertile.multiply.default)
        if not products:
            return
        for node in _calls(graph, aten._scaled_dot_product_flash_attention_for_cpu.default):
            _replace_attention(graph, node)
        groups = collections.defaultdict(list)
        for node in products:
            x, data, format, shape, columns, bias, ids = node.args
            if ids is None and list(columns) == [0, shape[0]]:
                # The joined call comes first, so it can take only what the graph itself is given.
                can_move = all(arg is None or arg.op == "placeholder" for arg in (data, bias))
                groups[(_source(x), format) if can_move else node].append(node)
        for group in groups.values():
            _join(graph, group)
        graph.eliminate_dead_code()

    def uuid(self) -> bytes:
        """Keys Inductor's cache."""
        return get_hash_for_files((str(Path(__file__)),))


def install() -> None:
    """Anyone else's pass stays. Where Inductor cannot take a list of passes, it stays alone."""
    others = config.post_grad_custom_pre_pass
    if not others:
        config.post_grad_custom_pre_pass = Fusion()
    elif hasattr(custom_graph_pass, "get_custom_graph_passes"):
        passes = custom_graph_pass.get_custom_graph_passes(others)
        if not any(isinstance(each, Fusion) for each in passes):
            config.post_grad_custom_pre_pass = [*passes, Fusion()]


def _calls(graph: fx.Graph, target: object) -> list[Any]:
    return [node for node in graph.nodes if node.target is target]


def _call(graph: fx.Graph, target: Any, *args: Any) -> fx.Node:
    """Adds a node, with the example of its result that later passes read."""
    node = graph.call_function(target, args)
    examples = fx.map_arg(args, lambda arg: arg.meta["val"])
    with torch._guards.detect_fake_mode(examples):  # type: ignore[union-attr]
        node.meta["val"] = target(*examples)
    return node


def _source(x: Any) -> Hashable:
    """Each layer makes its own view of an input's rows."""
    return (x.args[0], str(x.meta["val"].shape)) if x.target in RESHAPES else x


def _join(graph: fx.Graph, group: list[Any]) -> None:
    activations = [_take_activation(node) for node in group]
    x, _, format, *_ = group[0].args
    data, biases = ([node.args[i] for node in group] for i in (1, 5))
    widths = [node.args[3][0] for node in group]
    with graph.inserting_before(group[0]):
        layers = torch.ops.innertile.layers.default
        results = _call(graph, layers, x, data, format, widths, biases, activations)
        for index, node in enumerate(group):
            node.replace_all_uses_with(_call(graph, operator.getitem, results, index))


def _take_activation(product: fx.Node) -> int:
    """If an activation alone reads this product, cuts it out of the graph and returns its code."""
    y = product
    while len(y.users) == 1 and (user := next(iter(y.users))).target in RESHAPES:
        y = user
    formulas = _formulas(y)
    for last, formula in formulas.items():
        activation = _known_formulas().get(formula)
        if activation is None or last.meta["val"].dtype != y.meta["val"].dtype:
            continue
        inner = _ancestors(last, y)
        if all(user is last or user in inner for node in inner for user in node.users):
            last.replace_all_uses_with(y)
            return activation
    return NO_ACTIVATION


def _ancestors(node: fx.Node, first: fx.Node) -> set[fx.Node]:
    inputs = [] if node is first else node.all_input_nodes
    return set(inputs).union(*(_ancestors(each, first) for each in inputs))


def _formulas(x: fx.Node) -> dict[fx.Node, str]:
    """Spells out the nodes that are computed from `x` and constants alone."""
    formulas, waiting = {x: "x"}, collections.deque(x.users)
    while waiting and len(formulas) < MOST_NODES:
        node = waiting.popleft()
        if node in formulas or node.op != "call_function":
            continue
        if all(each in formulas for each in node.all_input_nodes):
            arguments = fx.map_arg((node.args, node.kwargs), formulas.__getitem__)
            # Activations of 16-bit floats are computed in f32, as they are in Innertile.
            is_cast = node.target is CONVERT and node.args[1] in (
                torch.float32,
                x.meta["val"].dtype,
            )
            is_cast = is_cast and x.meta["val"].dtype is not torch.float64
            spelled = f"{node.target}{arguments}".replace("'", "")
            formulas[node] = formulas[node.all_input_nodes[0]] if is_cast else spelled
            waiting.extend(node.users)
    return formulas


@functools.cache
def _known_formulas() -> dict[str, int]:
    """Inductor has taken the activations apart by now, so it is asked how."""
    known = {}
    for function, activation in ACTIVATIONS:
        with unset_fake_temporarily(), torch._guards.tracing(None):
            graph = fwd_only(function, [torch.zeros(2, dtype=torch.float32)]).graph
        nodes = list(graph.nodes)
        known[_formulas(nodes[0])[nodes[-2]]] = activation
    return known


def _replace_attention(graph: fx.Graph, node: Any) -> None:
    """PyTorch's keeps the calls with dropout, and those that save sums for a backward pass."""
    q, k, v, *given = node.args
    dropout, is_causal = given + [0.0, False][len(given) :]
    mask = node.kwargs.get("attn_mask")
    if dropout or (is_causal and mask is not None):
        return
    if any(user.target is not operator.getitem or user.args[1] != 0 for user in node.users):
        return
    with graph.inserting_before(node):
        options = mask, is_causal, node.kwargs.get("scale")
        y = _call(graph, torch.ops.innertile.attend.default, q, k, v, *options)
        y = _call(graph, aten.permute.default, y, [0, 2, 1, 3])
    for user in list(node.users):
        user.replace_all_uses_with(y)
