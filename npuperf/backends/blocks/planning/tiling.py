"""Chooses the output block that fits local RAM with the least reading of weights and inputs."""

from typing import Final

from npuperf.backends.blocks.datapath.banks import Banks
from npuperf.backends.blocks.datapath.compute import is_kernel_first, micro_block_choices, micro_block_count
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, Work, ceil_div, round_up
from npuperf.backends.blocks.habits import Habits
from npuperf.backends.blocks.planning.ranking import BlockRules, RankedBlocks, ranking_of
from npuperf.hardware import Datapath
from npuperf.hardware.npu import LocalRam, MacArray


class Tiling:
    """A pass's stripes and blocks. Compared by identity: a search gives the same one whenever it chooses alike."""

    def __init__(self, ofm: Volume, stripe_height: int, micro_block: Volume, block: Volume, ifm_block: Volume) -> None:
        self.stripe_height: Final = stripe_height
        self.micro_block: Final = micro_block
        self.block: Final = block
        self.ifm_block: Final = ifm_block
        whole_stripes, last_height = ofm.height // stripe_height, ofm.height % stripe_height
        down = whole_stripes * ceil_div(stripe_height, block.height) + ceil_div(last_height, block.height)
        # Places of a block in the plane, over all stripes. The weights are read at each.
        self.positions: Final = down * ceil_div(ofm.width, block.width)


def accumulator_bits(work: Work, ram: LocalRam) -> int:
    return ram.wide_accumulator_bits if work.ifm_bits == 16 and work.has_weights else 32


def best_micro_block(work: Work, array: MacArray, ofm: Volume) -> Volume:
    return min(micro_block_choices(work, array), key=lambda micro_block: micro_block_count(ofm, micro_block))


class BlockSearch:
    """For one stripe of a pass on one MAC array. `operands` counts the inputs that pass through local RAM."""

    def __init__(self, work: Work, stripe_height: int, operands: int, npu: Datapath, habits: Habits) -> None:
        self._work, self._ofm = work, Volume(stripe_height, work.ofm.width, work.ofm.channels)
        self._inputs = max(operands, 1) if work.engine is Engine.ELEMENTWISE else 1
        array = npu.array
        micro_block = best_micro_block(work, array, self._ofm)
        self.rules = BlockRules(
            micro_block,
            micro_block.channels // array.cores,
            _fetched_channels(work, array, habits),
            array.max_kernel,
            npu.ram.max_block,
            accumulator_bits(work, npu.ram),
            habits.taste_for(work.engine),
            habits.least_block_depth,
            habits.fills_ram_by_channel,
            habits.resizes_by_rows,
        )
        self._bank_bits = self.rules.accumulator_bits if habits.widens_accumulator_banks else 32
        self._ranking: RankedBlocks | None = None
        self._ranked_bytes = 0
        self._tilings: dict[int, Tiling] = {}

    def best(self, banks: Banks) -> Tiling:
        ranking = self._ranking
        if ranking is None or banks.room_bytes > self._ranked_bytes:
            # Where one larger size is asked for, more are likely to follow.
            self._ranked_bytes, self._tilings = banks.room_bytes * (1 if ranking is None else 2), {}
            ranking = self._ranking = ranking_of(self._work, self._ofm, self.rules, self._ranked_bytes)
        rank = self._first_that_fits(ranking, banks)
        if (tiling := self._tilings.get(rank)) is None:
            height, width, depth, ifm_height, ifm_width = ranking.block(rank)
            block = Volume(height, width, depth)
            ifm_block = Volume(ifm_height, ifm_width, self.rules.fetched_channels or depth)
            tiling = Tiling(self._work.ofm, self._ofm.height, self.rules.micro_block, block, ifm_block)
            self._tilings[rank] = tiling
        return tiling

    def _first_that_fits(self, ranking: RankedBlocks, banks: Banks) -> int:
        """If none does, the smallest block has to do."""
        ifm_bytes, accumulator_bytes = ranking.ifm_bytes, ranking.accumulator_bytes
        for rank in range(len(ifm_bytes)):
            if self.fits(ifm_bytes[rank], accumulator_bytes[rank], banks):
                return rank
        return len(ifm_bytes)

    def fits(self, ifm_bytes: float, accumulator_bytes: float, banks: Banks) -> bool:
        if ifm_bytes + accumulator_bytes > banks.room_bytes:
            return False
        inputs = banks.for_input(ifm_bytes) * self._inputs
        return inputs + banks.for_accumulators(accumulator_bytes, self._bank_bits) <= banks.room_bytes


def _fetched_channels(work: Work, array: MacArray, habits: Habits) -> int:
    if not work.engine.mixes_channels:
        return 0
    ifm_bytes = ceil_div(work.ifm_bits, 8)
    fetched = BRICK_CHANNELS if is_kernel_first(work, array) else max(1, array.ifm_block_channels // ifm_bytes)
    least = BRICK_CHANNELS // ifm_bytes if habits.fetches_whole_bricks else array.ifm_lanes
    return min(round_up(work.ifm.channels, max(least, array.ifm_lanes)), fetched)
