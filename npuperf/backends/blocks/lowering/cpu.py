"""An operator that falls back to the CPU, as a pass."""

from npuperf.backends.blocks.datapath.work import Engine, Volume, Work
from npuperf.backends.blocks.lowering.builder import Builder
from npuperf.backends.blocks.passes import Pass
from npuperf.backends.support import Objection
from npuperf.graph import Operator

_NO_VOLUME = Volume(0, 0, 0)


def cpu_pass(builder: Builder, operator: Operator, objection: Objection) -> Pass:
    ifms = tuple(
        builder.view(tensor) for tensor in operator.inputs if tensor and not (tensor.constant or tensor.is_variable)
    )
    ofms = tuple(map(builder.view, operator.outputs))
    work = Work(Engine.CPU, _NO_VOLUME, _NO_VOLUME)
    return Pass(operator.name, (operator,), work, ifms, ofms, objection=objection)
