"""Recurrent layers. An LSTM that keeps its state to itself is one operator; the others are unrolled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from npuperf.graph import DType, Tensor
from npuperf.ops.operands import require
from npuperf.rewrites.constants import computed, constant, zeros
from npuperf.rewrites.conversion.emitter import Emitter, NoCanonicalFormError, Value, converts
from npuperf.rewrites.conversion.products import product, swapped

# A longer sequence stays one operator on the CPU: unrolled, it would take tens of thousands.
_MAX_UNROLLED_STEPS = 512
# ONNX stacks an LSTM's gates as input, output, forget, cell. TFLite takes input, forget, cell, output.
_TFLITE_GATES = (0, 2, 3, 1)
_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
_ACTIVATIONS = {"LSTM": ("Sigmoid", "Tanh", "Tanh"), "GRU": ("Sigmoid", "Tanh"), "RNN": ("Tanh",)}


@dataclass(frozen=True)
class _Direction:
    """One direction's constants, with the gates stacked along the first axis of each."""

    emitter: Emitter
    weights: Value
    recurrence: Value
    bias: Value
    recurrent_bias: Value

    def gates(self, value: Value, first: int, stop: int | None = None, axis: int = -1) -> Value:
        units = self.recurrence.shape[1]
        return self.emitter.sliced(value, axis, first * units, (stop or first + 1) * units)

    def projected(self, features: Value, hidden: Value) -> tuple[Value, Value]:
        return (
            product(self.emitter, features, swapped(self.weights), self.bias),
            product(self.emitter, hidden, swapped(self.recurrence), self.recurrent_bias),
        )


def _lstm_step(layer: _Direction, features: Value, state: list[Value]) -> list[Value]:
    unary, binary = layer.emitter.unary, layer.emitter.elementwise
    sums = binary("ADD", *layer.projected(features, state[0]))
    admit, emit, forget = (unary("LOGISTIC", layer.gates(sums, gate)) for gate in range(3))
    cell = binary("ADD", binary("MUL", forget, state[1]), binary("MUL", admit, unary("TANH", layer.gates(sums, 3))))
    return [binary("MUL", emit, unary("TANH", cell)), cell]


def _gru_step(layer: _Direction, features: Value, state: list[Value]) -> list[Value]:
    emitter, (hidden,) = layer.emitter, state
    unary, binary = emitter.unary, emitter.elementwise

    def recurrent(source: Value, first: int, stop: int) -> Value:
        matrix, bias = (layer.gates(part, first, stop, 0) for part in (layer.recurrence, layer.recurrent_bias))
        return product(emitter, source, swapped(matrix), bias)

    own = product(emitter, features, swapped(layer.weights), layer.bias)
    # Where the reset comes after the product, one product serves all three gates.
    is_one_product = emitter.option("linear_before_reset")
    past = recurrent(hidden, 0, 3 if is_one_product else 2)
    gates = unary("LOGISTIC", binary("ADD", layer.gates(own, 0, 2), layer.gates(past, 0, 2)))
    update, reset = layer.gates(gates, 0), layer.gates(gates, 1)
    if is_one_product:
        recalled = binary("MUL", reset, layer.gates(past, 2))
    else:
        recalled = recurrent(binary("MUL", reset, hidden), 2, 3)
    candidate = unary("TANH", binary("ADD", layer.gates(own, 2), recalled))
    return [binary("ADD", candidate, binary("MUL", update, binary("SUB", hidden, candidate)))]


def _rnn_step(layer: _Direction, features: Value, state: list[Value]) -> list[Value]:
    return [layer.emitter.unary("TANH", layer.emitter.elementwise("ADD", *layer.projected(features, state[0])))]


_STEPS: dict[str, Callable[[_Direction, Value, list[Value]], list[Value]]] = {
    "LSTM": _lstm_step,
    "GRU": _gru_step,
    "RNN": _rnn_step,
}


def _item(emitter: Emitter, value: Value, index: int) -> Value:
    return emitter.reshaped(emitter.sliced(value, 0, index, index + 1), value.shape[1:])


def _stacked(emitter: Emitter, parts: list[Value], axis: int) -> Value:
    return emitter.joined([emitter.reshaped(part, (*part.shape[:axis], 1, *part.shape[axis:])) for part in parts], axis)


