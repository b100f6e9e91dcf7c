"""The passes that the measured runs behind a config do not cover: by their kind, or by their size."""

from collections.abc import Iterator

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.estimation.ledger import MOVES
from npuperf.estimation.run import Run
from npuperf.hardware.validation import WorkKind


def spilling_passes(run: Run) -> list[int]:
    """Those of the NPU that have feature maps outside the chip."""
    area = run.points.config.arena.area
    moved = run.moved_bytes[MOVES.index((area, "feature_map", "total")), :, 0] if area.is_external else np.zeros(0)
    return [index for index in moved.nonzero()[0].tolist() if not run.schedule.passes[index].on_cpu]


def uncovered(run: Run) -> Iterator[tuple[str, list[int], Array]]:
    """What is not covered, its passes, and its cycles. A pass counts once.

    One that is n times as large as any that was measured is vouched for in one part in n of its time.
    """
    schedule, coverage, counted = run.schedule, run.points.config.coverage, set[int]()
    for kind in coverage.unmeasured_work:
        passes = spilling_passes(run) if kind is WorkKind.SPILLING else schedule.passes_by_kind.get(kind, ())
        if own := [index for index in passes if index not in counted]:
            counted.update(own)
            yield f"{kind} work", own, run.cycles[own].sum(axis=0)
    limits = {"feature maps": coverage.most_map_bytes, "weights": coverage.most_layer_weight_bytes}
    for (what, most_bytes), sizes in zip(limits.items(), schedule.sizes_by_pass, strict=True):
        if most_bytes and (own := [at for at in (sizes > most_bytes).nonzero()[0].tolist() if at not in counted]):
            counted.update(own)
            yield f"{what} this large", own, (run.cycles[own] * (1 - most_bytes / sizes[own, None])).sum(axis=0)
