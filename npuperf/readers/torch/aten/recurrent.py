"""Recurrent layers and their cells."""

from collections.abc import Sequence

from npuperf.graph import Tensor
from npuperf.readers.torch.aten.call import Call, NoRestatementError, restates


def _layer(
    call: Call, sequence: Tensor, directions: Sequence[Sequence[Tensor]], state: Sequence[Tensor]
) -> list[Tensor]:
    """The outputs at every step, then the last state. Each direction has two matrices, and perhaps two biases."""
    kind = call.function.partition("_")[0].upper()
    weights, recurrence = (call.stacked([own[at] for own in directions]) for at in (0, 1))
    bias = call.stacked([call.joined(own[2:], 0) for own in directions]) if len(directions[0]) > 2 else None
    shapes = [(sequence.shape[0], *state[0].shape), *(one.shape for one in state)]
    outputs = [Tensor(call.result.name, shape, sequence.dtype) for shape in shapes]
    return call.emit_all(kind, [sequence, weights, recurrence, bias, None, *state], outputs, linear_before_reset=1)


def _state(call: Call) -> list[Tensor]:
    state = call.get(1, "hx")
    return state if isinstance(state, list) else [state]


@restates("lstm gru rnn_tanh rnn_relu")
def _stack_of_layers(call: Call) -> list[Tensor]:
    sequence, parameters = call.tensor(), call.get(2, "params")
    is_packed = isinstance(call.get(3, "has_biases"), list)
    each, layers, ways = (
        4 if call.get(3, "has_biases") else 2,
        call.get(4, "num_layers"),
        1 + call.get(7, "bidirectional"),
    )
    # An LSTM with a projection has one more matrix.
    if is_packed or len(parameters) != each * layers * ways:
        raise NoRestatementError
    is_batch_first, ends = call.get(8, "batch_first"), []
    sequence = call.transposed(sequence, (1, 0, 2)) if is_batch_first else sequence
    for first in range(0, layers * ways, ways):
        directions = [parameters[each * at : each * (at + 1)] for at in range(first, first + ways)]
        start = [call.sliced(one, 0, slice(first, first + ways)) for one in _state(call)]
        outputs, *end = _layer(call, sequence, directions, start)
        steps, _, batch, units = outputs.shape
        sequence = call.reshaped(call.transposed(outputs, (0, 2, 1, 3)), (steps, batch, ways * units))
        ends.append(end)
    sequence = call.transposed(sequence, (1, 0, 2)) if is_batch_first else sequence
    return [sequence, *(call.joined(parts, 0) for parts in zip(*ends, strict=True))]


@restates("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
def _cell(call: Call) -> list[Tensor]:
    sequence, *state = (call.stacked([one]) for one in (call.tensor(), *_state(call)))
    names = ("w_ih", "w_hh", "b_ih", "b_hh")
    parameters = [one for at, name in enumerate(names, 2) if (one := call.optional(at, name))]
    return [call.reshaped(one, call.result.shape) for one in _layer(call, sequence, [parameters], state)[1:]]
