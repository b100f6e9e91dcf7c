"""Operators that move, label or create data, and control flow: they do no arithmetic."""

from npuperf.graph import Operator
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


_REARRANGING = """
    RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE PAD PADV2 MIRROR_PAD TILE BROADCAST_TO REVERSE_V2 REVERSE_SEQUENCE DILATE
    DEPTH_TO_SPACE SPACE_TO_DEPTH BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND SPLIT_V UNPACK MATRIX_DIAG ONE_HOT
    CAST BITCAST DENSIFY REAL IMAG
    STABLEHLO_RESHAPE STABLEHLO_TRANSPOSE STABLEHLO_PAD STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVERT
    Reshape Flatten Squeeze Unsqueeze ExpandDims Transpose Pad Tile Expand ReverseSequence DepthToSpace SpaceToDepth
    Split Trilu OneHot Cast CastLike BitCast Identity Dropout BitmaskDropout UnfoldTensor
"""
_SELECTING = """
    SLICE STRIDED_SLICE RESIZE_NEAREST_NEIGHBOR STABLEHLO_SLICE STABLEHLO_DYNAMIC_SLICE Slice CenterCropPad Compress
"""
_JOINING = """
    CONCATENATION PACK CONCAT_EMBEDDINGS MATRIX_SET_DIAG STABLEHLO_CONCATENATE Concat
"""
_CREATING = """
    SHAPE RANK BROADCAST_ARGS FILL ZEROS_LIKE RANGE RANDOM_UNIFORM RANDOM_STANDARD_NORMAL READ_VARIABLE HASHTABLE_SIZE
    STABLEHLO_IOTA STABLEHLO_RNG_BIT_GENERATOR
    Shape Size Constant ConstantOfShape EyeLike Range RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    BlackmanWindow HammingWindow HannWindow MelWeightMatrix
"""
_HANDLING = """
    VAR_HANDLE HASHTABLE HASHTABLE_IMPORT CALL_ONCE Optional OptionalGetElement OptionalHasElement
    SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength
"""

register_operator(*_REARRANGING.split(), settings=AFTER_FIRST)(no_arithmetic)
register_operator(*_SELECTING.split(), settings=AFTER_FIRST, traffic=_reads_what_it_writes)(no_arithmetic)
register_operator(*_JOINING.split(), weights=ALL)(no_arithmetic)
register_operator("QLinearConcat", min_inputs=5, settings=_QLinearConcatSettings())(no_arithmetic)
register_operator("SPLIT", min_inputs=2, settings=(0,))(no_arithmetic)
register_operator("ConcatFromSequence", settings=ALL, traffic=_reads_what_it_writes)(no_arithmetic)
register_operator("SplitToSequence", settings=AFTER_FIRST, accepts_opaque=True)(no_arithmetic)
register_operator(*_CREATING.split(), min_inputs=0, settings=ALL, traffic=_only_writes)(no_arithmetic)
register_operator("ASSIGN_VARIABLE", min_inputs=2, settings=(0,), traffic=_stores_its_value, accepts_opaque=True)(
    no_arithmetic
)
register_operator(*_HANDLING.split(), min_inputs=0, settings=ALL, traffic=_no_traffic, accepts_opaque=True)(
    no_arithmetic
)


@register_operator(*BRANCHES, *LOOPS, *CALLS, min_inputs=0, settings=ALL, traffic=_no_traffic, accepts_opaque=True)
def control_flow(operator: Operator) -> Counts | None:
    """All the work is in the bodies, which are counted apart."""
    return Counts() if operator.bodies else None
