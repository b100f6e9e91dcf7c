"""What is known of each pass on a given NPU before any SRAM is shared out."""

from typing import Final, NamedTuple

from npuperf.backends.blocks.commands import EncodedWeights, Region
from npuperf.backends.blocks.datapath.banks import Banks
from npuperf.backends.blocks.datapath.compute import is_kernel_first, mac_cycles, output_cycles_per_element
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Work, ceil_div
from npuperf.backends.blocks.habits import Habits
from npuperf.backends.blocks.passes import LookupTable, Pass
from npuperf.backends.blocks.planning.bands import banded
from npuperf.backends.blocks.planning.portions import portions_in
from npuperf.backends.blocks.planning.program import Life, Program
from npuperf.backends.blocks.planning.stripes import Cascade, longest_cascades
from npuperf.backends.blocks.planning.tiling import BlockSearch, Tiling
from npuperf.backends.blocks.planning.weights import weight_stream
from npuperf.hardware import Area, Config, Datapath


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


def arrangement_of(config: Config) -> Arrangement:
    sequencer, mode, source = config.npu.sequencer, config.mode, None
    if config.stages_weights and config.constants.memory is Area.DRAM:
        source = WeightSource(sequencer.nominal_dram_bytes_per_cycle, sequencer.nominal_dram_latency_cycles)
    elif config.stages_weights:
        source = WeightSource(sequencer.nominal_flash_bytes_per_cycle, sequencer.nominal_flash_latency_cycles)
    reuses_memory = mode.tensor_allocator != "LinearAlloc"
    return Arrangement(config.has_cache, source, mode.cascading, mode.weight_buffering, reuses_memory)


class AnyArray:
    """What holds for a program on a MAC array of any size."""

    def __init__(self, program: Program) -> None:
        self.program: Final = program
        self.portions: Final = portions_in(program)
        self.longest_cascades: Final = longest_cascades(program)
        # Made when they are first needed.
        self.thinnest_cascades: tuple[Cascade, ...] | None = None
        self.maps_by_worth: list[Life] | None = None


class PassOnArray:
    """One pass on a MAC array."""

    def __init__(self, program: Program, index: int, npu: Datapath, arrangement: Arrangement) -> None:
        self.step: Final = program.passes[index]
        self.work: Final = self.step.work
        self.operands: Final = program.operands[index]
        self.follows_npu: Final = program.on_npu(index - 1)
        self.reads_previous: Final = program.reads_previous[index]
        self.reads_as_written: Final = program.reads_as_written[index]
        self.reuses_weights: Final = self.step.reuses_weights
        self.stream: Final = weight_stream(self.step, npu, program.habits, is_in_sram=arrangement.weight_source is None)
        self.buffer_name: Final = self.step.name + " (weights)"
        # By the height of its stripes.
        self.searches: Final[dict[int, BlockSearch]] = {}
        self._encoded: dict[tuple[int, Region], EncodedWeights] = {}
        self._cycles: dict[Volume, float] = {}

    def working_cycles(self, micro_block: Volume, npu: Datapath, habits: Habits) -> float:
        """What the compiler expects of the MAC array or the output stage, whichever is slower."""
        if (cycles := self._cycles.get(micro_block)) is None:
            work, caution = self.work, habits.caution_for(self.work.engine)
            leaving = work.ofm.elements * output_cycles_per_element(work, npu.output, npu.array.cores)
            multiplying = caution * mac_cycles(work, npu.array, micro_block, work.ofm)
            if work.engine is not Engine.CONVOLUTION:
                leaving *= caution
            elif work.ifm.channels <= habits.expects_sparse_to_channels:
                multiplying /= npu.array.sparse_speedup
            cycles = self._cycles[micro_block] = max(multiplying, leaving)
        return cycles

    def encoded(self, channels: int, region: Region) -> EncodedWeights:
        """The weights of a depth slice."""
        if (weights := self._encoded.get((channels, region))) is None:
            encoded_bytes, scale_bytes = self.stream.part(channels)
            weights = EncodedWeights(region, encoded_bytes, region, scale_bytes, self.stream.is_fast_format)
            self._encoded[channels, region] = weights
        return weights


