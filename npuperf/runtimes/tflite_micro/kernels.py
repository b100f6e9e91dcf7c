"""What each of TFLite Micro's kernels takes from the arena, beside its tensors.

Measured on its reference kernels, one operator at a time, in a build with 64-bit pointers. What CMSIS-NN adds follows
from the sizes of buffer that it documents.
"""

from math import prod
from typing import NamedTuple

from npuperf.graph import DType, Operator, Tensor
from npuperf.graph.compiled import NPU_RUN
from npuperf.hardware.host import Host
from npuperf.runtimes.tflite_micro.head import aligned

# An operator's node, its options, and its kernel's own record. On 32-bit boards the node is 32 bytes smaller, but their
# logs show the optimised kernels' records to be larger by about as much.
_RECORD_BYTES = {
    kind: size_bytes
    for size_bytes, kinds in {
        72: "ARG_MAX ARG_MIN CAST EXP EXPAND_DIMS LOG NEG PACK READ_VARIABLE ASSIGN_VARIABLE RESIZE_BILINEAR "
        "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SHAPE SLICE SPLIT SPLIT_V SQRT SQUARE TRANSPOSE UNPACK",
        80: f"GATHER_ND LOGISTIC SELECT_V2 TANH {NPU_RUN}",
        116: "MIRROR_PAD MUL",
        128: "PAD PADV2",
        140: "ADD SUB AVERAGE_POOL_2D MAX_POOL_2D MEAN REDUCE_MAX REDUCE_MIN SUM SVDF",
        152: "CONCATENATION SOFTMAX",
        176: "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED SQUARED_DIFFERENCE",
        184: "STRIDED_SLICE",
        224: "BATCH_MATMUL TRANSPOSE_CONV",
        264: "TFLite_Detection_PostProcess",
        800: "UNIDIRECTIONAL_SEQUENCE_LSTM",
    }.items()
    for kind in kinds.split()
}
_USUAL_RECORD_BYTES = 100
_MEASURED_POINTER_BYTES = 8
# A multiplier and a shift.
_CHANNEL_BYTES = 8
# Two tables of 513 entries, each padded.
_SOFTMAX_TABLE_BYTES = 2080
_WORD_BYTES = 4
ADDRESS_BYTES = 8
# CMSIS-NN unrolls this many windows at a time. With DSP instructions it widens their elements to 16 bits.
_HELIUM_WINDOWS, _DSP_WINDOWS, _DSP_ELEMENT_BYTES = 4, 2, 2
# With Helium, an 8-bit depthwise window always has room for a block of this many channels.
_HELIUM_DEPTHWISE_CHANNELS = 124
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
# What the detection API exports with, where the file does not give its outputs' shapes.
_USUAL_DETECTIONS = 10


class MicroBuild(NamedTuple):
    """How TFLite Micro was built. The defaults are those of a desktop."""

    pointer_bytes: int = _MEASURED_POINTER_BYTES
    cmsis_nn: str = "none"

    @staticmethod
    def of(host: Host) -> "MicroBuild":
        """CMSIS-NN's vector code is for 32-bit cores alone."""
        return (
            MicroBuild()
            if host.pointer_bytes == _MEASURED_POINTER_BYTES
            else MicroBuild(host.pointer_bytes, host.cmsis_nn)
        )


def persistent_bytes(operator: Operator) -> int:
    """Held for as long as the interpreter lives."""
    return _RECORD_BYTES.get(operator.builtin, _USUAL_RECORD_BYTES) + _table_bytes(operator)


