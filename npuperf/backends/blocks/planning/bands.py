"""Blocks for an NPU, such as NVDLA, that has nowhere to keep partial sums while it loads other input channels.

Its local RAM holds a band of input rows with all their channels, and every weight passes by once for each band.
"""

from npuperf.backends.blocks.datapath.work import Volume, Work, ceil_div
from npuperf.backends.blocks.planning.tiling import Tiling, best_micro_block
from npuperf.hardware import Datapath


def banded(work: Work, stripe_height: int, npu: Datapath) -> Tiling:
    assert npu.ram.input_band_share
    ifm, ofm, rows, columns = work.ifm, work.ofm._replace(height=stripe_height), work.rows, work.columns
    positions = int(npu.ram.local_ram_bytes * npu.ram.input_band_share * 8 / (ifm.channels * work.ifm_bits))

    def fitting(outputs: int, inputs: int, room: int, reach: int, stride: int) -> int:
        """The outputs of one band along an axis. Bands are made even, since each reads all weights."""
        most = outputs if inputs <= room else max((room - reach) // stride + 1, 1)
        return ceil_div(outputs, ceil_div(outputs, most))

    # A band is cut along the width only where the rows under one kernel do not fit.
    width = fitting(ofm.width, ifm.width, positions // min(rows.reach, ifm.height), columns.reach, columns.stride)
    ifm_width = min(columns.inputs_for(width), ifm.width)
    height = fitting(ofm.height, ifm.height, positions // ifm_width, rows.reach, rows.stride)
    micro_block = best_micro_block(work, npu.array, ofm)
    ifm_block = Volume(min(rows.inputs_for(height), ifm.height), ifm_width, ifm.channels)
    return Tiling(work.ofm, stripe_height, micro_block, Volume(height, width, micro_block.channels), ifm_block)
