"""Reductions, pooling, softmax, normalisation, sorting and losses."""

from math import prod

from npuperf.graph import Operator
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops.counts import Counts
from npuperf.ops.operands import AFTER_FIRST, input_elements, known_values, operand, output_elements, present
from npuperf.ops.registry import CountRule, register_operator
from npuperf.ops.rules.elementwise import (
    ADD,
    COMPARE,
    DIVIDE,
    EXP,
    LOG,
    LOGIC,
    MULTIPLY,
    POWER,
    SIGMOID,
    SQUARE_ROOT,
    activation,
    per_input,
)

_NOTHING = Counts()
_WITH_AXES = tflite("SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL ARG_MAX ARG_MIN")
# Find the maximum, subtract it, exponentiate, sum and divide.
SOFTMAX = COMPARE + ADD + EXP + ADD + DIVIDE


def _reduction(each_input: Counts, each_output: Counts) -> CountRule:
    return lambda operator: each_input * input_elements(operator) + each_output * output_elements(operator)


# Every element is taken into an accumulator once, so a sum of n is n adds.
for kinds, (each_input, each_output) in {
    tflite("SUM CUMSUM STABLEHLO_REDUCE") | onnx("ReduceSum ReduceSumInteger CumSum"): (ADD, _NOTHING),
    tflite("MEAN") | onnx("ReduceMean QLinearReduceMean GlobalAveragePool QLinearGlobalAveragePool"): (ADD, DIVIDE),
    tflite("REDUCE_PROD") | onnx("ReduceProd CumProd"): (MULTIPLY, _NOTHING),
    tflite("REDUCE_MAX REDUCE_MIN") | onnx("ReduceMax ReduceMin GlobalMaxPool"): (COMPARE, _NOTHING),
    tflite("ARG_MAX ARG_MIN") | onnx("ArgMax ArgMin Hardmax IsAllFinite"): (COMPARE, _NOTHING),
    tflite("REDUCE_ANY REDUCE_ALL"): (LOGIC, _NOTHING),
    onnx("ReduceL1"): (COMPARE + ADD, _NOTHING),
    onnx("ReduceL2 GlobalLpPool"): (MULTIPLY + ADD, SQUARE_ROOT),
    onnx("ReduceSumSquare"): (MULTIPLY + ADD, _NOTHING),
    onnx("ReduceLogSum"): (ADD, LOG),
    onnx("ReduceLogSumExp LogCumSumExp"): (EXP + ADD, LOG),
    tflite("SOFTMAX") | onnx("Softmax QLinearSoftmax"): (SOFTMAX, _NOTHING),
}.items():
    register_operator(kinds - _WITH_AXES, settings=AFTER_FIRST)(_reduction(each_input, each_output))
    register_operator(kinds & _WITH_AXES, settings=AFTER_FIRST, needed_settings=(1,))(
        _reduction(each_input, each_output)
    )
register_operator(onnx("BiasSoftmax"), min_inputs=2, weights=(1,))(per_input(ADD + SOFTMAX))
register_operator(tflite("WHERE"), onnx("NonZero"))(per_input(COMPARE))


def _slices(operator: Operator, axis: int) -> int:
    """How many vectors of the first input lie along this axis."""
    return input_elements(operator) // max(operand(operator, 0).shape[axis], 1)


@register_operator(tflite("LOG_SOFTMAX"), onnx("LogSoftmax"))
def log_softmax(operator: Operator) -> Counts:
    slices = _slices(operator, operator.attributes.get("axis", -1))
    return (COMPARE + EXP + 3 * ADD) * input_elements(operator) + LOG * slices


def _pooling(each_tap: Counts, each_output: Counts) -> CountRule:
    def counts(operator: Operator) -> Counts:
        options = operator.attributes
        window = options.get("kernel_shape") or options.get("window_dimensions")
        taps = prod(window) if window else options["filter_height"] * options["filter_width"]
        return (each_tap * taps + each_output + activation(operator)) * output_elements(operator)

    return counts


for kinds, (each_input, each_output) in {
    tflite("AVERAGE_POOL_2D") | onnx("AveragePool QLinearAveragePool"): (ADD, DIVIDE),
    tflite("MAX_POOL_2D") | onnx("MaxPool NhwcMaxPool MaxpoolWithMask"): (COMPARE, _NOTHING),
    tflite("L2_POOL_2D"): (MULTIPLY + ADD, DIVIDE + SQUARE_ROOT),
    onnx("LpPool"): (MULTIPLY + ADD, SQUARE_ROOT),
    tflite("STABLEHLO_REDUCE_WINDOW"): (ADD, _NOTHING),
}.items():
    register_operator(kinds, settings=AFTER_FIRST)(_pooling(each_input, each_output))


@register_operator(tflite("REDUCE_WINDOW"), min_inputs=3, settings=AFTER_FIRST)
def reduce_window(operator: Operator) -> Counts | None:
    window = known_values(operator, 2)
    return None if window is None else ADD * prod(window) * output_elements(operator)


def normalisation(elements: int, groups: int, *, centred: bool = True, scaled: bool, shifted: bool) -> Counts:
    """Finds each group's variance (and mean, if centred), and divides by its root."""
    each_element, each_group = 2 * MULTIPLY + ADD, 2 * DIVIDE + ADD + SQUARE_ROOT
    if centred:
        each_element += 2 * ADD
        each_group += DIVIDE
    if scaled:
        each_element += MULTIPLY
    if shifted:
        each_element += ADD
    return each_element * elements + each_group * groups


