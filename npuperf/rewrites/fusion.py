"""Folds scales, biases, activations and flattening into the layers beside them, as a converter does."""

from collections import Counter
from dataclasses import replace

import numpy as np

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops.operands import known_values, operand
from npuperf.ops.roles import bias_of, kernel_of, with_parameters
from npuperf.rewrites import constants
from npuperf.rewrites.constants import computed, constant, scalar
from npuperf.rewrites.editing import Editor, edited, is_real

# For each layer: the axis of its weights that runs over output channels.
LAYERS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
_FUSABLE = ("RELU", "RELU6", "RELU_N1_TO_1")
_TAKES_ACTIVATION = (*LAYERS, "ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "MAX_POOL_2D")
# Each fold wraps the weights in one more function, so an endless chain must not all fold.
_MAX_FOLDS = 16


def fused(graph: Graph) -> Graph:
    folds: Counter[str] = Counter()

    def into_layer(editor: Editor, operator: Operator) -> list[Operator] | None:
        return _fold_into_layer(editor, operator, folds)

    return edited(graph, into_layer, fuse_activation, _flatten_in_place)


def with_arithmetic_merged(graph: Graph) -> Graph:
    has_arithmetic = any(operator.kind in ("MUL", "DIV") for operator in graph.operators)
    return edited(graph, _merge_arithmetic) if has_arithmetic else graph


def _merge_arithmetic(editor: Editor, operator: Operator) -> list[Operator] | None:
    """The steps of a normalisation that was written out: (a - b)^2, and a division by a root."""
    left, right = operator.input(0), operator.input(1)
    if operator.kind == "MUL" and left is right and (difference := editor.producer(left, "SUB")):
        return [replace(operator, kind="SQUARED_DIFFERENCE", inputs=difference.inputs)]
    if operator.kind == "DIV" and (root := editor.feeder(right, "SQRT")):
        if scalar(left) == 1:
            return [replace(operator, kind="RSQRT", inputs=root.inputs)]
        editor.swap(root, replace(root, kind="RSQRT"))
        return [replace(operator, kind="MUL")]
    return None


def _feeding(editor: Editor, tensor: Tensor | None, *kinds: str) -> tuple[Operator | None, Operator | None]:
    """The operator with no activation yet whose only use is this tensor, and the reshape between the two, if any."""
    reshape = editor.feeder(tensor, "RESHAPE")
    operator = editor.feeder(reshape.input(0) if reshape else tensor, *kinds)
    is_open = operator and operator.attributes.get("fused_activation_function", "NONE") == "NONE"
    return operator if is_open else None, reshape


def _absorb(editor: Editor, old: Operator, new: Operator, reshape: Operator | None, result: Tensor) -> list[Operator]:
    """Makes `new` give `result`, through the reshape if there is one."""
    output = replace(result, shape=old.outputs[0].shape) if reshape else result
    editor.swap(old, replace(new, outputs=(output,)))
    if reshape:
        editor.swap(reshape, replace(reshape, inputs=(output, *reshape.inputs[1:]), outputs=(result,)))
    return []


def fuse_activation(editor: Editor, operator: Operator) -> list[Operator] | None:
    if operator.kind not in _FUSABLE:
        return None
    layer, reshape = _feeding(editor, operator.input(0), *_TAKES_ACTIVATION)
    if layer is None:
        return None
    options = {**layer.attributes, "fused_activation_function": operator.kind}
    return _absorb(editor, layer, replace(layer, attributes=options), reshape, operator.outputs[0])


def _fold_into_layer(editor: Editor, operator: Operator, folds: Counter[str]) -> list[Operator] | None:
    """A multiplication or an addition with one constant a channel goes into the weights and the bias."""
    if operator.kind not in ("ADD", "SUB", "MUL"):
        return None
    source, factor = operand(operator, 0), operand(operator, 1)
    if source.is_constant and operator.kind != "SUB":
        source, factor = factor, source
    layer, reshape = _feeding(editor, source, *LAYERS)
    (result,) = operator.outputs
    if layer is None or not (factor.is_constant and is_real(factor)) or result.shape != source.shape:
        return None
    axis, channels = LAYERS[layer.kind], layer.outputs[0].shape[-1:]
    weights, bias = kernel_of(layer), bias_of(layer) or constant(0, DType.FLOAT32, "bias")
    is_by_channel = factor.elements == 1 or (factor.elements,) == factor.shape[-1:] == channels
    if not (is_by_channel and weights.is_constant and bias.is_constant) or folds[layer.name] >= _MAX_FOLDS:
        return None
    if operator.kind == "MUL" or bias_of(layer):
        folds[layer.name] += 1
    combine = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}[operator.kind]
    bias = computed(lambda old, by: combine(old, by.ravel()), [bias, factor], channels)
    if operator.kind == "MUL":
        shape = [-1 if at == axis else 1 for at in range(len(weights.shape))]
        scaled = computed(lambda old, by: old * by.reshape(shape), [weights, factor], weights.shape)
        weights = replace(scaled, narrowed_bits=weights.packed_bits) if weights.packed_bits else scaled
    return _absorb(editor, layer, with_parameters(layer, weights, bias), reshape, result)


def _flatten_in_place(editor: Editor, operator: Operator) -> list[Operator] | None:
    """A dense layer after a channels-first flatten can read the map as it lies, with its weights reordered."""
    reshape = editor.feeder(operator.input(0), "RESHAPE") if operator.kind == "FULLY_CONNECTED" else None
    transpose = reshape and editor.feeder(reshape.input(0), "TRANSPOSE")
    if not reshape or not transpose:
        return None
    weights, moved, order = kernel_of(operator), transpose.outputs[0], known_values(transpose, 1)
    if not order or order[0] or not weights.is_constant or moved.shape[0] * weights.shape[1] != moved.elements:
        return None
    spread = constants.reshaped(weights, (weights.shape[0], *moved.shape[1:]))
    reordered = constants.reshaped(constants.transposed(spread, tuple(np.argsort(order).tolist())), weights.shape)
    editor.swap(reshape, replace(reshape, inputs=(transpose.input(0), *reshape.inputs[1:])))
    return [with_parameters(operator, reordered, bias_of(operator))]
