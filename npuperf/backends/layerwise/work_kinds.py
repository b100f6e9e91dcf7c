"""The kinds of work in a step, which decide whether measurements cover it."""

from npuperf.backends.layerwise.steps import Chain
from npuperf.backends.support.kinds import ACTIVATIONS, ARITHMETIC, CONVOLUTIONS, LSTM, POOLS, REDUCTIONS, RESIZES
from npuperf.backends.support.operands import Operands
from npuperf.graph import Operator
from npuperf.hardware.npu import MacArray
from npuperf.hardware.validation import WorkKind

_BY_OPERATOR = {
    **dict.fromkeys(ARITHMETIC | ACTIVATIONS | {"QUANTIZE"}, WorkKind.ELEMENTWISE),
    **dict.fromkeys(POOLS | REDUCTIONS, WorkKind.POOLING),
    **dict.fromkeys(RESIZES | {"TRANSPOSE_CONV"}, WorkKind.UPSCALING),
    **dict.fromkeys(("TRANSPOSE", "SPACE_TO_DEPTH", "DEPTH_TO_SPACE"), WorkKind.TRANSPOSING),
    "CONV_2D": WorkKind.CONVOLUTION,
    "DEPTHWISE_CONV_2D": WorkKind.DEPTHWISE,
    "FULLY_CONNECTED": WorkKind.DENSE,
    "BATCH_MATMUL": WorkKind.MATMUL,
    "SOFTMAX": WorkKind.SOFTMAX,
    LSTM: WorkKind.RECURRENT,
}


def is_dilated(operator: Operator) -> bool:
    if operator.builtin not in CONVOLUTIONS:
        return False
    node = Operands(operator)
    return any(size > 1 and spacing > 1 for size, spacing in zip(node.kernel, node.dilation, strict=True))


def kinds_of(step: Chain, array: MacArray) -> tuple[WorkKind, ...]:
    first, layer = step.operators[0], step.layer
    kind, maps = _BY_OPERATOR.get(first.builtin, WorkKind.COPYING), (*step.reads, *step.writes)
    if kind is WorkKind.CONVOLUTION and layer and layer.kernel == (1, 1):
        kind = WorkKind.POINTWISE
    holds = {
        kind: True,
        WorkKind.DILATED: is_dilated(first),
        WorkKind.INT16: any(one.dtype.bits == 16 for one in maps),
        WorkKind.INT32: any(one.dtype.bits > 16 for one in maps),
        WorkKind.FLOAT: any(one.dtype.is_float for one in maps),
        WorkKind.NARROW_WEIGHTS: bool(layer and layer.weights and layer.weights.bits < 8),
        WorkKind.SPARSE: bool(layer and layer.runs_sparse(array)),
        WorkKind.BATCHED: bool(layer) and any(len(one.shape) == 4 and one.shape[0] > 1 for one in step.writes),
    }
    return tuple(one for one, is_held in holds.items() if is_held)
