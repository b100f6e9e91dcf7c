"""A co-processor's schedules: which weights stay on chip, and what crosses the host link at every inference."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import ceil, inf

from npuperf.backends import streams
from npuperf.backends.allocation import Extent, allocate
from npuperf.backends.coprocessor import tiles
from npuperf.backends.layerwise.ladder import WEIGHT_STREAM, ChainLadder, Layout
from npuperf.backends.layerwise.steps import Chain
from npuperf.cost.cpu_memory import CpuAccess
from npuperf.cost.demand import Demand, Flow, Purpose
from npuperf.graph import Tensor
from npuperf.hardware import Area


class Resident(ChainLadder):
    @cached_property
    def _constant_bytes(self) -> list[int]:
        steps = self.program.steps
        return [0 if step.objection else step.constant_bytes(self.npu.array) for step in steps]

    @cached_property
    def _seen_by_host(self) -> set[Tensor]:
        program = self.program
        used = (tensor for step in program.steps if step.objection for tensor in (*step.reads, *step.writes))
        return {*program.inputs, *program.outputs, *used}

    @cached_property
    def _first_users(self) -> dict[Tensor, Chain]:
        """Of the maps that the co-processor reads or writes."""
        steps = (step for step in reversed(self.program.steps) if not step.objection)
        return {tensor: step for step in steps for tensor in (*step.reads, *step.writes)}

    @cached_property
    def _pieces(self) -> int:
        """Where the tiles' own memory is too small for the maps, the network runs on one piece of them at a time."""
        if not (room := self.npu.tiles.tile_map_bytes * self.npu.array.cores):
            return 1
        maps = [extent for tensor, extent in self.program.extents.items() if tensor in self._first_users]
        return max(ceil(allocate(maps, len(self.program.steps)).size_bytes / room), 1)

    @cached_property
    def extents(self) -> dict[Tensor, Extent]:
        """Maps in the tiles' own memory take nothing of the others."""
        whole = self.program.extents
        return {one: whole[one] for one in whole if one in self._seen_by_host or not self.npu.tiles.tile_map_bytes}

    @property
    def command_bytes(self) -> int:
        return super().command_bytes * self._pieces

    def layout_for(self, budget_bytes: float) -> Layout:
        """Maps with no memory of their own come first. The room that they leave holds weights."""
        maps = {one: extent for one, extent in self.extents.items() if one not in self._seen_by_host}
        areas = dict.fromkeys(self.program.extents, Area.SRAM) | self.on_chip(maps, budget_bytes)
        held = [extent for tensor, extent in self.extents.items() if areas[tensor] is Area.SRAM]
        room = budget_bytes - allocate(held, len(self.program.steps)).size_bytes
        is_behind_link = self.memories.constants.memory is not Area.SRAM
        return Layout(areas, list(self._resident_bytes(max(room, 0) if is_behind_link else 0)))

    def _resident_bytes(self, room: float) -> Iterator[int]:
        """From the first layer on. A dense layer can use only the tiles that have some of its outputs."""
        tile_room: dict[int, float] = defaultdict(lambda: self.npu.tiles.tile_weight_bytes or inf)
        for step, size_bytes in zip(self.program.steps, self._constant_bytes, strict=True):
            kept = min(size_bytes, room)
            if kept and step.layer and tiles.is_dense(step.layer):
                groups = tiles.channel_groups(step.layer.channels, self.npu)
                shares = [min(size_bytes / groups, tile_room[tile]) for tile in range(groups)]
                tile_room.update({tile: tile_room[tile] - share for tile, share in enumerate(shares)})
                kept = min(kept, round(sum(shares)))
            room -= int(kept)
            yield int(kept)

    def engine(self, step: Chain) -> str:
        if not step.layer:
            return "elementwise"
        return "convolution" if not step.layer.is_per_channel else "depthwise" if step.layer.weights else "pool"

    def cpu_accesses(
        self, step: Chain, accesses: tuple[CpuAccess, ...], areas: Mapping[Tensor, Area]
    ) -> tuple[CpuAccess, ...]:
        """The host reaches its own RAM without the link."""
        return ()

    def demands(self, step: Chain, areas: Mapping[Tensor, Area], resident_bytes: int) -> Sequence[Demand]:
        memories, npu = self.memories, self.npu
        streamed_bytes = step.constant_bytes(npu.array) - resident_bytes
        constants = (
            (Area.SRAM, WEIGHT_STREAM, Purpose.WEIGHTS, resident_bytes),
            (memories.constants, WEIGHT_STREAM, Purpose.WEIGHTS, streamed_bytes),
            (memories.constants, streams.COMMANDS, Purpose.COMMANDS, self.command_bytes),
        )
        elements = (
            step.layer.outputs if step.layer else max((one.elements for one in step.reads + step.writes), default=0)
        )
        work = Demand(
            flows=(*self._map_flows(step, areas), *(memories.flow(*one) for one in constants if one[-1])),
            mac_cycles=tiles.array_cycles(step, npu),
            output_cycles=elements * npu.output.output_cycles / npu.array.cores,
            decode_cycles=tiles.broadcast_cycles(step, npu),
            head_start=0,
        )
        return [work]

    def _map_flows(self, step: Chain, areas: Mapping[Tensor, Area]) -> Iterator[Flow]:
        memories, word = self.memories, self.npu.array.ifm_lanes
        for tensor in step.reads:
            # What the host sees crosses the link once, and later readers have a copy.
            has_copy = tensor in self._seen_by_host and self._first_users[tensor] is not step
            area = Area.SRAM if has_copy else areas[tensor]
            yield memories.flow(area, streams.IFM, Purpose.FEATURE_MAP, tensor.size_bytes)
        for tensor in step.writes:
            # A position's channels leave as whole words.
            channels = max(tensor.shape[-1] if tensor.shape else 1, 1)
            filled = ceil(channels / word) * word if tensor in self._seen_by_host else channels
            yield memories.flow(areas[tensor], streams.OUT, Purpose.FEATURE_MAP, tensor.size_bytes * filled // channels)

    def notes(self, layout: Layout) -> Iterator[str]:
        resident, total = sum(layout.resident_bytes), sum(self._constant_bytes)
        if total and self.memories.constants.memory is not Area.SRAM:
            rest = f", and {total - resident:,} cross the link at every inference" if total > resident else ""
            yield f"the time is of a warm invoke: {resident:,} bytes of weights stay on chip{rest}"
        if self._pieces > 1:
            yield f"the feature maps are too large for the chip, so the network runs on {self._pieces} pieces in turn"
