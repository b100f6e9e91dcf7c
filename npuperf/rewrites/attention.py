"""Recognises attention, and the guard that exporters put after its softmax."""

from dataclasses import replace

from npuperf.graph import Dialect, Graph, Operator, Tensor
from npuperf.rewrites.editing import Editor, edited

# Steps that only combine the flags of a row.
_ON_FLAGS = ("Not", "Cast", "ReduceMax", "ReduceMin", "Reshape", "Unsqueeze", "Expand")


def has_attention(graph: Graph) -> bool:
    """Whether it multiplies two feature maps twice: for the scores, and then for the values."""
    products = (one for one in graph.operators if one.builtin == "BATCH_MATMUL")
    between_maps = sum(not any(tensor and tensor.is_constant for tensor in one.inputs) for one in products)
    return between_maps > 1 or any(one.kind.endswith("Attention") for one in graph.operators)


def without_nan_guards(graph: Graph) -> Graph:
    """A guard zeroes rows in which everything is masked. Integers have no NaN or infinity, so it never acts."""
    has_selection = any(operator.kind == "Where" for operator in graph.operators)
    return edited(graph, _unguarded, dialect=Dialect.ONNX) if has_selection else graph


def _unguarded(editor: Editor, select: Operator) -> list[Operator] | None:
    if select.kind != "Where":
        return None
    flags, filler, shares = select.inputs
    source = editor.producer(shares, "Cast")
    softmax = editor.producer(source.input(0) if source else shares, "Softmax")
    if not (softmax and filler and filler.is_constant and _tests(editor, flags, softmax, shares)):
        return None
    return [replace(select, kind="Identity", inputs=(shares,))]


def _tests(editor: Editor, flags: Tensor | None, softmax: Operator, shares: Tensor | None) -> bool:
    """Whether the flags mark NaN among the shares, or rows of scores that all equal one constant: minus infinity."""
    while step := editor.producer(flags, *_ON_FLAGS):
        flags = step.input(0)
    if test := editor.producer(flags, "IsNaN"):
        return test.input(0) in (shares, *softmax.outputs)
    test = editor.producer(flags, "Equal", "IsInf")
    level = test and test.input(1)
    values = level.values() if level else None
    is_infinity = level is None or (values is not None and bool((values == float("-inf")).all()))
    return bool(test and test.input(0) is softmax.input(0) and is_infinity)
