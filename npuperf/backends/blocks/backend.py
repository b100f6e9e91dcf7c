"""NPUs that work a block at a time: the Ethos-U, NVDLA and systolic arrays."""

from collections.abc import Iterator
from math import lcm

from npuperf.backends.backend import Backend, Fact, Levers
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS
from npuperf.backends.blocks.planner import BlockPlanner
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.schedule import Words


class Blocks(Backend):
    words = Words(names_parts=False)
    has_own_runtime = False

    def open(self, graph: Graph, *, cpu_only: bool) -> BlockPlanner:
        return BlockPlanner(graph, cpu_only)

    def levers(self, config: Config) -> Levers:
        granule = config.npu.array.micro_blocks[0][2] * config.npu.array.cores
        multiples = tuple(dict.fromkeys((granule, lcm(granule, BRICK_CHANNELS))))
        return Levers(has_memory_modes=True, grows_its_array=True, channel_multiples=multiples)

    def facts(self, config: Config) -> Iterator[Fact]:
        """Only of an array that was derived from its size: any other is known by its name."""
        npu, array = config.npu, config.npu.array
        if any(origin.startswith("derived") for origin in config.source.origins.values()):
            micro_block = "x".join(map(str, array.micro_blocks[0]))
            yield "MAC array", array.macs, f"MACs, {array.dataflow.replace('_', '-')}"
            yield "Micro-block", micro_block, f"x {array.ifm_lanes} lanes x {array.cores} core(s)"
            yield "Local RAM", npu.ram.local_ram_bytes / 1024, "KiB/core"
            if npu.ram.accumulator_ram_bytes:
                yield "Accumulator RAM", npu.ram.accumulator_ram_bytes / 1024, "KiB/core"
            yield "Output stage", array.cores / npu.output.output_cycles, "elements/cycle"


BACKEND = Blocks()
