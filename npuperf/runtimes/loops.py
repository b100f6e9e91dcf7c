"""The loops that an operator runs on a CPU, and how often it goes round each."""

from collections.abc import Callable, Iterator
from math import prod

from npuperf.cost.cpu import CpuWork, total_work
from npuperf.graph import Operator
from npuperf.ops import Counts, count
from npuperf.ops.counting import bodies_run, constant_builders
from npuperf.ops.operands import input_elements, operand, output_elements, rows, total_bytes

Loop = Callable[[Operator, Counts], CpuWork]

_LOOPS: dict[str, Loop] = {}
_DISPATCH = CpuWork(dispatch=1)
_POSE_DECODER = "PosenetDecoderOp"
# A keypoint is a candidate if no score in the 3x3 window around it is higher.
_PEAK_WINDOW = 9


def cpu_work(operator: Operator) -> CpuWork:
    """With the interpreter's own work, and that of the branch or loop body that the operator runs."""
    return total_work([_DISPATCH, _own_work(operator)])


def is_priced(operator: Operator) -> bool:
    return operator.builtin == _POSE_DECODER or count(operator) is not None


def operators_inside(operator: Operator) -> Iterator[tuple[Operator, int]]:
    """Those of a branch or a loop, each with how often it runs."""
    for body, repeats in bodies_run(operator):
        builders = constant_builders(body)
        yield from ((inner, repeats) for inner in body.operators if inner not in builders)


def _own_work(operator: Operator) -> CpuWork:
    if operator.bodies:
        return total_work(cpu_work(inner).times(repeats) for inner, repeats in operators_inside(operator))
    if counts := count(operator):
        # A program's own kernel for it is the same loop.
        is_bilinear = operator.kind == "Resize" and operator.attributes.get("mode") == "linear"
        return _LOOPS.get("RESIZE_BILINEAR" if is_bilinear else operator.builtin, _as_counted)(operator, counts)
    inputs = [tensor for tensor in operator.inputs if tensor]
    if operator.builtin == _POSE_DECODER:
        # Every map is dequantised; following the few peaks to whole poses is little beside that.
        elements = sum(tensor.elements for tensor in inputs)
        return CpuWork(convert=elements, dequantise=elements, operation=_PEAK_WINDOW * input_elements(operator))
    return CpuWork(copy_byte=total_bytes([*inputs, *operator.outputs]))


def _runs(kinds: str) -> Callable[[Loop], Loop]:
    def register(loop: Loop) -> Loop:
        _LOOPS.update(dict.fromkeys(kinds.split(), loop))
        return loop

    return register


def _is_quantised(operator: Operator) -> bool:
    """Floats and plain integers, such as indices, need no rescaling."""
    dtype = operand(operator, 0).dtype
    return not dtype.is_float and dtype.bits <= 16


def _as_counted(operator: Operator, counts: Counts) -> CpuWork:
    """For an operator with no loop of its own here: from its arithmetic, or else from the bytes that it writes."""
    if counts.macs:
        return _layer(operator, counts, "dense_mac" if _uses_weights_once(operator, counts) else "conv_mac")
    operations = counts.flops + counts.comparisons + counts.logic_ops
    copied = 0 if operations or counts.nonlinear_ops else counts.bytes_written
    return CpuWork(operation=operations, nonlinear=counts.nonlinear_ops, copy_byte=copied)


def _uses_weights_once(operator: Operator, counts: Counts) -> bool:
    """A weight that serves one MAC must be loaded for it, which takes longer than the MAC."""
    return counts.macs <= sum(tensor.elements for tensor in operator.inputs if tensor and tensor.constant)


def _layer(operator: Operator, counts: Counts, mac_kind: str) -> CpuWork:
    outputs = sum(tensor.elements for tensor in operator.outputs)
    if any(tensor.dtype.is_float for tensor in operator.outputs):
        return CpuWork(float_mac=counts.macs, operation=outputs, nonlinear=counts.nonlinear_ops)
    is_wide = mac_kind not in ("matmul_mac", "reference_mac") and any(
        tensor.dtype.bits == 16 for tensor in operator.outputs
    )
    work = CpuWork(wide_mac=counts.macs if is_wide else 0, requantise=outputs, nonlinear=counts.nonlinear_ops)
    return work._replace(**{mac_kind: counts.macs})


@_runs("CONV_2D")
def _convolution(operator: Operator, counts: Counts) -> CpuWork:
    """Each window is gathered into a patch a pixel at a time, which is most of the work if there are few channels."""
    ifm, weights = operand(operator, 0), operand(operator, 1)
    if weights.shape[-1] != ifm.shape[-1]:
        return _layer(operator, counts, "reference_mac")
    window = prod(weights.shape[1:-1])
    patches = rows(operator.outputs[0]) * window if window > 1 else 0
    return _layer(operator, counts, "conv_mac")._replace(patch=patches)


@_runs("DEPTHWISE_CONV_2D")
def _depthwise(operator: Operator, counts: Counts) -> CpuWork:
    return _layer(operator, counts, "depthwise_mac")


@_runs("FULLY_CONNECTED")
def _fully_connected(operator: Operator, counts: Counts) -> CpuWork:
    """A kernel prepares constant weights once. Computed ones make it a product of two feature maps."""
    return _as_counted(operator, counts) if operand(operator, 1).constant else _layer(operator, counts, "matmul_mac")


