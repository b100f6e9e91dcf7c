"""Fuses each RESCALE into the operator beside it.

TOSA adds and multiplies in 32 bits, with a RESCALE on each input and on the output. An NPU's operators rescale for
themselves. Which inputs were widened is kept, since Vela cannot fuse every such RESCALE.
"""

from dataclasses import replace

from npuperf.graph import Graph, Operator, Tensor
from npuperf.ops.operands import operand
from npuperf.rewrites.editing import Editor, edited

# For each input, something that is equal wherever one RESCALE is meant; or None if there was none.
WIDENINGS = "widenings"
# The order in which the feature maps of an operator from PyTorch hold its axes, where that is not their own.
STORED_ORDER = "stored_order"
WIDENED_KINDS = ("ADD", "SUB", "MUL", "SUM", "ABS", "MAXIMUM", "MINIMUM", "EQUAL", "GREATER", "GREATER_EQUAL")
_ACCUMULATING = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_RESCALING = (*_ACCUMULATING, *WIDENED_KINDS[:7], "BATCH_MATMUL", "RESIZE_BILINEAR", "TANH", "NEG")


def with_rescales_fused(graph: Graph) -> Graph:
    return edited(graph, _into_inputs, _into_output)


def _is_wide(tensor: Tensor) -> bool:
    return tensor.dtype.bits >= 32


def _into_inputs(editor: Editor, operator: Operator) -> list[Operator] | None:
    if operator.kind not in WIDENED_KINDS:
        return None
    maps = operator.inputs[:1] if operator.kind == "SUM" else operator.inputs
    rescales = [editor.producer(tensor, "QUANTIZE") for tensor in maps]
    narrow = [operand(one, 0) for one in rescales if one and not one.attributes.get("per_channel")]
    if len(narrow) < len(maps) or any(map(_is_wide, narrow)) or not all(t and _is_wide(t) for t in maps):
        return None
    options = {**operator.attributes, WIDENINGS: maps}
    return [replace(operator, inputs=(*narrow, *operator.inputs[len(maps) :]), attributes=options)]


def _into_output(editor: Editor, rescale: Operator) -> list[Operator] | None:
    if rescale.source_type != "RESCALE":
        return None
    # Only a layer has a scale for each channel.
    kinds = _ACCUMULATING if rescale.attributes.get("per_channel") else _RESCALING
    producer = editor.feeder(rescale.input(0), *kinds)
    if producer is None or not _is_wide(producer.outputs[0]):
        return None
    editor.swap(producer, replace(producer, outputs=rescale.outputs))
    return []
