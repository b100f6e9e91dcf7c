"""What PyTorch's quantiser folds into a layer: a batch norm, and a ReLU."""

from dataclasses import replace

import numpy as np

from npuperf.graph import Dialect, Graph, Operator
from npuperf.ops.operands import operands
from npuperf.rewrites.constants import computed, zeros
from npuperf.rewrites.editing import Editor, edited
from npuperf.rewrites.fusion import fuse_activation

_LAYERS = ("Conv", "ConvTranspose", "Gemm")
_BOUNDED_RELUS = ("aten.hardtanh", "aten.relu6")


def with_layers_folded(graph: Graph) -> Graph:
    return edited(graph, _fold, _into_scale, dialect=Dialect.ONNX)


def fused(graph: Graph) -> Graph:
    return edited(graph, fuse_activation)


def _into_scale(editor: Editor, clamp: Operator) -> list[Operator] | None:
    """The range of the layer's output ends where the ReLU does, so that nothing is left to do."""
    is_relu = clamp.kind == "Relu" or (clamp.attributes.get("min") == 0 and clamp.type_name.startswith(_BOUNDED_RELUS))
    layer = editor.feeder(clamp.input(0), *_LAYERS) if is_relu else None
    if layer is None:
        return None
    editor.swap(layer, replace(layer, outputs=clamp.outputs))
    return []


def _fold(editor: Editor, norm: Operator) -> list[Operator] | None:
    layer = editor.feeder(norm.input(0), *_LAYERS) if norm.kind == "BatchNormalization" else None
    if layer is None or (layer.kind == "Gemm" and len(norm.outputs[0].shape) > 2):
        return None
    (ifm, weights), (_, gain, offset, mean, variance) = operands(layer, 2), operands(norm, 5)
    axis, bias = int(layer.kind == "ConvTranspose"), layer.input(2) or zeros(gain.shape)
    is_stored = all(tensor.is_constant for tensor in (weights, bias, gain, offset, mean, variance))
    if not is_stored or weights.quantisation or (weights.shape[axis],) != gain.shape:
        return None
    scale = computed(lambda gains, variances: gains / np.sqrt(variances + 1e-5), [gain, variance], gain.shape)
    spread = [-1 if at == axis else 1 for at in range(len(weights.shape))]
    kernel = computed(lambda values, by: values * by.reshape(spread), [weights, scale], weights.shape)
    shift = computed(
        lambda old, means, by, offsets: (old - means) * by + offsets, [bias, mean, scale, offset], gain.shape
    )
    editor.swap(layer, replace(layer, inputs=(ifm, kernel, shift), outputs=norm.outputs))
    return []