@_runs("SVDF LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def _recurrent(operator: Operator, counts: Counts) -> CpuWork:
    """A step is one vector against each matrix, however many steps there are."""
    return _layer(operator, counts, "dense_mac")


@_runs("CONV_3D CONV_3D_TRANSPOSE TRANSPOSE_CONV")
def _nested_loops(operator: Operator, counts: Counts) -> CpuWork:
    return _layer(operator, counts, "reference_mac")


@_runs("BATCH_MATMUL")
def _matrix_product(operator: Operator, counts: Counts) -> CpuWork:
    """The kernel walks both operands along the summed axis, so one that lies the other way is transposed first."""
    left, right = operand(operator, 0), operand(operator, 1)
    turned = left.elements if operator.attributes.get("adj_x") else 0
    turned += 0 if operator.attributes.get("adj_y") or right.is_constant else right.elements
    return _layer(operator, counts, "matmul_mac")._replace(shuffle=turned)


@_runs("AVERAGE_POOL_2D MAX_POOL_2D")
def _pool(operator: Operator, counts: Counts) -> CpuWork:
    if not _is_quantised(operator):
        return _as_counted(operator, counts)
    outputs, options = output_elements(operator), operator.attributes
    window = options.get("filter_height", 1) * options.get("filter_width", 1)
    return CpuWork(pool=outputs * window, requantise=outputs if operator.builtin == "AVERAGE_POOL_2D" else 0)


@_runs("""
    ADD SUB SQUARED_DIFFERENCE MUL DIV FLOOR_DIV FLOOR_MOD POW MAXIMUM MINIMUM
    EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR
""")
def _binary(operator: Operator, counts: Counts) -> CpuWork:
    """Where the shapes differ, the address of each operand is worked out from four indices for every output."""
    outputs = output_elements(operator)
    broadcast = outputs if operand(operator, 0).elements != operand(operator, 1).elements else 0
    if not _is_quantised(operator) or operator.builtin in ("MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR"):
        return _as_counted(operator, counts)._replace(broadcast=broadcast)
    if operator.builtin == "MUL":
        return CpuWork(multiply=outputs, broadcast=broadcast)
    return CpuWork(add=outputs, broadcast=broadcast)


@_runs("PRELU")
def _prelu(operator: Operator, _: Counts) -> CpuWork:
    return CpuWork(prelu=output_elements(operator))


def _if_quantised(kind: str) -> Loop:
    def loop(operator: Operator, counts: Counts) -> CpuWork:
        if _is_quantised(operator):
            return CpuWork(**{kind: output_elements(operator)})
        return _as_counted(operator, counts)

    return loop


_runs("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU HARD_SWISH ABS RSQRT")(_if_quantised("rescale"))
_runs("LOGISTIC TANH")(_if_quantised("sigmoid"))


@_runs("SOFTMAX LOG_SOFTMAX")
def _softmax(operator: Operator, counts: Counts) -> CpuWork:
    """The reciprocal or logarithm of a row's sum costs about as much as one more element."""
    if not _is_quantised(operator):
        return _as_counted(operator, counts)
    row_count = rows(operator.outputs[0])
    return CpuWork(softmax=output_elements(operator) + row_count, softmax_row=row_count)


@_runs("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL")
def _reduction(operator: Operator, _: Counts) -> CpuWork:
    """One loop serves every choice of axes, so it finds both addresses anew for each element."""
    return CpuWork(reduce=input_elements(operator) + output_elements(operator))


@_runs("RESIZE_BILINEAR")
def _bilinear(operator: Operator, _: Counts) -> CpuWork:
    return CpuWork(interpolate=output_elements(operator))


@_runs("RESIZE_NEAREST_NEIGHBOR")
def _nearest(operator: Operator, counts: Counts) -> CpuWork:
    return CpuWork(patch=rows(operator.outputs[0]), copy_byte=counts.bytes_written)


@_runs("QUANTIZE")
def _quantise(operator: Operator, _: Counts) -> CpuWork:
    outputs = output_elements(operator)
    return CpuWork(convert=outputs) if operand(operator, 0).dtype.is_float else CpuWork(rescale=outputs)


@_runs("DEQUANTIZE")
def _dequantise(operator: Operator, _: Counts) -> CpuWork:
    """Dearer than quantising where its double-precision scale is multiplied in software, or its input is uncached."""
    return CpuWork(convert=output_elements(operator), dequantise=output_elements(operator))


@_runs("CAST")
def _cast(operator: Operator, _: Counts) -> CpuWork:
    return CpuWork(operation=output_elements(operator))


@_runs("PAD PADV2")
def _pad(operator: Operator, _: Counts) -> CpuWork:
    return CpuWork(pad=output_elements(operator))


@_runs("TRANSPOSE STRIDED_SLICE SLICE MIRROR_PAD DEPTH_TO_SPACE SPACE_TO_DEPTH")
def _shuffle(operator: Operator, _: Counts) -> CpuWork:
    return CpuWork(shuffle=output_elements(operator))


@_runs("CONCATENATION")
def _concatenate(operator: Operator, counts: Counts) -> CpuWork:
    """One copy for each input at each position of the axes before the joined one."""
    positions = prod(operator.outputs[0].shape[: operator.attributes.get("axis", 0)])
    return CpuWork(patch=positions * len(operator.inputs), copy_byte=counts.bytes_written)


@_runs("TFLite_Detection_PostProcess")
def _detection(operator: Operator, counts: Counts) -> CpuWork:
    """Every box and every class score is dequantised before any is looked at."""
    quantised = sum(tensor.elements for tensor in operator.inputs if tensor and not tensor.dtype.is_float)
    return _as_counted(operator, counts)._replace(convert=quantised, dequantise=quantised)
