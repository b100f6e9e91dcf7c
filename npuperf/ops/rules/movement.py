"""Operators that move, label or create data, and control flow: they do no arithmetic."""

from npuperf.graph import Operator
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops.counting import BRANCHES, CALLS, LOOPS
from npuperf.ops.counts import Counts
from npuperf.ops.operands import AFTER_FIRST, ALL, operand, total_bytes
from npuperf.ops.registry import register_operator


def no_arithmetic(_: Operator) -> Counts:
    return Counts()


def _reads_what_it_writes(operator: Operator) -> tuple[int, int]:
    return total_bytes(operator.outputs), total_bytes(operator.outputs)


def _only_writes(operator: Operator) -> tuple[int, int]:
    return 0, total_bytes(operator.outputs)


def _no_traffic(_: Operator) -> tuple[int, int]:
    return 0, 0


def _stores_its_value(operator: Operator) -> tuple[int, int]:
    size_bytes = operand(operator, 1).size_bytes
    return size_bytes, size_bytes


class _QLinearConcatSettings:
    """After the output's scale and zero point, inputs come in threes: data, scale, zero point."""

    def __contains__(self, position: object) -> bool:
        return position not in ALL[2::3]


_REARRANGING = tflite("""
    RESHAPE SQUEEZE EXPAND_DIMS BROADCAST_TO REVERSE_SEQUENCE DILATE DEPTH_TO_SPACE SPACE_TO_DEPTH BATCH_TO_SPACE_ND
    SPACE_TO_BATCH_ND UNPACK MATRIX_DIAG ONE_HOT CAST BITCAST DENSIFY REAL IMAG
    STABLEHLO_RESHAPE STABLEHLO_TRANSPOSE STABLEHLO_PAD STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVERT
""") | onnx("""
    Reshape Flatten Squeeze Unsqueeze ExpandDims Transpose Pad Tile Expand ReverseSequence DepthToSpace SpaceToDepth
    Split Trilu OneHot Cast CastLike BitCast Identity Dropout BitmaskDropout UnfoldTensor
""")
_SELECTING = tflite("RESIZE_NEAREST_NEIGHBOR STABLEHLO_SLICE STABLEHLO_DYNAMIC_SLICE") | onnx(
    "Slice CenterCropPad Compress"
)
_JOINING = tflite("CONCATENATION PACK CONCAT_EMBEDDINGS MATRIX_SET_DIAG STABLEHLO_CONCATENATE") | onnx("Concat")
_CREATING = tflite("""
    SHAPE RANK BROADCAST_ARGS FILL ZEROS_LIKE RANGE RANDOM_UNIFORM RANDOM_STANDARD_NORMAL HASHTABLE_SIZE
    STABLEHLO_IOTA STABLEHLO_RNG_BIT_GENERATOR
""") | onnx("""
    Shape Size Constant ConstantOfShape EyeLike Range RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    BlackmanWindow HammingWindow HannWindow MelWeightMatrix
""")
_HANDLING = tflite("VAR_HANDLE HASHTABLE HASHTABLE_IMPORT CALL_ONCE") | onnx("""
    Optional OptionalGetElement OptionalHasElement
    SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength
""")

for kinds, needed in {
    _REARRANGING: (),
    tflite("TRANSPOSE PAD MIRROR_PAD TILE REVERSE_V2"): (1,),
    tflite("PADV2"): (1, 2),
    tflite("SPLIT_V"): (2,),
}.items():
    register_operator(kinds, settings=AFTER_FIRST, needed_settings=needed)(no_arithmetic)
for kinds, needed in {_SELECTING: (), tflite("SLICE"): (1, 2), tflite("STRIDED_SLICE"): (1, 2, 3)}.items():
    register_operator(kinds, settings=AFTER_FIRST, needed_settings=needed, traffic=_reads_what_it_writes)(no_arithmetic)
register_operator(_JOINING, weights=ALL)(no_arithmetic)
register_operator(onnx("QLinearConcat"), min_inputs=5, settings=_QLinearConcatSettings())(no_arithmetic)
register_operator(tflite("SPLIT"), min_inputs=2, settings=(0,), needed_settings=(0,))(no_arithmetic)
register_operator(onnx("ConcatFromSequence"), settings=ALL, traffic=_reads_what_it_writes)(no_arithmetic)
register_operator(onnx("SplitToSequence"), settings=AFTER_FIRST, accepts_opaque=True)(no_arithmetic)
register_operator(_CREATING, min_inputs=0, settings=ALL, traffic=_only_writes)(no_arithmetic)
register_operator(tflite("READ_VARIABLE"), settings=ALL, traffic=_only_writes)(no_arithmetic)
register_operator(
    tflite("ASSIGN_VARIABLE"), min_inputs=2, settings=(0,), traffic=_stores_its_value, accepts_opaque=True
)(no_arithmetic)
register_operator(_HANDLING, min_inputs=0, settings=ALL, traffic=_no_traffic, accepts_opaque=True)(no_arithmetic)


@register_operator(BRANCHES, LOOPS, CALLS, min_inputs=0, settings=ALL, traffic=_no_traffic, accepts_opaque=True)
def control_flow(operator: Operator) -> Counts | None:
    """All the work is in the bodies, which are counted apart."""
    return Counts() if operator.bodies else None
