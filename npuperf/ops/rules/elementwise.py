"""Operators that do the same work for every element of their output."""

from npuperf.graph import Operator
from npuperf.graph.kinds import onnx, tflite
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
    tflite("RELU ABS STABLEHLO_ABS") | onnx("Relu ThresholdedRelu Abs IsNaN IsInf"): COMPARE,
    tflite("FLOOR STABLEHLO_FLOOR CEIL ROUND") | onnx("Floor Ceil Round"): COMPARE,
    tflite("RELU6 RELU_N1_TO_1 RELU_0_TO_1 SIGN") | onnx("Clip Sign"): CLAMP,
    tflite("LEAKY_RELU") | onnx("LeakyRelu QLinearLeakyRelu"): COMPARE + MULTIPLY,
    tflite("NEG STABLEHLO_NEGATE") | onnx("Neg"): ADD,
    tflite("SQUARE") | onnx("Scale"): MULTIPLY,
    onnx("Affine ImageScaler"): MULTIPLY + ADD,
    onnx("Reciprocal"): DIVIDE,
    onnx("Expm1"): EXP + ADD,
    onnx("Log1p"): LOG + ADD,
    onnx("Pack Unpack"): 2 * LOGIC,  # A shift and a mask.
    tflite("SQRT") | onnx("Sqrt"): SQUARE_ROOT,
    tflite("RSQRT STABLEHLO_RSQRT"): SQUARE_ROOT + DIVIDE,
    tflite("STABLEHLO_CBRT"): POWER,
    tflite("EXP STABLEHLO_EXPONENTIAL") | onnx("Exp"): EXP,
    tflite("LOG STABLEHLO_LOG") | onnx("Log"): LOG,
    tflite("TANH STABLEHLO_TANH") | onnx("Tanh Sinh Cosh Asinh Acosh Atanh Erf"): TANH,
    tflite("SIN COS STABLEHLO_COSINE") | onnx("Sin Cos Tan Asin Acos Atan"): TRIGONOMETRIC,
    tflite("LOGISTIC STABLEHLO_LOGISTIC") | onnx("Sigmoid QLinearSigmoid"): SIGMOID,
    onnx("Swish"): SIGMOID + MULTIPLY,
    onnx("QuickGelu"): SIGMOID + 2 * MULTIPLY,
    onnx("HardSigmoid"): HARD_SIGMOID,
    tflite("HARD_SWISH") | onnx("HardSwish"): HARD_SIGMOID + MULTIPLY,
    tflite("ELU") | onnx("Elu"): ELU,
    onnx("Selu Celu"): ELU + MULTIPLY,
    onnx("Softplus"): SOFTPLUS,
    onnx("Softsign"): COMPARE + ADD + DIVIDE,
    onnx("Mish"): SOFTPLUS + TANH + MULTIPLY,
    onnx("Shrink"): CLAMP + ADD,
    tflite("LOGICAL_NOT") | onnx("Not BitwiseNot"): LOGIC,
    tflite("COMPLEX_ABS"): 2 * MULTIPLY + ADD + SQUARE_ROOT,
    tflite("QUANTIZE") | onnx("QuantizeLinear"): QUANTISE,
    tflite("DEQUANTIZE") | onnx("DequantizeLinear DequantizePacked"): DEQUANTISE,
    tflite("FAKE_QUANT"): QUANTISE + DEQUANTISE,
    onnx("DynamicQuantizeLinear"): CLAMP + QUANTISE,  # The range is found first.
    onnx("Bernoulli"): COMPARE,
}
BINARY = {
    tflite("ADD STABLEHLO_ADD SUB STABLEHLO_SUBTRACT") | onnx("Add Sub"): ADD,
    tflite("MUL STABLEHLO_MULTIPLY") | onnx("Mul"): MULTIPLY,
    tflite("DIV STABLEHLO_DIVIDE FLOOR_MOD STABLEHLO_REMAINDER") | onnx("Div Mod"): DIVIDE,
    tflite("FLOOR_DIV"): DIVIDE + COMPARE,
    tflite("POW STABLEHLO_POWER") | onnx("Pow"): POWER,
    tflite("SQUARED_DIFFERENCE"): ADD + MULTIPLY,
    tflite("ATAN2"): DIVIDE + TRIGONOMETRIC,
    tflite("MAXIMUM MINIMUM STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_COMPARE"): COMPARE,
    tflite("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"): COMPARE,
    onnx("Equal Less LessOrEqual Greater GreaterOrEqual"): COMPARE,
    tflite("LOGICAL_AND LOGICAL_OR BITWISE_XOR RIGHT_SHIFT STABLEHLO_AND STABLEHLO_OR STABLEHLO_SHIFT_LEFT"): LOGIC,
    onnx("And Or Xor BitwiseAnd BitwiseOr BitwiseXor BitShift"): LOGIC,
    onnx("BiasGelu"): ADD + GELU,
    onnx("BiasSplitGelu"): 2 * ADD + GELU + MULTIPLY,
    onnx("BiasAdd"): 2 * ADD,
    onnx("SwiGLU"): SIGMOID + 2 * MULTIPLY,
    onnx("GeGLU"): GELU + MULTIPLY,
    onnx("BiasDropout BitmaskBiasDropout"): ADD,
    onnx("ComplexMul ComplexMulConj"): 2 * MULTIPLY + ADD,
}
# Every dialect names a fused activation as it names the operator.
_ACTIVATIONS = {kind.name: each for kinds, each in UNARY.items() for kind in kinds}