def _reversed(emitter: Emitter, sequence: Value) -> Value:
    inputs = [sequence.tensor, constant([sequence.position(0)])]
    return Value(emitter.emit("REVERSE_V2", inputs, sequence.tensor.shape, sequence.tensor), sequence.order)


def _fused_lstm(layer: _Direction, sequence: Value, is_backward: bool) -> Value:
    emitter, (steps, batch, _), units = layer.emitter, sequence.shape, layer.recurrence.shape[1]
    bias = Value.of(computed(np.add, [layer.bias.tensor, layer.recurrent_bias.tensor], layer.bias.shape))
    own, recurrent, biases = (
        [emitter.stored_as(layer.gates(part, gate, axis=0)) for gate in _TFLITE_GATES]
        for part in (layer.weights, layer.recurrence, bias)
    )
    state = [Tensor(f"{emitter.source.name}/{name}", (batch, units), DType.FLOAT32, is_variable=True) for name in "hc"]
    features = emitter.stored_as(_reversed(emitter, sequence) if is_backward else sequence)
    inputs = [features, *own, *recurrent, *[None] * 3, *biases, None, None, *state, *[None] * 4]
    options = {"fused_activation_function": "TANH", "time_major": True}
    result = Value.of(emitter.emit("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (steps, batch, units), None, **options))
    return _reversed(emitter, result) if is_backward else result


def _unrolled(layer: _Direction, sequence: Value, state: list[Value], is_backward: bool) -> list[Value]:
    emitter, outputs = layer.emitter, {}
    for step in range(sequence.shape[0])[:: -1 if is_backward else 1]:
        state = _STEPS[emitter.source.kind](layer, _item(emitter, sequence, step), state)
        outputs[step] = state[0]
    return [_stacked(emitter, [outputs[step] for step in sorted(outputs)], 0), *state]


@converts("LSTM GRU RNN")
def _recurrent(emitter: Emitter) -> list[Value]:
    kind, weights, recurrence = emitter.source.kind, emitter.input(1), emitter.input(2)
    directions, gates, units = recurrence.shape
    require(directions in (1, 2), "its weights must have one direction or two")
    usual = _ACTIVATIONS[kind] * directions
    bias = emitter.optional(3) or Value.of(zeros((directions, 2 * gates)))
    wanted = (directions, _GATES[kind] * units, emitter.input().shape[-1]), (directions, 2 * gates), gates
    require((weights.shape, bias.shape, _GATES[kind] * units) == wanted, f"its weights must have the shape {wanted[0]}")
    emitter.refuse_options("clip", "input_forget", "layout")
    if emitter.optional(7):
        raise NoCanonicalFormError("peepholes")
    if not all(value.tensor.is_constant for value in (weights, recurrence, bias)):
        raise NoCanonicalFormError("weights computed at run time")
    if (activations := emitter.option("activations", usual)[: len(usual)]) != usual:
        raise NoCanonicalFormError(f"the activations {', '.join(activations)}")

    sequence = emitter.input()
    starts = [emitter.optional(at) for at in ((5, 6) if kind == "LSTM" else (5,))]
    # The fused operator starts from a state of its own, and does not give out its cell.
    is_fused = kind == "LSTM" and all(start is None or start.tensor.is_constant for start in starts)
    is_fused &= emitter.used.isdisjoint(emitter.source.outputs[2:])
    if not sequence.shape[0] or (not is_fused and sequence.shape[0] > _MAX_UNROLLED_STEPS):
        raise NoCanonicalFormError(f"{sequence.shape[0]} steps, where 1 to {_MAX_UNROLLED_STEPS} can be unrolled")
    blank = Value.of(zeros((directions, sequence.shape[1], units)))
    results = []
    for direction in range(directions):
        biases = _item(emitter, bias, direction)
        matrices = _item(emitter, weights, direction), _item(emitter, recurrence, direction)
        layer = _Direction(emitter, *matrices, *(emitter.sliced(biases, 0, at, at + gates) for at in (0, gates)))
        is_backward = direction == 1 or emitter.option("direction") == "reverse"
        if is_fused:
            outputs = _fused_lstm(layer, sequence, is_backward)
            results.append([outputs, _item(emitter, outputs, 0 if is_backward else sequence.shape[0] - 1)])
        else:
            state = [_item(emitter, start or blank, direction) for start in starts]
            results.append(_unrolled(layer, sequence, state, is_backward))
    return [_stacked(emitter, list(parts), int(at == 0)) for at, parts in enumerate(zip(*results, strict=True))]
