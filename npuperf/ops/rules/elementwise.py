"""Operators that do the same work for every element of their output."""

from npuperf.graph import Operator
from npuperf.ops.counts import Counts
from npuperf.ops.operands import AFTER_FIRST, ALL, input_elements, output_elements
from npuperf.ops.registry import CountRule, register_operator

ADD = Counts(adds=1)
MULTIPLY = Counts(multiplies=1)
DIVIDE = Counts(divides=1)
COMPARE = Counts(comparisons=1)
LOGIC = Counts(logic_ops=1)
SQUARE_ROOT = Counts(square_roots=1)
EXP = Counts(exponentials=1)
LOG = Counts(logarithms=1)
POWER = Counts(powers=1)
TANH = Counts(hyperbolics=1)
TRIGONOMETRIC = Counts(trigonometrics=1)

CLAMP = 2 * COMPARE
SIGMOID = EXP + ADD + DIVIDE  # 1 / (1 + exp(-x))
HARD_SIGMOID = MULTIPLY + ADD + CLAMP
GELU = 3 * MULTIPLY + TANH + ADD  # x / 2 * (1 + erf(x / sqrt 2))
TANH_GELU = 6 * MULTIPLY + TANH + 2 * ADD  # x / 2 * (1 + tanh(a * (x + b * x^3)))
SOFTPLUS = EXP + ADD + LOG
ELU = COMPARE + EXP + ADD + MULTIPLY
QUANTISE = MULTIPLY + ADD + COMPARE + CLAMP  # Scale, offset, round and saturate.
DEQUANTISE = ADD + MULTIPLY

# Work for one element, by kind. Inputs after the first are bounds, slopes, scales or zero points.
UNARY = {
    kind: each
    for kinds, each in {
        "RELU Relu ThresholdedRelu ABS Abs STABLEHLO_ABS IsNaN IsInf": COMPARE,
        "FLOOR Floor STABLEHLO_FLOOR CEIL Ceil ROUND Round": COMPARE,
        "RELU6 RELU_N1_TO_1 RELU_0_TO_1 Clip SIGN Sign": CLAMP,
        "LEAKY_RELU LeakyRelu QLinearLeakyRelu": COMPARE + MULTIPLY,
        "NEG Neg STABLEHLO_NEGATE": ADD,
        "SQUARE Scale": MULTIPLY,
        "Affine ImageScaler": MULTIPLY + ADD,
        "Reciprocal": DIVIDE,
        "Expm1": EXP + ADD,
        "Log1p": LOG + ADD,
        "Pack Unpack": 2 * LOGIC,  # A shift and a mask.
        "SQRT Sqrt": SQUARE_ROOT,
        "RSQRT STABLEHLO_RSQRT": SQUARE_ROOT + DIVIDE,
        "STABLEHLO_CBRT": POWER,
        "EXP Exp STABLEHLO_EXPONENTIAL": EXP,
        "LOG Log STABLEHLO_LOG": LOG,
        "TANH Tanh STABLEHLO_TANH Sinh Cosh Asinh Acosh Atanh Erf": TANH,
        "SIN Sin COS Cos STABLEHLO_COSINE Tan Asin Acos Atan": TRIGONOMETRIC,
        "LOGISTIC Sigmoid STABLEHLO_LOGISTIC QLinearSigmoid": SIGMOID,
        "Swish": SIGMOID + MULTIPLY,
        "QuickGelu": SIGMOID + 2 * MULTIPLY,
        "HardSigmoid": HARD_SIGMOID,
        "HARD_SWISH HardSwish": HARD_SIGMOID + MULTIPLY,
        "ELU Elu": ELU,
        "Selu Celu": ELU + MULTIPLY,
        "Softplus": SOFTPLUS,
        "Softsign": COMPARE + ADD + DIVIDE,
        "Mish": SOFTPLUS + TANH + MULTIPLY,
        "Shrink": CLAMP + ADD,
        "LOGICAL_NOT Not BitwiseNot": LOGIC,
        "COMPLEX_ABS": 2 * MULTIPLY + ADD + SQUARE_ROOT,
        "QUANTIZE QuantizeLinear": QUANTISE,
        "DEQUANTIZE DequantizeLinear DequantizePacked": DEQUANTISE,
        "FAKE_QUANT": QUANTISE + DEQUANTISE,
        "DynamicQuantizeLinear": CLAMP + QUANTISE,  # The range is found first.
        "Bernoulli": COMPARE,
    }.items()
    for kind in kinds.split()
}
BINARY = {
    kind: each
    for kinds, each in {
        "ADD Add STABLEHLO_ADD SUB Sub STABLEHLO_SUBTRACT": ADD,
        "MUL Mul STABLEHLO_MULTIPLY": MULTIPLY,
        "DIV Div STABLEHLO_DIVIDE FLOOR_MOD Mod STABLEHLO_REMAINDER": DIVIDE,
        "FLOOR_DIV": DIVIDE + COMPARE,
        "POW Pow STABLEHLO_POWER": POWER,
        "SQUARED_DIFFERENCE": ADD + MULTIPLY,
        "PRELU PRelu": COMPARE + MULTIPLY,
        "ATAN2": DIVIDE + TRIGONOMETRIC,
        "MAXIMUM MINIMUM STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_COMPARE": COMPARE,
        "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL": COMPARE,
        "Equal Less LessOrEqual Greater GreaterOrEqual": COMPARE,
        "LOGICAL_AND LOGICAL_OR BITWISE_XOR RIGHT_SHIFT STABLEHLO_AND STABLEHLO_OR STABLEHLO_SHIFT_LEFT": LOGIC,
        "And Or Xor BitwiseAnd BitwiseOr BitwiseXor BitShift": LOGIC,
        "BiasGelu": ADD + GELU,
        "BiasSplitGelu": 2 * ADD + GELU + MULTIPLY,
        "BiasAdd": 2 * ADD,
        "SwiGLU": SIGMOID + 2 * MULTIPLY,
        "GeGLU": GELU + MULTIPLY,
        "BiasDropout BitmaskBiasDropout": ADD,
        "ComplexMul ComplexMulConj": 2 * MULTIPLY + ADD,
    }.items()
    for kind in kinds.split()
}


