"""An NPU behind a host link that keeps its weights on chip, such as the Edge TPU."""

from functools import partial

from npuperf.backends.backend import AllOnChip, Backend, Levers
from npuperf.backends.coprocessor.layers import layers_of
from npuperf.backends.coprocessor.planned import Resident
from npuperf.backends.layerwise.planner import LayerwisePlanner
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.schedule import Words

_COMPILED_TOGETHER = (
    "the models are taken to be compiled together, so that they share the chip's memory for weights; "
    "compiled apart, each loads all its weights again at each turn"
)
_WEIGHTS_STAY = AllOnChip(
    "Keep every weight on chip, which takes {needed:,} KiB of {sram}",
    "On this chip, cut {short:,} KiB of weights, or split the network over several.",
)


class Coprocessor(Backend):
    words = Words(
        array="tile array",
        decoder="weight broadcast",
        cores="tiles",
        passes="layers",
        on_taking_turns=_COMPILED_TOGETHER,
    )
    keeps_sram = True

    def open(self, graph: Graph, *, cpu_only: bool) -> LayerwisePlanner:
        return LayerwisePlanner(partial(layers_of, graph, cpu_only=cpu_only), Resident)

    def levers(self, config: Config) -> Levers:
        return Levers(all_on_chip=_WEIGHTS_STAY)


BACKEND = Coprocessor()
