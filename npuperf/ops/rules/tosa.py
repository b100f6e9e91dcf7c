"""TOSA's operators. Zero points, multipliers, shifts and shapes are inputs there, and count as settings."""

from math import prod

from npuperf.graph import Operator
from npuperf.graph.kinds import tosa
from npuperf.ops.counts import Counts
from npuperf.ops.operands import AFTER_FIRST, ALL, input_elements, operand, output_elements, rows, total_bytes
from npuperf.ops.registry import register_operator
from npuperf.ops.roles import kernel_of
from npuperf.ops.rules import elementwise as each
from npuperf.ops.rules.elementwise import ADD, COMPARE, DIVIDE, LOGIC, MULTIPLY, per_input, per_output
from npuperf.ops.rules.movement import no_arithmetic
from npuperf.ops.rules.products import convolution, matrix_product
from npuperf.ops.rules.signals import bilinear, fourier

for names, work in {
    "ABS CEIL FLOOR": COMPARE,
    "BITWISE_NOT CLZ LOGICAL_NOT TABLE": LOGIC,
    "CLAMP": each.CLAMP,
    "COS SIN": each.TRIGONOMETRIC,
    "ERF TANH": each.TANH,
    "EXP": each.EXP,
    "LOG": each.LOG,
    "NEGATE": ADD,
    "RECIPROCAL": DIVIDE,
    "RESCALE": each.QUANTISE,
    "RSQRT": each.SQUARE_ROOT + DIVIDE,
    "SIGMOID": each.SIGMOID,
}.items():
    register_operator(tosa(names), settings=AFTER_FIRST)(per_output(work))

for names, work in {
    "ADD SUB": ADD,
    "ARITHMETIC_RIGHT_SHIFT LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT": LOGIC,
    "BITWISE_AND BITWISE_OR BITWISE_XOR LOGICAL_AND LOGICAL_OR LOGICAL_XOR": LOGIC,
    "EQUAL GREATER GREATER_EQUAL MAXIMUM MINIMUM": COMPARE,
    "INTDIV": DIVIDE,
    "MUL": MULTIPLY,
    "POW": each.POWER,
}.items():
    register_operator(tosa(names), min_inputs=2, weights=(0, 1), settings=ALL[2:])(per_output(work))
register_operator(tosa("SELECT"), min_inputs=3)(per_output(COMPARE))

for names, work in {
    "ARGMAX REDUCE_MAX REDUCE_MIN": COMPARE,
    "REDUCE_ALL REDUCE_ANY": LOGIC,
    "REDUCE_PRODUCT": MULTIPLY,
    "REDUCE_SUM": ADD,
}.items():
    register_operator(tosa(names))(per_input(work))


def _reads_what_it_writes(operator: Operator) -> tuple[int, int]:
    return total_bytes(operator.outputs), total_bytes(operator.outputs)


_MOVING = tosa("CAST IDENTITY PAD RESHAPE REVERSE TILE TRANSPOSE VARIABLE_READ VARIABLE_WRITE")
register_operator(_MOVING, settings=AFTER_FIRST)(no_arithmetic)
register_operator(tosa("SLICE GATHER"), weights=(0,), settings=AFTER_FIRST, traffic=_reads_what_it_writes)(
    no_arithmetic
)
register_operator(tosa("CONCAT"), weights=ALL)(no_arithmetic)
register_operator(tosa("SCATTER"), min_inputs=3, settings=(1,))(no_arithmetic)
register_operator(tosa("CONV2D CONV3D"), min_inputs=3, kernel=1, bias=2, settings=ALL[3:])(convolution)
register_operator(tosa("MATMUL"), min_inputs=2, weights=(0, 1), settings=ALL[2:])(matrix_product)


@register_operator(tosa("DEPTHWISE_CONV2D"), min_inputs=3, kernel=1, bias=2, settings=ALL[3:])
def depthwise_convolution(operator: Operator) -> Counts:
    return (Counts(macs=prod(kernel_of(operator).shape[:2])) + ADD) * output_elements(operator)


@register_operator(tosa("TRANSPOSE_CONV2D"), min_inputs=3, kernel=1, bias=2, settings=ALL[3:])
def transposed_convolution(operator: Operator) -> Counts:
    return Counts(macs=input_elements(operator) * rows(kernel_of(operator))) + ADD * output_elements(operator)


@register_operator(tosa("AVG_POOL2D MAX_POOL2D"), settings=AFTER_FIRST)
def pool(operator: Operator) -> Counts:
    taps: int = prod(operator.attributes["kernel"])
    return (ADD * taps + DIVIDE if operator.kind == "AVG_POOL2D" else COMPARE * taps) * output_elements(operator)


@register_operator(tosa("RESIZE"), min_inputs=4, settings=AFTER_FIRST)
def resize(operator: Operator) -> Counts:
    return bilinear(operator) if operator.attributes["mode"] == "BILINEAR" else Counts()


@register_operator(tosa("FFT2D RFFT2D"))
def fourier_2d(operator: Operator) -> Counts:
    batch, height, width = operand(operator, 0).shape
    return fourier(height * width, batch, is_real=operator.kind == "RFFT2D")
