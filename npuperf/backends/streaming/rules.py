"""The unit that runs each kind of operator on a streaming NPU, and what it leaves to the CPU."""

from enum import StrEnum

from npuperf.backends.streaming.units import equal_batch
from npuperf.backends.support.kinds import ARITHMETIC, NPU_KINDS, POOLS, RESHAPES, WEIGHTED, named
from npuperf.backends.support.operands import Operands, dimensions
from npuperf.backends.support.rule import Rule, rule, rules_in
from npuperf.hardware.pipeline import Pipeline


class StreamingEngine(StrEnum):
    CONVOLUTION = "convolution"
    POOLING = "pooling"
    ACTIVATION = "activation"
    ARITHMETIC = "arithmetic"
    # Stream engines alone, which read in one order and write in another.
    COPY = "copy"


GLOBAL_POOLS = named("MEAN REDUCE_MAX REDUCE_MIN SUM")
# Copies around a dilated layer, for which the CPU starts the stream engines again and again.
DRIVEN_BY_CPU = named("SPACE_TO_DEPTH DEPTH_TO_SPACE")
_FUNCTIONS = "ABS ELU EXP GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC PRELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT TANH"
_COPIES = "CONCATENATION PACK PAD PADV2 RESIZE_NEAREST_NEIGHBOR SLICE SPLIT SPLIT_V STRIDED_SLICE TRANSPOSE UNPACK"
ENGINES = {
    **dict.fromkeys(WEIGHTED | {"BATCH_MATMUL"}, StreamingEngine.CONVOLUTION),
    **dict.fromkeys(POOLS | GLOBAL_POOLS, StreamingEngine.POOLING),
    **dict.fromkeys(named(_FUNCTIONS), StreamingEngine.ACTIVATION),
    **dict.fromkeys(ARITHMETIC | {"DIV", "NEG", "QUANTIZE"}, StreamingEngine.ARITHMETIC),
    **dict.fromkeys(named(_COPIES) | RESHAPES | DRIVEN_BY_CPU, StreamingEngine.COPY),
}


@rule(
    (),
    NPU_KINDS - ENGINES.keys(),
    "The NPU has no unit for this operator.",
    "Replace it with operators that have a unit, or move it out of the network.",
)
def has_unit(op: Operands) -> str | None:
    return op.kind


@rule((), ENGINES.keys() - RESHAPES, "Streams carry at most 16 bits an element.", "Quantise it to int8.")
def narrow_streams(op: Operands) -> str | None:
    return next((f"{one.dtype} tensor '{one.name}'" for one in op.maps if one.dtype.bits > 16), None)


@rule((), WEIGHTED | {"BATCH_MATMUL"}, "A convolution unit's weights are constants.", "Use a layer with fixed weights.")
def constant_weights(op: Operands) -> str | None:
    weights = op.ifms[1] if op.kind == "BATCH_MATMUL" else op.weights
    return None if weights.constant else f"'{weights.name}' is computed"


@rule((), ["DIV"], "The divisor is a constant.", "Multiply by a constant, or fold the division into a layer.")
def constant_divisor(op: Operands) -> str | None:
    return None if op.ifms[1].constant else f"'{op.ifms[1].name}' is computed"


@rule((), GLOBAL_POOLS, "A pooling unit reduces positions, never channels.", "Sum channels with a 1x1 convolution.")
def keeps_channels(op: Operands) -> str | None:
    rank = len(op.ifm.shape)
    return f"axes {op.parameter()}" if not rank or rank - 1 in [axis % rank for axis in op.parameter()] else None


_FIXED_RULES = rules_in(globals())


def rules_for(pipeline: Pipeline) -> tuple[Rule, ...]:
    @rule(
        (),
        GLOBAL_POOLS,
        f"A global pool has at most {pipeline.pool_channels} channels (pool_channels).",
        "Pool before the layer that widens the map.",
    )
    def shallow_pool(op: Operands) -> str | None:
        return dimensions(op.ifm.shape) if op.ifm.shape[-1] > pipeline.pool_channels else None

    @rule(
        (),
        ["CONV_2D", "FULLY_CONNECTED"],
        f"A layer's input channels can be cut into equal batches of at most {pipeline.unit_channels} (unit_channels).",
        "Pad the channels to a multiple of 8.",
    )
    def divisible_depth(op: Operands) -> str | None:
        depth = op.weights.shape[-1]
        return f"{depth} channels" if depth > 1 and equal_batch(depth, pipeline.unit_channels) == 1 else None

    return (*_FIXED_RULES, shallow_pool, divisible_depth)