def activation(operator: Operator) -> Counts:
    """One element's share of the activation that is fused into the operator."""
    name = operator.attributes.get("fused_activation_function") or operator.attributes.get("activation")
    return _ACTIVATIONS.get(name, Counts()) if isinstance(name, str) else Counts()


def per_output(each: Counts) -> CountRule:
    return lambda operator: (each + activation(operator)) * output_elements(operator)


def per_input(each: Counts) -> CountRule:
    return lambda operator: each * input_elements(operator)


for kinds, each in UNARY.items():
    register_operator(kinds, settings=AFTER_FIRST)(per_output(each))
for kinds, each in BINARY.items():
    register_operator(kinds, min_inputs=2, weights=(0, 1))(per_output(each))

register_operator(tflite("PRELU"), onnx("PRelu"), min_inputs=2, maps=(0,), weights=(0, 1))(
    per_output(COMPARE + MULTIPLY)
)
register_operator(tflite("SELECT SELECT_V2 STABLEHLO_SELECT"), onnx("Where"), min_inputs=3)(per_output(COMPARE))
register_operator(tflite("STABLEHLO_CLAMP"), min_inputs=3, settings=(0, 2))(per_output(CLAMP))
register_operator(onnx("QLinearWhere"), min_inputs=9, settings=(2, 3, 5, 6, 7, 8))(per_output(COMPARE))
register_operator(onnx("QLinearAdd"), min_inputs=7, weights=(0, 3), settings=(1, 2, 4, 5, 6, 7))(per_output(ADD))
register_operator(onnx("QLinearMul"), min_inputs=7, weights=(0, 3), settings=(1, 2, 4, 5, 6, 7))(per_output(MULTIPLY))


@register_operator(tflite("GELU"), onnx("Gelu"))
def gelu(operator: Operator) -> Counts:
    is_approximate = operator.attributes.get("approximate") in (True, "tanh")
    return (TANH_GELU if is_approximate else GELU) * output_elements(operator)


@register_operator(onnx("FastGelu"), weights=(1,))
def fast_gelu(operator: Operator) -> Counts:
    return (TANH_GELU + ADD if operator.input(1) else TANH_GELU) * output_elements(operator)


@register_operator(tflite("ADD_N"), onnx("Sum"), weights=ALL)
def sum_of_inputs(operator: Operator) -> Counts:
    return ADD * (len(operator.inputs) - 1) * output_elements(operator)


@register_operator(onnx("Mean"), weights=ALL)
def mean_of_inputs(operator: Operator) -> Counts:
    return sum_of_inputs(operator) + DIVIDE * output_elements(operator)


@register_operator(onnx("Max Min"))
def extreme_of_inputs(operator: Operator) -> Counts:
    return COMPARE * (len(operator.inputs) - 1) * output_elements(operator)
