"""The same network for another number of images, which lie along the first axis of every feature map."""

from dataclasses import replace

import numpy as np

from npuperf.errors import ModelError
from npuperf.graph import Graph, Operator, Tensor
from npuperf.ops.roles import data_inputs, maps_of, roles_of
from npuperf.rewrites.constants import constant, has_values, stored_values
from npuperf.rewrites.folding import folded

# These treat each index of the first axis alone, whatever their settings.
_BY_IMAGE = frozenset(
    """
    AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE FULLY_CONNECTED MAX_POOL_2D RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR SPACE_TO_DEPTH TRANSPOSE_CONV EXPAND_DIMS RESHAPE SQUEEZE
    """.split()  # noqa: SIM905
)
# These do if they leave that axis as long as it was, and their settings do not name it.
_ALONG_OTHER_AXES = frozenset(
    """
    ABS ADD BATCH_MATMUL CAST COS DEQUANTIZE DIV ELU EQUAL EXP GELU GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION
    LEAKY_RELU LESS LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX MAXIMUM MINIMUM MUL NEG NOT_EQUAL POW PRELU QUANTIZE RELU RELU6
    RELU_0_TO_1 RELU_N1_TO_1 RSQRT SELECT SELECT_V2 SIN SOFTMAX SQRT SQUARE SQUARED_DIFFERENCE SUB TANH
    CONCATENATION PACK UNPACK SPLIT SPLIT_V MIRROR_PAD PAD PADV2 SLICE STRIDED_SLICE TILE TRANSPOSE
    ARG_MAX ARG_MIN MEAN REDUCE_MAX REDUCE_MIN SUM
    """.split()  # noqa: SIM905
)
_REDUCTIONS = ("ARG_MAX", "ARG_MIN", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM")
# The input that spells out a shape, or where a slice ends.
_SHAPE_INPUTS = {"RESHAPE": 1, "SLICE": 2, "STRIDED_SLICE": 2, "TRANSPOSE_CONV": 0}


def batch_size(graph: Graph) -> int:
    """The leading dimension, if all inputs and outputs agree on it."""
    sizes = {tensor.shape[0] if len(tensor.shape) > 1 else 1 for tensor in graph.inputs + graph.outputs}
    return max(sizes.pop(), 1) if len(sizes) == 1 else 1


def with_batch(source: Graph, size: int) -> Graph:
    """Raises ModelError if some operator mixes images, or is not known not to."""
    old = batch_size(source)
    if size == old:
        return source
    graph = folded(source)

    def resized(tensor: Tensor) -> Tensor:
        if len(tensor.shape) < 1 + (tensor in graph.inputs) or tensor.shape[0] % old:
            raise ModelError(f"'{tensor.name}' has no batch axis")
        return replace(tensor, shape=(tensor.shape[0] // old * size, *tensor.shape[1:]), dynamic_axes=())

    new = {tensor: resized(tensor) for tensor in graph.inputs}
    operators = []
    for operator in graph.operators:
        batched = [tensor for tensor in operator.inputs if tensor in new]
        if batched:
            if not _keeps_images_apart(operator, batched):
                raise ModelError(f"{operator.type_name} '{operator.name}' does not keep the images of a batch apart")
            new.update((tensor, resized(tensor)) for tensor in operator.outputs)
            operator = _with_shapes(operator, new)
        operators.append(operator)
    inputs, outputs = (tuple(new.get(tensor, tensor) for tensor in side) for side in (graph.inputs, graph.outputs))
    result = replace(graph, inputs=inputs, outputs=outputs, operators=tuple(operators), file_bytes=None)
    if batch_size(result) != size:
        raise ModelError("its inputs and outputs do not all start with the batch axis")
    return result


def _keeps_images_apart(operator: Operator, batched: list[Tensor]) -> bool:
    kind = operator.builtin
    if kind in _BY_IMAGE:
        return batched == maps_of(operator)[:1]
    if kind not in _ALONG_OTHER_AXES or not all(tensor.shape for tensor in operator.outputs):
        return False
    rank, images = len(batched[0].shape), batched[0].shape[0]
    if any(len(one.shape) != rank for one in batched) or any(
        one.shape[0] != images for one in (*batched, *operator.outputs)
    ):
        return False
    others = [tensor for _, tensor in data_inputs(operator) if tensor not in batched]
    if others and (
        kind in ("CONCATENATION", "PACK") or any(one.shape[:1] > (1,) and len(one.shape) >= rank for one in others)
    ):
        return False
    settings = [one for at, one in enumerate(operator.inputs) if at in roles_of(operator).settings]
    values: list[list[int]] = [stored_values(one).ravel().tolist() for one in settings if one and has_values(one)]
    if kind == "TRANSPOSE":
        return bool(values) and values[0][0] % rank == 0
    if kind in _REDUCTIONS:
        return bool(values) and all(axis % rank for axis in values[0])
    if kind in ("PACK", "UNPACK"):
        return bool(operator.attributes.get("axis", 0))
    if (
        kind == "STRIDED_SLICE"
        and (operator.attributes.get("shrink_axis_mask", 0) | operator.attributes.get("new_axis_mask", 0)) & 1
    ):
        return False
    return rank > 1 and (kind == "STRIDED_SLICE" or all(len(one.shape) == rank for one in operator.outputs))


def _with_shapes(operator: Operator, new: dict[Tensor, Tensor]) -> Operator:
    inputs = [tensor and new.get(tensor, tensor) for tensor in operator.inputs]
    outputs, attributes = tuple(new[tensor] for tensor in operator.outputs), dict(operator.attributes)
    at = _SHAPE_INPUTS.get(operator.builtin)
    if at is not None and (stated := operator.input(at)) and has_values(stated):
        values = np.array(outputs[0].shape if operator.builtin == "RESHAPE" else stored_values(stated))
        values[0] = outputs[0].shape[0]
        inputs[at] = constant(values, name=stated.name)
    if "new_shape" in attributes:
        attributes["new_shape"] = outputs[0].shape
    return replace(operator, inputs=tuple(inputs), outputs=outputs, attributes=attributes)