def _table_bytes(operator: Operator) -> int:
    first, second = operator.input(0), operator.input(1)
    if not (first and operator.outputs):
        return 0
    channels = (1, *operator.outputs[0].shape)[-1]
    match operator.builtin:
        case "CONV_2D" | "DEPTHWISE_CONV_2D" | "TRANSPOSE_CONV":
            return _CHANNEL_BYTES * channels
        case "FULLY_CONNECTED" if second and second.quantisation and len(second.quantisation.scales) > 1:
            return _CHANNEL_BYTES * channels
        case "SOFTMAX" if first.dtype is DType.INT16:
            return _SOFTMAX_TABLE_BYTES
        case "BATCH_MATMUL" if second:
            # Transposed copies of the operands that are not yet the way that the kernel walks them.
            flags = operator.attributes
            return (first.size_bytes if flags.get("adj_x") else 0) + (0 if flags.get("adj_y") else second.size_bytes)
    return 0


def scratch_bytes(build: MicroBuild, operator: Operator) -> list[int]:
    """The buffers that are needed only while the operator runs."""
    inputs = [tensor for tensor in operator.inputs if tensor]
    if not (inputs and operator.outputs):
        return []
    output = operator.outputs[0]
    match operator.builtin:
        case "ethos-u":
            # The address and the size of each operand, for the driver.
            operands = len(inputs) + len(operator.outputs)
            return [ADDRESS_BYTES * operands, build.pointer_bytes * operands]
        case "CONV_2D" | "DEPTHWISE_CONV_2D" if len(inputs) > 1 and build.cmsis_nn != "none":
            size_bytes = _window_bytes(build, operator.builtin, inputs[0], inputs[1])
            return [size_bytes] if size_bytes else []
        case kind if kind in _REDUCTIONS:
            sums = [_WORD_BYTES * output.elements] if kind in ("MEAN", "SUM") and not output.dtype.is_float else []
            return [*sums, *[_WORD_BYTES * len(inputs[0].shape)] * 2]
        case "MIRROR_PAD":
            return [_WORD_BYTES * len(output.shape)] * 2
        case "TRANSPOSE_CONV" if not output.dtype.is_float:
            return [_WORD_BYTES * output.dtype.bits // 8 * output.elements]
        case "SVDF" if len(inputs) > 1:
            batches, filters = (1, *inputs[0].shape)[-2], (*inputs[1].shape, 1)[0]
            return [_WORD_BYTES * batches * filters, _WORD_BYTES * output.elements]
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            # One for each gate, as large as the cell.
            return [max((tensor.size_bytes for tensor in inputs if tensor.is_variable), default=0)] * 4
        case "TFLite_Detection_PostProcess" if len(inputs) > 1 and len(inputs[1].shape) == 3:
            return _detection_scratch_bytes(inputs[1], output)
    return []


def _window_bytes(build: MicroBuild, kind: str, source: Tensor, weights: Tensor) -> int:
    """CMSIS-NN's copies of the windows that it is working on. 16-bit layers are assumed to keep as many."""
    if source.dtype not in (DType.INT8, DType.INT16) or len(weights.shape) != 4:
        return 0
    kernel, window = weights.shape[1:3], prod(weights.shape[1:])
    is_8_bit, is_depthwise = source.dtype is DType.INT8, kind == "DEPTHWISE_CONV_2D"
    if is_8_bit and kernel == (1, 1) and not is_depthwise:
        return 0
    if build.cmsis_nn == "helium":
        if is_8_bit and is_depthwise:
            return _HELIUM_WINDOWS * _HELIUM_DEPTHWISE_CHANNELS * prod(kernel)
        return _HELIUM_WINDOWS * aligned(window * source.dtype.bits // 8)
    if is_depthwise:
        return 0 if is_8_bit and kernel == (3, 3) else _DSP_ELEMENT_BYTES * window
    return _DSP_WINDOWS * _DSP_ELEMENT_BYTES * window


def _detection_scratch_bytes(scores: Tensor, found: Tensor) -> list[int]:
    """Floats and indices for every box: its corners, its scores, and lists for sorting and suppression."""
    _, boxes, classes = scores.shape
    detections = found.shape[1] if len(found.shape) == 3 else _USUAL_DETECTIONS
    words = [4, classes, max(classes - 1, detections), 1, 1, 1, *[detections] * 4]
    return [boxes, *(_WORD_BYTES * boxes * count for count in words)]
