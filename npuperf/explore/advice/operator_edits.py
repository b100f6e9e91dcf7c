"""The graph as it would be with cheaper operators, or with a detector's decoding left to the application."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from npuperf.explore.advice.operands import integers
from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops import count_macs

POST_PROCESSING = ("TFLite_Detection_PostProcess", "PosenetDecoderOp")
_CHEAPER = {
    **dict.fromkeys(("PRELU", "LEAKY_RELU", "HARD_SWISH", "GELU", "ELU"), "RELU"),
    "RESIZE_BILINEAR": "RESIZE_NEAREST_NEIGHBOR",
}
_BOX_ARITHMETIC = {"ADD", "SUB", "MUL", "DIV", "EXP"}
# A layer with fewer weights than this is arithmetic in disguise, as in the expectation over a box edge's bins.
_LEAST_LAYER_WEIGHTS = 64


class Replacement(NamedTuple):
    old_name: str
    new_kind: str
    # Each group becomes one operator, from the first one's input to the last one's output.
    groups: list[tuple[Operator, ...]]


def replacements(graph: Graph) -> Iterator[Replacement]:
    for kind, cheaper in _CHEAPER.items():
        if groups := [(operator,) for operator in graph.operators if operator.builtin == kind]:
            yield Replacement(kind, cheaper, list(groups))
    readers = Counter([*graph.outputs, *(tensor for operator in graph.operators for tensor in operator.inputs)])
    gates: dict[Tensor | None, Operator] = {one.outputs[0]: one for one in graph.operators if one.builtin == "LOGISTIC"}
    gated: list[tuple[Operator, ...]] = [
        (gates[tensor], product)
        for product in graph.operators
        if product.builtin == "MUL"
        for tensor in product.inputs
        if tensor in gates and readers[tensor] == 1 and gates[tensor].inputs[0] in product.inputs
    ]
    if gated:
        yield Replacement("SiLU", "RELU", gated)


def with_replacement(graph: Graph, replacement: Replacement) -> Graph:
    """A converter folds a ReLU into the layer before it, so that is done here too."""
    groups = {group[-1]: group for group in replacement.groups}
    gone = {operator for group in replacement.groups for operator in group}
    kept_inputs = {*graph.outputs, *(tensor for one in graph.operators if one not in gone for tensor in one.inputs)}
    operators: list[Operator] = []
    made_at: dict[Tensor | None, int] = {}
    for operator in graph.operators:
        if operator not in gone:
            made_at.update(dict.fromkeys(operator.outputs, len(operators)))
            operators.append(operator)
        elif operator in groups and replacement.new_kind != "RELU":
            operators.append(replace(operator, kind=replacement.new_kind, source_type=""))
        elif operator in groups:
            source = groups[operator][0].inputs[0]
            at = None if source in kept_inputs else made_at.pop(source, None)
            if at is not None and operators[at].attributes.get("fused_activation_function") == "NONE":
                options = {**operators[at].attributes, "fused_activation_function": "RELU"}
                operators[at] = replace(operators[at], outputs=operator.outputs, attributes=options)
            else:
                operators.append(Operator("RELU", (source,), operator.outputs, name=operator.name))
    return replace(graph, operators=tuple(operators))


def decoding(graph: Graph) -> list[Operator]:
    """What follows a detector's last layers; nothing if the network does not end as a detector does."""
    feeds_a_layer: set[Tensor | None] = set()
    tail = []
    for operator in reversed(graph.operators):
        if _is_layer(operator) or not feeds_a_layer.isdisjoint(operator.outputs):
            feeds_a_layer.update(operator.inputs)
        else:
            tail.append(operator)
    kinds = {operator.builtin for operator in tail}
    joins_heads = "CONCATENATION" in kinds and kinds & _BOX_ARITHMETIC and len(heads_of(graph, tail)) > 1
    return tail[::-1] if joins_heads or kinds & set(POST_PROCESSING) else []


def _is_layer(operator: Operator) -> bool:
    weights = max((tensor.elements for tensor in operator.inputs if tensor and tensor.constant), default=0)
    return weights >= _LEAST_LAYER_WEIGHTS and count_macs(operator) > 0


def heads_of(graph: Graph, tail: Sequence[Operator]) -> list[Tensor]:
    read = {*graph.outputs, *(tensor for operator in tail for tensor in operator.inputs)}
    cut = set(tail)
    return [tensor for one in graph.operators if one not in cut for tensor in one.outputs if tensor in read]


def without_decoding(graph: Graph, tail: Sequence[Operator]) -> Graph:
    """The application still has to look at every value once, to find the few boxes worth decoding."""
    heads, cut = heads_of(graph, tail), set(tail)
    # No NPU writes floats, so these are timed on the CPU.
    scans = [
        Operator("ARG_MAX", (head, integers(-1)), (best,), name=best.name, source_type="score scan")
        for head in heads
        for best in [Tensor(f"{head.name}/best", head.shape[:-1], DType.FLOAT32)]
    ]
    outputs = (*heads, *(scan.outputs[0] for scan in scans))
    return replace(graph, outputs=outputs, operators=(*(one for one in graph.operators if one not in cut), *scans))
