"""Fixed-point softmax: subtract the maximum, look up the exponential, and multiply by 1 / the sum."""

from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Volume, Window
from npuperf.backends.blocks.lowering.builder import Builder, lowers
from npuperf.backends.blocks.lowering.elementwise import table_for, wide_product
from npuperf.backends.blocks.lowering.transposes import transposed
from npuperf.backends.blocks.passes import View
from npuperf.backends.support.operands import Operands

# TFLite's reference softmax refines the reciprocal of the sum this many times.
_NEWTON_STEPS = 3
_ADD, _MUL, _SHIFT = OutputStep.ADD, OutputStep.MUL, OutputStep.PLAIN


@lowers("SOFTMAX")
def _softmax(builder: Builder, node: Operands) -> None:
    scores, elementwise, number = builder.view(node.ifm), builder.elementwise, builder.scalar(32)
    is_8_bit = scores.buffer.bits <= 8
    largest = _row_maxima(builder, scores)
    exponential = table_for(("exponential", node.ifm.quantisation), scores.buffer.bits, 32)
    if is_8_bit:
        powers = elementwise(_ADD, scores, largest, bits=32, table=exponential)
        summands = elementwise(_SHIFT, powers, number)
        # The sum over channels takes 32-bit values only from a plain map.
        summands = summands.scattered(summands.volume)
    else:
        scaled = elementwise(_MUL, elementwise(_ADD, scores, largest, bits=32), number)
        powers = summands = elementwise(_ADD, scaled, number, bits=16, table=exponential)
    total = builder.add(Engine.REDUCE, [summands], builder.scratch(largest.volume, 32), can_stripe=False)

    # The sum is normalised by its count of leading zeros.
    zeros = elementwise(_SHIFT, total)
    shift = elementwise(_ADD, zeros, number)
    if is_8_bit:
        reciprocal = _newton_reciprocal(builder, elementwise(_SHIFT, total, elementwise(_ADD, zeros, number)))
    else:
        divisor = elementwise(_SHIFT, elementwise(_ADD, total, elementwise(_SHIFT, shift, number)), zeros)
        index = elementwise(_SHIFT, divisor, number)
        reciprocal = elementwise(_ADD, index, number, bits=16, table=table_for("reciprocal", 16, 16))
    product = wide_product(builder, powers, reciprocal) if is_8_bit else elementwise(_MUL, powers, reciprocal, bits=32)
    elementwise(_SHIFT, product, shift, into=builder.view(node.ofm))


def _row_maxima(builder: Builder, scores: View) -> View:
    height, width, channels = scores.volume
    rows, per_row = height * width, Volume(height, width, 1)
    largest = builder.scratch(per_row, scores.buffer.bits)
    if 0 < builder.habits.softmax_transposes_from_rows <= rows and scores.buffer.bits <= 8:
        # With the rows as channels, pooling works on many of them at once.
        ifm, windows = transposed(builder, scores, scores.volume, (2, 0, 1)), (Window(channels), Window())
        ofm = largest.reshaped(Volume(1, height, width))
    else:
        ifm, windows = scores.reshaped(Volume(rows, channels, 1)), (Window(), Window(channels))
        ofm = largest.reshaped(Volume(rows, 1, 1))
    builder.add(Engine.POOL, [ifm], ofm, windows=windows, step=OutputStep.MAX_POOL, operation="MAX_POOL")
    return largest


def _newton_reciprocal(builder: Builder, divisor: View) -> View:
    elementwise, number = builder.elementwise, builder.scalar(32)
    reciprocal = elementwise(_ADD, elementwise(_MUL, divisor, number), number)
    for _ in range(_NEWTON_STEPS):
        error = elementwise(_ADD, elementwise(_MUL, reciprocal, divisor), number)
        correction = elementwise(_MUL, elementwise(_MUL, reciprocal, error), number)
        reciprocal = elementwise(_ADD, reciprocal, correction)
    return reciprocal
