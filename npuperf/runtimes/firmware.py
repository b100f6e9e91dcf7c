"""Adds to a schedule what firmware must provide for the model's runtime."""

from dataclasses import replace

from npuperf.graph import Graph, Toolchain
from npuperf.hardware import Area
from npuperf.runtimes.executorch.sizes import sizes_through_tosa
from npuperf.runtimes.tflite_micro.sizes import MicroSizes
from npuperf.schedule import Schedule

_OTHER_KERNELS = "the tensor arena is for TFLite Micro's reference kernels: CMSIS-NN's layers add scratch of their own"


class Firmware:
    """For one model."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._micro = graph, MicroSizes(graph)

    def sized(self, schedule: Schedule, arena: Area) -> Schedule:
        notes = schedule.notes
        if self._graph.toolchain is not Toolchain.TFLITE:
            arena_bytes, file_bytes = sizes_through_tosa(self._graph, schedule, arena)
        else:
            arena_bytes, file_bytes = self._micro.of(schedule, arena)
            if any(step.on_cpu and step.nn_macs for step in schedule.passes):
                notes = (*notes, _OTHER_KERNELS)
        footprint = schedule.footprint._replace(tensor_arena_bytes=arena_bytes, model_file_bytes=file_bytes)
        return replace(schedule, footprint=footprint, notes=notes)
