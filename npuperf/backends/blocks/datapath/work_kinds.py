"""The kinds of work in a pass, which decide whether measurements cover it."""

from npuperf.backends.blocks.datapath.work import Engine, Work
from npuperf.hardware.validation import WorkKind

_BY_ENGINE = {
    Engine.DEPTHWISE: WorkKind.DEPTHWISE,
    Engine.POOL: WorkKind.POOLING,
    Engine.REDUCE: WorkKind.POOLING,
    Engine.ELEMENTWISE: WorkKind.ELEMENTWISE,
}


def kinds_of(work: Work, *, operands: int, ofm_order: str) -> tuple[WorkKind, ...]:
    if work.engine is not Engine.CONVOLUTION:
        kind = _BY_ENGINE[work.engine]
        # A pool of one position only moves or rescales its input.
        kind = WorkKind.ELEMENTWISE if work.engine is Engine.POOL and work.kernel_positions == 1 else kind
    elif operands > 1:
        kind = WorkKind.MATMUL
    elif work.kernel_positions > 1:
        kind = WorkKind.CONVOLUTION
    else:
        kind = WorkKind.POINTWISE if work.ofm.height * work.ofm.width > 1 else WorkKind.DENSE
    holds = {
        kind: True,
        WorkKind.DILATED: work.rows.reach > work.rows.size or work.columns.reach > work.columns.size,
        WorkKind.UPSCALING: work.rows.upscale * work.columns.upscale > 1,
        WorkKind.TRANSPOSING: ofm_order != "HWC",
        WorkKind.INT16: work.ifm_bits == 16,
        WorkKind.INT32: work.ifm_bits > 16,
        WorkKind.SPARSE: work.sparse,
    }
    return tuple(one for one, is_held in holds.items() if is_held)
