"""Adds to a schedule what firmware must provide for the model's runtime."""

from dataclasses import replace

from npuperf.graph import Graph, Toolchain
from npuperf.hardware import Area
from npuperf.runtimes.executorch.sizes import sizes_through_tosa
from npuperf.runtimes.tflite_micro.kernels import MicroBuild
from npuperf.runtimes.tflite_micro.sizes import MicroSizes
from npuperf.schedule import Schedule


class Firmware:
    """For one model and one build of the runtime."""

    def __init__(self, graph: Graph, build: MicroBuild) -> None:
        self._graph, self._micro = graph, MicroSizes(graph, build)

    def sized(self, schedule: Schedule, arena: Area) -> Schedule:
        parts = None
        if self._graph.toolchain is not Toolchain.TFLITE:
            arena_bytes, file_bytes = sizes_through_tosa(self._graph, schedule, arena)
        else:
            arena_bytes, file_bytes, parts = self._micro.of(schedule, arena)
        footprint = schedule.footprint._replace(tensor_arena_bytes=arena_bytes, model_file_bytes=file_bytes)
        return replace(schedule, footprint=footprint, arena_parts=parts)