def _normalised(operator: Operator, groups: int, scale: int = 1, shift: int = 2) -> Counts:
    is_rms = "Simplified" in operator.kind or "RMS" in operator.kind
    scaled, shifted = (operator.input(position) is not None for position in (scale, shift))
    return normalisation(input_elements(operator), groups, centred=not is_rms, scaled=scaled, shifted=shifted)


@register_operator(
    onnx("LayerNormalization RMSNormalization SimplifiedLayerNormalization"), min_inputs=2, weights=(1, 2)
)
def layer_normalisation(operator: Operator) -> Counts:
    return _normalised(operator, prod(operand(operator, 0).shape[: operator.attributes.get("axis", -1)]))


@register_operator(onnx("SkipLayerNormalization SkipSimplifiedLayerNormalization"), min_inputs=3, weights=(2, 3, 4))
def skip_layer_normalisation(operator: Operator) -> Counts:
    # The skip, the shift and the bias are one add each.
    adds = ADD * len(present(operator, 1, 3, 4)) * input_elements(operator)
    return _normalised(operator, _slices(operator, -1), scale=2, shift=len(operator.inputs)) + adds


@register_operator(onnx("InstanceNormalization"), min_inputs=3, weights=(1, 2))
def instance_normalisation(operator: Operator) -> Counts:
    return _normalised(operator, prod(operand(operator, 0).shape[:2]))


@register_operator(onnx("GroupNormalization GroupNorm"), min_inputs=3, weights=(1, 2))
@register_operator(onnx("SkipGroupNorm"), min_inputs=4, weights=(1, 2, 4))
def group_normalisation(operator: Operator) -> Counts:
    groups = operator.attributes.get("num_groups") or operator.attributes["groups"]
    swish = SIGMOID + MULTIPLY if operator.attributes.get("activation") == 1 else Counts()
    extra = (ADD * len(present(operator, 3, 4)) + swish) * input_elements(operator)
    return _normalised(operator, operand(operator, 0).shape[0] * groups) + extra


@register_operator(onnx("MeanVarianceNormalization"))
def mean_variance_normalisation(operator: Operator) -> Counts:
    shape = operand(operator, 0).shape
    group_size = prod(shape[axis] for axis in operator.attributes.get("axes", (0, 2, 3)))
    return _normalised(operator, prod(shape) // max(group_size, 1))


@register_operator(onnx("BatchNormalization"), min_inputs=5, weights=(1, 2))
def batch_normalisation(operator: Operator) -> Counts:
    if operator.attributes.get("training_mode"):
        return _normalised(operator, operand(operator, 1).elements)
    # The statistics are constant, so they fold into one scale and one shift for each channel.
    return (MULTIPLY + ADD) * input_elements(operator)


@register_operator(tflite("L2_NORMALIZATION"), onnx("LpNormalization"))
def unit_length(operator: Operator) -> Counts:
    if operator.attributes.get("p") == 1:
        return (COMPARE + ADD + DIVIDE) * input_elements(operator)
    roots = SQUARE_ROOT * _slices(operator, operator.attributes.get("axis", -1))
    return (MULTIPLY + ADD + DIVIDE) * input_elements(operator) + roots


@register_operator(tflite("LOCAL_RESPONSE_NORMALIZATION"), onnx("LRN"))
def local_response_normalisation(operator: Operator) -> Counts:
    window: int = operator.attributes.get("size") or 2 * operator.attributes.get("radius", 0) + 1
    return (2 * MULTIPLY + ADD * (window + 1) + POWER + DIVIDE) * input_elements(operator)


def _search_steps(items: int) -> int:
    """The comparisons that place one item among this many sorted ones."""
    return max(items.bit_length(), 1)


@register_operator(tflite("TOPK_V2"), onnx("TopK"), settings=(1,))
def top_k(operator: Operator) -> Counts:
    kept = operator.outputs[0].shape[operator.attributes.get("axis", -1)]
    return COMPARE * _search_steps(kept) * input_elements(operator)


@register_operator(tflite("UNIQUE STABLEHLO_SORT"), onnx("Unique"))
def sort(operator: Operator) -> Counts:
    return COMPARE * _search_steps(input_elements(operator)) * input_elements(operator)


@register_operator(tflite("BUCKETIZE"))
def bucketise(operator: Operator) -> Counts:
    return COMPARE * _search_steps(len(operator.attributes.get("boundaries", ()))) * input_elements(operator)


@register_operator(tflite("MULTINOMIAL"), onnx("Multinomial"), settings=(1,))
def multinomial(operator: Operator) -> Counts:
    draws = COMPARE * _search_steps(operand(operator, 0).shape[-1]) * output_elements(operator)
    return (EXP + ADD) * input_elements(operator) + draws


@register_operator(onnx("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"), min_inputs=2)
def classification_loss(operator: Operator) -> Counts:
    samples = operand(operator, 1).elements
    loss = (ADD + MULTIPLY * len(present(operator, 2))) * samples
    if operator.kind == "NegativeLogLikelihoodLoss":
        return loss
    return loss + (COMPARE + EXP + 3 * ADD) * input_elements(operator) + LOG * samples
