"""Recurrent layers. At every step, each element of each weight matrix is one MAC."""

from collections.abc import Iterable

from npuperf.graph import Operator
from npuperf.ops.counts import Counts
from npuperf.ops.operands import AFTER_FIRST, operand, operands, present, rows
from npuperf.ops.registry import register_operator
from npuperf.ops.rules.elementwise import ADD, MULTIPLY, SIGMOID, TANH, activation

# The work of one unit at one step, besides its matrices and biases.
_CELLS = {
    "LSTM": 3 * SIGMOID + 2 * TANH + 3 * MULTIPLY + ADD,
    "GRU": 2 * SIGMOID + TANH + 3 * MULTIPLY + 2 * ADD,
    "RNN": TANH,
}
_LAYER_NORM = 4 * ADD + 3 * MULTIPLY
# Where one direction of a TFLite LSTM keeps its operands, from its first matrix.
_GATE_MATRICES, _PEEPHOLES, _GATE_BIASES, _PROJECTION, _PROJECTION_BIAS = range(8), (8, 9, 10), (11, 12, 13, 14), 15, 16


def _elements(operator: Operator, positions: Iterable[int], start: int = 0) -> int:
    return sum(tensor.elements for tensor in present(operator, *(start + position for position in positions)))


def _steps(operator: Operator) -> int:
    """Time steps x batch."""
    return rows(operand(operator, 0))


def _lstm_step(operator: Operator, start: int) -> Counts:
    units = operand(operator, start + 3).shape[0]
    peepholes = (MULTIPLY + ADD) * _elements(operator, _PEEPHOLES, start)
    matrices = Counts(
        macs=_elements(operator, (*_GATE_MATRICES, _PROJECTION), start),
        adds=_elements(operator, (*_GATE_BIASES, _PROJECTION_BIAS), start),
    )
    return matrices + peepholes + _CELLS["LSTM"] * units


@register_operator("UNIDIRECTIONAL_SEQUENCE_LSTM", min_inputs=18, weights=AFTER_FIRST)
def sequence_lstm(operator: Operator) -> Counts:
    return (_lstm_step(operator, 1) + _LAYER_NORM * _elements(operator, range(20, 24))) * _steps(operator)


@register_operator("BIDIRECTIONAL_SEQUENCE_LSTM", min_inputs=35, weights=AFTER_FIRST)
def bidirectional_lstm(operator: Operator) -> Counts:
    auxiliary = Counts(macs=_elements(operator, range(40, 48)))
    return (_lstm_step(operator, 1) + _lstm_step(operator, 18) + auxiliary) * _steps(operator)


def _rnn_step(operator: Operator, start: int) -> Counts:
    units = operand(operator, start).shape[0]
    return Counts(macs=_elements(operator, (0, 1), start)) + (ADD + activation(operator)) * units


@register_operator("UNIDIRECTIONAL_SEQUENCE_RNN", min_inputs=4, weights=(1, 2, 3))
def sequence_rnn(operator: Operator) -> Counts:
    return _rnn_step(operator, 1) * _steps(operator)


@register_operator("BIDIRECTIONAL_SEQUENCE_RNN", min_inputs=8, weights=AFTER_FIRST)
def bidirectional_rnn(operator: Operator) -> Counts:
    auxiliary = Counts(macs=_elements(operator, (10, 11)))
    return (_rnn_step(operator, 1) + _rnn_step(operator, 5) + auxiliary) * _steps(operator)


@register_operator("SVDF", min_inputs=3, weights=(1, 2, 3))
def svdf(operator: Operator) -> Counts:
    ifm, feature_weights, time_weights = operands(operator, 3)
    matrices = Counts(macs=feature_weights.elements + time_weights.elements) * rows(ifm)
    rank: int = operator.attributes.get("rank", 1)
    after_sum = ADD * (rank - 1 + len(present(operator, 3))) + activation(operator)
    return matrices + after_sum * operator.outputs[0].elements


@register_operator("GRU", min_inputs=3, weights=(1, 2, 3), settings=(4,))
@register_operator("DynamicQuantizeLSTM", min_inputs=3, weights=(1, 2, 3, 7), settings=(4, 8, 9, 10, 11))
def onnx_recurrent(operator: Operator) -> Counts:
    recurrence = operand(operator, 2)
    units = recurrence.shape[0] * min(recurrence.shape[1:])
    matrices = Counts(macs=_elements(operator, (1, 2)), adds=_elements(operator, (3,)))
    peepholes = (MULTIPLY + ADD) * _elements(operator, (7,))
    cell = _CELLS[operator.kind.removeprefix("DynamicQuantize")]
    return (matrices + peepholes + cell * units) * _steps(operator)


@register_operator("LSTM", "RNN", min_inputs=3, weights=AFTER_FIRST)
def recurrent_in_either_format(operator: Operator) -> Counts:
    """Both formats use these two names. Only ONNX's weights have an axis for the direction."""
    if len(operand(operator, 2).shape) == 3:
        return onnx_recurrent(operator)
    if operator.kind == "RNN":
        return sequence_rnn(operator)
    if operator.attributes.get("kernel_type") != "BASIC":
        return sequence_lstm(operator)
    weights = operand(operator, 2)
    gates = weights.shape[0]
    return (Counts(macs=weights.elements, adds=gates) + _CELLS["LSTM"] * (gates // 4)) * _steps(operator)
