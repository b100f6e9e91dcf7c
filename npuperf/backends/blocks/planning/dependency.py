"""How far a kernel may run ahead of the one whose output it reads."""

from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from npuperf.backends.blocks.datapath.work import Volume, Work


class Written(NamedTuple):
    """The last kernel of a pass: its stripe and depth slice of the output, and the blocks in which it was written."""

    ofm: Volume
    height: int
    channels: int
    block: Volume


Box = tuple[range, ...]


def _spans(start: int, size: int, step: int, wanted: slice = slice(None)) -> list[range]:
    return [range(at, min(at + step, start + size)) for at in range(start, start + size, step)[wanted]]


def _first_reads(work: Work, block: Volume, padding: tuple[int, int], fetched_channels: int, count: int) -> list[Box]:
    """The pieces of input that are fetched first: along the channels, then the width, then the height."""
    rows, columns = (
        [
            range(start := (at * window.stride - pad) // window.upscale, start + window.inputs_for(step))
            for at in range(0, min(size, count * step), step)
        ]
        for window, size, step, pad in zip((work.rows, work.columns), work.ofm[:2], block[:2], padding, strict=True)
    )
    step = fetched_channels if work.engine.mixes_channels else block.channels
    return list(islice(product(rows, columns, _spans(0, min(work.ifm.channels, count * step), step)), count))


@lru_cache(maxsize=8192)
def block_dependency(
    written: Written, work: Work, block: Volume, padding: tuple[int, int], fetched_channels: int, most: int
) -> int:
    """The most blocks that may still be unwritten, without any of the first reads needing one of them."""
    ofm, height, channels, written_block = written
    axes = zip((0, 0, ofm.channels - channels), (height, ofm.width, channels), written_block, strict=True)
    last_written = list(islice(product(*(_spans(*axis, slice(None, -most - 1, -1)) for axis in axes)), most))
    dependency = most
    for reads_before, read in enumerate(_first_reads(work, block, padding, fetched_channels, most)):
        for writes_after, box in enumerate(last_written[: max(dependency - reads_before, 0)]):
            if all(map(_overlap, read, box)):
                dependency = reads_before + writes_after
                break
    return dependency


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop
