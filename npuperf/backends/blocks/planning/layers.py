"""What is known of each pass on a given NPU before any SRAM is shared out."""

from functools import lru_cache
from typing import NamedTuple

from npuperf.backends.blocks.datapath.compute import is_kernel_first, mac_cycles, output_cycles_per_element
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, ceil_div
from npuperf.backends.blocks.planning.bands import banded
from npuperf.backends.blocks.planning.passes import LookupTable
from npuperf.backends.blocks.planning.program import Program
from npuperf.backends.blocks.planning.tiling import BlockSearch, Tiling
from npuperf.backends.blocks.planning.weights import weight_stream
from npuperf.hardware import Datapath
from npuperf.hardware.sizing import without_ram_size

# Fitted to the times in Vela 5.2.0's printed schedules: it expects a pass to take this much longer than its units do.
_CAUTION = {Engine.CONVOLUTION: 1.15, Engine.DEPTHWISE: 1.3, Engine.POOL: 4}
_TRIPS_PER_BRICK = 0.85


class WeightSource(NamedTuple):
    """The speed that plans count on for the memory outside. It is nominal, so that one plan serves every speed."""

    bytes_per_cycle: float
    latency_cycles: float


class Arrangement(NamedTuple):
    """All that plans depend on, beside the graph and the NPU."""

    has_cache: bool
    # None where the weights are in the SRAM already.
    weight_source: WeightSource | None
    # The compiler's options, as in `MemoryMode`.
    cascading: bool = True
    weight_buffering: bool = True
    reuses_memory: bool = True


class OnArray:
    """What holds for a MAC array with any amount of local RAM."""

    def __init__(self, program: Program, npu: Datapath, arrangement: Arrangement) -> None:
        self.program, self.npu, self.arrangement = program, npu, arrangement
        favour_speed = arrangement.weight_source is None
        self.streams = [weight_stream(step, npu, favour_speed=favour_speed) for step in program.passes]
        self.table_loads = _table_loads(program, npu.output.table_ram_bytes)
        links = (link for step in program.passes for link in step.links or (step,))
        self.kernel_first = {link for link in links if is_kernel_first(link.work, npu.array)}
        self._searches: dict[tuple[int, int], BlockSearch] = {}
        self._cycles: dict[tuple[int, Volume], float] = {}

    def block_search(self, index: int, stripe_height: int) -> BlockSearch:
        if (search := self._searches.get((index, stripe_height))) is None:
            step = self.program.passes[index]
            # A constant that is too wide for its register passes through local RAM, however small it is.
            ifms = (step.links or (step,))[0].ifms
            operands = sum(view.volume.elements > 1 or view.buffer.is_constant for view in ifms)
            search = self._searches[index, stripe_height] = BlockSearch(step.work, stripe_height, operands, self.npu)
        return search

    def working_cycles(self, index: int, micro_block: Volume) -> float:
        """Of the MAC array or the output stage, whichever is slower."""
        if (cycles := self._cycles.get((index, micro_block))) is None:
            work, npu = self.program.passes[index].work, self.npu
            cycles = self._cycles[index, micro_block] = max(
                mac_cycles(work, npu.array, micro_block, work.ofm),
                work.ofm.elements * output_cycles_per_element(work, npu.output, npu.array.cores),
            )
        return cycles


_on_array = lru_cache(maxsize=16)(OnArray)


class Layers:
    def __init__(self, program: Program, npu: Datapath, arrangement: Arrangement) -> None:
        self.program, self.npu, self.arrangement = program, npu, arrangement
        self.on_array = _on_array(program, without_ram_size(npu), arrangement)
        self.streams, self.table_loads = self.on_array.streams, self.on_array.table_loads
        self._tilings: dict[tuple[int, int], Tiling] = {}
        self._cycles: dict[tuple[int, int], float] = {}

    def tiling(self, index: int, stripe_height: int) -> Tiling:
        if (tiling := self._tilings.get((index, stripe_height))) is None:
            work = self.program.passes[index].work
            if self.npu.ram.input_band_share and work.engine.mixes_channels:
                tiling = banded(work, stripe_height, self.npu)
            else:
                tiling = self.on_array.block_search(index, stripe_height).best(self.npu.ram)
            self._tilings[index, stripe_height] = tiling
        return tiling

    def expected_cycles(self, index: int, stripe_height: int) -> float:
        """A rough time for the pass, by which to judge how much DMA it can hide."""
        if (cycles := self._cycles.get((index, stripe_height))) is None:
            cycles = self._cycles[index, stripe_height] = self._expected_cycles(index, stripe_height)
        return cycles

    def _expected_cycles(self, index: int, stripe_height: int) -> float:
        if not self.program.on_npu(index):
            return 0
        step, tiling = self.program.passes[index], self.tiling(index, stripe_height)
        work, source = step.work, self.arrangement.weight_source
        decode_cycles = self.streams[index].decode_cycles * tiling.positions
        working_cycles = self.on_array.working_cycles(index, tiling.micro_block)
        cycles = _CAUTION.get(work.engine, 1) * max(working_cycles, decode_cycles)
        if source and work.engine is not Engine.ELEMENTWISE:
            # Its start is a round trip away, and each brick of scales nearly so.
            bricks = ceil_div(work.ofm.channels, BRICK_CHANNELS) if step.weights else 1
            cycles += source.latency_cycles * (1 + _TRIPS_PER_BRICK * bricks)
        return cycles


def _table_loads(program: Program, ram_bytes: int) -> set[int]:
    """The passes that must load their look-up table, because it is not among those loaded last."""
    loads: set[int] = set()
    held: list[LookupTable] = []
    for index, step in enumerate(program.passes):
        if step.on_cpu:
            held.clear()
        elif step.table and step.table not in held:
            loads.add(index)
            held.append(step.table)
            while len(held) > 1 and sum(table.size_bytes for table in held) > ram_bytes:
                del held[0]
    return loads