def activation(operator: Operator) -> Counts:
    """One element's share of the activation that is fused into the operator."""
    name = operator.attributes.get("fused_activation_function") or operator.attributes.get("activation")
    return UNARY.get(name, Counts()) if isinstance(name, str) else Counts()


def per_output(each: Counts) -> CountRule:
    return lambda operator: (each + activation(operator)) * output_elements(operator)


def per_input(each: Counts) -> CountRule:
    return lambda operator: each * input_elements(operator)


for kind, each in UNARY.items():
    register_operator(kind, settings=AFTER_FIRST)(per_output(each))
for kind, each in BINARY.items():
    register_operator(kind, min_inputs=2, weights=(0, 1))(per_output(each))

register_operator("SELECT", "SELECT_V2", "STABLEHLO_SELECT", "Where", min_inputs=3)(per_output(COMPARE))
register_operator("STABLEHLO_CLAMP", min_inputs=3, settings=(0, 2))(per_output(CLAMP))
register_operator("QLinearWhere", min_inputs=9, settings=(2, 3, 5, 6, 7, 8))(per_output(COMPARE))
register_operator("QLinearAdd", min_inputs=7, weights=(0, 3), settings=(1, 2, 4, 5, 6, 7))(per_output(ADD))
register_operator("QLinearMul", min_inputs=7, weights=(0, 3), settings=(1, 2, 4, 5, 6, 7))(per_output(MULTIPLY))


@register_operator("GELU", "Gelu")
def gelu(operator: Operator) -> Counts:
    is_approximate = operator.attributes.get("approximate") in (True, "tanh")
    return (TANH_GELU if is_approximate else GELU) * output_elements(operator)


@register_operator("FastGelu", weights=(1,))
def fast_gelu(operator: Operator) -> Counts:
    return (TANH_GELU + ADD * (operator.input(1) is not None)) * output_elements(operator)


@register_operator("ADD_N", "Sum", weights=ALL)
def sum_of_inputs(operator: Operator) -> Counts:
    return ADD * (len(operator.inputs) - 1) * output_elements(operator)


@register_operator("Mean", weights=ALL)
def mean_of_inputs(operator: Operator) -> Counts:
    return sum_of_inputs(operator) + DIVIDE * output_elements(operator)


@register_operator("Max", "Min")
def extreme_of_inputs(operator: Operator) -> Counts:
    return COMPARE * (len(operator.inputs) - 1) * output_elements(operator)
