"""An LSTM, as the passes of one time step issued once for each step and batch."""

from math import prod

from npuperf.backends.blocks.datapath.work import OutputStep, Volume
from npuperf.backends.blocks.lowering.builder import Builder, lowers, part
from npuperf.backends.blocks.lowering.elementwise import table_for
from npuperf.backends.blocks.lowering.products import dense
from npuperf.backends.blocks.passes import View
from npuperf.backends.support import kinds
from npuperf.backends.support.operands import Operands
from npuperf.ops import lstm

_CELL_BITS = 16


@lowers(kinds.LSTM)
def _lstm(builder: Builder, node: Operands) -> None:
    steps, units, bits = prod(node.ifm.shape[:-1]), node.ofm.shape[-1], node.ofm.dtype.bits
    state = Volume(1, 1, units)
    kept = [part(builder.view(tensor), state) for tensor in node.at(lstm.STATES)]
    hidden, cell = kept if len(kept) == 2 else (builder.scratch(state, bits), builder.scratch(state, _CELL_BITS))
    features = part(builder.view(node.ifm), Volume(1, 1, node.ifm.shape[-1]))
    table = table_for("gate", _CELL_BITS, _CELL_BITS)

    def project(source: View, position: int) -> list[View]:
        return [
            dense(builder, source, weights, builder.scratch(state, _CELL_BITS), steps)
            for matrix in node.at([position])
            for weights in [builder.weights(matrix, shape=(matrix.shape[0], 1, 1, matrix.shape[-1]))]
        ]

    def clamped(view: View, into: View | None = None) -> View:
        return builder.identity(view, into or builder.scratch(state, _CELL_BITS), repeats=steps)

    def combine(step: OutputStep, *views: View) -> View:
        return builder.elementwise(step, *views, repeats=steps)

    gates = []
    for own, recurrent in zip(lstm.INPUT_MATRICES, lstm.RECURRENT_MATRICES, strict=True):
        terms = project(hidden, recurrent) + project(features, own)
        gates.append(clamped(builder.elementwise(OutputStep.ADD, *(terms or [cell]), table=table, repeats=steps)))
    admit, forget, candidate, emit = gates
    clamped(
        combine(OutputStep.ADD, combine(OutputStep.MUL, admit, candidate), combine(OutputStep.MUL, forget, cell)), cell
    )
    squashed = builder.identity(cell, builder.scratch(state, _CELL_BITS), table=table, repeats=steps)
    builder.elementwise(OutputStep.MUL, squashed, emit, into=hidden, repeats=steps)
    builder.identity(hidden, part(builder.view(node.ofm), state), repeats=steps)
