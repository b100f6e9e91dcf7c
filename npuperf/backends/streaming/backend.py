"""An NPU whose units are wired into a pipeline for each epoch, such as the STM32N6's."""

from functools import partial

from npuperf.backends.backend import AllOnChip, Backend, Levers
from npuperf.backends.layerwise.planner import LayerwisePlanner
from npuperf.backends.streaming.epochs import epochs_of
from npuperf.backends.streaming.planned import Epochs
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.schedule import Words

_NOTHING_SPILLS = AllOnChip(
    "Keep every activation in {sram}, which takes {needed:,} KiB",
    "On this chip, shrink the largest activations instead: a smaller input, or fewer channels early on.",
)


class Streaming(Backend):
    words = Words("convolution units", "stream rate", start="epoch set-up", cores="convolution units", passes="epochs")

    def open(self, graph: Graph, *, cpu_only: bool) -> LayerwisePlanner:
        return LayerwisePlanner(partial(epochs_of, graph, cpu_only=cpu_only), Epochs)

    def levers(self, config: Config) -> Levers:
        return Levers(all_on_chip=_NOTHING_SPILLS)


BACKEND = Streaming()
