"""Lays passes out in time: each starts when the one before ends, while DMA runs ahead with the next one's weights."""

from collections.abc import Iterator

import numpy as np

from npuperf.cost.arrays import Array, Indices
from npuperf.cost.timing import Load, PassCycles


def finish_cycles(load: Load, cycles: PassCycles, rows: Indices) -> Iterator[Array]:
    """When each pass ends, as plans x points. `rows` is plans x passes, and indexes the other two arguments."""
    share = load.first_slice_share
    first_slice = np.ceil(cycles.staging * share)
    other_slices = np.ceil(cycles.staging * (1 - share))
    # Once the last slice has arrived, its part of the work is still to do.
    last_slice_work = np.ceil(cycles.alone * np.minimum(share, 1 - share))
    own_traffic = np.floor(cycles.external.busy)
    is_staged = (load.staged_bytes[rows, 0] > 0).any(axis=0).tolist()

    finish = port_free = np.zeros((len(rows), cycles.alone.shape[1]))
    for row, stages in zip(rows.T, is_staged, strict=True):
        start = finish
        if stages:
            first_arrives = np.where(load.is_prefetched[row], port_free, start) + first_slice[row]
            begin = np.maximum(start, first_arrives)
            last_arrives = begin + other_slices[row]
            port_free = last_arrives + own_traffic[row]
            finish = np.maximum(np.maximum(begin + cycles.alone[row], last_arrives + last_slice_work[row]), port_free)
        else:
            port_free = start + own_traffic[row]
            finish = start + cycles.alone[row]
        yield finish