class OnArray:
    """What holds for a MAC array with any amount of local RAM."""

    def __init__(self, any_array: AnyArray, npu: Datapath, arrangement: Arrangement) -> None:
        program = any_array.program
        self.any_array, self.program, self.habits = any_array, program, program.habits
        self.npu, self.arrangement = npu, arrangement
        self.layers = [PassOnArray(program, index, npu, arrangement) for index in range(len(program.passes))]
        self.streams = [layer.stream for layer in self.layers]
        self.table_loads = _table_loads(program, npu.output.table_ram_bytes)
        links = [link for step in program.passes for link in step.links or (step,)]
        self.kernel_first = {link for link in links if is_kernel_first(link.work, npu.array)}
        # By their budgets.
        self.cascades: dict[float, tuple[Cascade, ...]] = {}
        # So that equal bands are one object, as equal blocks are.
        self.bands: dict[tuple[int, int, Volume], Tiling] = {}
        self._searches: dict[tuple[Work, int, int], BlockSearch] = {}

    def block_search(self, index: int, stripe_height: int) -> BlockSearch:
        layer = self.layers[index]
        if (search := layer.searches.get(stripe_height)) is None:
            operands = operands_in_ram(layer.step)
            if (search := self._searches.get(key := (layer.work, stripe_height, operands))) is None:
                search = self._searches[key] = BlockSearch(layer.work, stripe_height, operands, self.npu, self.habits)
            layer.searches[stripe_height] = search
        return search

    def expected_cycles(self, index: int, tiling: Tiling) -> float:
        """A rough time for the pass, by which to judge how much DMA it can hide."""
        layer, source = self.layers[index], self.arrangement.weight_source
        work, decoding = layer.work, layer.stream.decode_cycles * tiling.positions
        working = layer.working_cycles(tiling.micro_block, self.npu, self.habits)
        cycles = max(working, self.habits.caution_for(work.engine) * decoding)
        if source and work.engine is not Engine.ELEMENTWISE:
            # Its start is a round trip away, and a compiler may expect more for each brick of scales.
            bricks = ceil_div(work.ofm.channels, BRICK_CHANNELS) if layer.stream.channels else 1
            cycles += source.latency_cycles * (1 + self.habits.trips_per_brick * bricks)
        return cycles


class OnNpu:
    """The passes on an array with a given amount of local RAM."""

    def __init__(self, array: OnArray, npu: Datapath) -> None:
        self.on_array, self.program, self.arrangement, self.npu = array, array.program, array.arrangement, npu
        self.streams, self._banks = self.on_array.streams, Banks(npu.ram)
        # For each pass, by the height of its stripes.
        self._tilings: list[dict[int, Tiling]] = [{} for _ in self.streams]

    def tiling(self, index: int, stripe_height: int) -> Tiling:
        if (tiling := self._tilings[index].get(stripe_height)) is None:
            work = self.on_array.layers[index].work
            if self.npu.ram.input_band_share and work.engine.mixes_channels:
                tiling = banded(work, stripe_height, self.npu)
                tiling = self.on_array.bands.setdefault((index, stripe_height, tiling.block), tiling)
            else:
                tiling = self.on_array.block_search(index, stripe_height).best(self._banks)
            self._tilings[index][stripe_height] = tiling
        return tiling

    def expected_cycles(self, index: int, stripe_height: int) -> float:
        return self.on_array.expected_cycles(index, self.tiling(index, stripe_height))


def operands_in_ram(step: Pass) -> int:
    """A constant that is too wide for its register passes through local RAM, however small it is."""
    return sum(view.volume.elements > 1 or view.buffer.is_constant for view in (step.links or (step,))[0].ifms)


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
