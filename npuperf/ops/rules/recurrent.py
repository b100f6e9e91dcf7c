"""Recurrent layers. At every step, each element of each weight matrix is one MAC."""

from collections.abc import Iterable

from npuperf.graph import Operator
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops import lstm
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


def _elements(operator: Operator, positions: Iterable[int], start: int = 0) -> int:
    return sum(tensor.elements for tensor in present(operator, *(start + position for position in positions)))


def _steps(operator: Operator) -> int:
    """Time steps x batch."""
    return rows(operand(operator, 0))


def _lstm_step(operator: Operator, offset: int = 0) -> Counts:
    units = operand(operator, offset + lstm.INPUT_MATRICES[-1]).shape[0]
    peepholes = (MULTIPLY + ADD) * _elements(operator, lstm.PEEPHOLES, offset)
    matrices = Counts(
        macs=_elements(operator, (*lstm.GATE_MATRICES, lstm.PROJECTION), offset),
        adds=_elements(operator, (*lstm.GATE_BIASES, lstm.PROJECTION_BIAS), offset),
    )
    return matrices + peepholes + _CELLS["LSTM"] * units


@register_operator(tflite("UNIDIRECTIONAL_SEQUENCE_LSTM"), min_inputs=18, maps=(0,), weights=AFTER_FIRST)
def sequence_lstm(operator: Operator) -> Counts:
    return (_lstm_step(operator) + _LAYER_NORM * _elements(operator, lstm.LAYER_NORM_GAINS)) * _steps(operator)


@register_operator(tflite("BIDIRECTIONAL_SEQUENCE_LSTM"), min_inputs=35, weights=AFTER_FIRST)
def bidirectional_lstm(operator: Operator) -> Counts:
    auxiliary = Counts(macs=_elements(operator, lstm.AUXILIARY_MATRICES))
    return (_lstm_step(operator) + _lstm_step(operator, lstm.BACKWARD_OFFSET) + auxiliary) * _steps(operator)


def _rnn_step(operator: Operator, start: int) -> Counts:
    units = operand(operator, start).shape[0]
    return Counts(macs=_elements(operator, (0, 1), start)) + (ADD + activation(operator)) * units


@register_operator(tflite("RNN"), min_inputs=3, weights=AFTER_FIRST)
@register_operator(tflite("UNIDIRECTIONAL_SEQUENCE_RNN"), min_inputs=4, weights=(1, 2, 3))
def sequence_rnn(operator: Operator) -> Counts:
    return _rnn_step(operator, 1) * _steps(operator)


@register_operator(tflite("BIDIRECTIONAL_SEQUENCE_RNN"), min_inputs=8, weights=AFTER_FIRST)
def bidirectional_rnn(operator: Operator) -> Counts:
    auxiliary = Counts(macs=_elements(operator, (10, 11)))
    return (_rnn_step(operator, 1) + _rnn_step(operator, 5) + auxiliary) * _steps(operator)


@register_operator(tflite("SVDF"), min_inputs=3, weights=(1, 2, 3))
def svdf(operator: Operator) -> Counts:
    ifm, feature_weights, time_weights = operands(operator, 3)
    matrices = Counts(macs=feature_weights.elements + time_weights.elements) * rows(ifm)
    rank: int = operator.attributes.get("rank", 1)
    after_sum = ADD * (rank - 1 + len(present(operator, 3))) + activation(operator)
    return matrices + after_sum * operator.outputs[0].elements


@register_operator(onnx("LSTM RNN"), min_inputs=3, weights=AFTER_FIRST)
@register_operator(onnx("GRU"), min_inputs=3, weights=(1, 2, 3), settings=(4,))
@register_operator(onnx("DynamicQuantizeLSTM"), min_inputs=3, weights=(1, 2, 3, 7), settings=(4, 8, 9, 10, 11))
def onnx_recurrent(operator: Operator) -> Counts:
    recurrence = operand(operator, 2)
    units = recurrence.shape[0] * min(recurrence.shape[1:])
    matrices = Counts(macs=_elements(operator, (1, 2)), adds=_elements(operator, (3,)))
    peepholes = (MULTIPLY + ADD) * _elements(operator, (7,))
    cell = _CELLS[operator.kind.removeprefix("DynamicQuantize")]
    return (matrices + peepholes + cell * units) * _steps(operator)


@register_operator(tflite("LSTM"), min_inputs=3, weights=AFTER_FIRST)
def lstm_cell(operator: Operator) -> Counts:
    if operator.attributes.get("kernel_type") != "BASIC":
        return sequence_lstm(operator)
    weights = operand(operator, 2)
    gates = weights.shape[0]
    return (Counts(macs=weights.elements, adds=gates) + _CELLS["LSTM"] * (gates // 4)) * _steps(operator)
