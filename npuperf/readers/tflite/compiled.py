"""What a .tflite file holds once Vela has compiled it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tflite
from numpy.typing import NDArray

from npuperf.graph import Tensor

_PLAN = b"OfflineMemoryAllocation"
# Its version, a count of subgraphs and a count of offsets.
_PLAN_HEADER_WORDS = 3
STALE_PLAN = (
    "the file's OfflineMemoryAllocation metadata is for other tensors, so TFLite Micro will refuse the file. Vela "
    "keeps a source model's plan in place of its own: remove that metadata from the source, and compile it again"
)


def is_from_vela(model: tflite.Model) -> bool:
    """True even of a file in which Vela left every operator to the CPU."""
    return bool((model.Description() or b"").startswith(b"Vela"))


def arena_offsets(
    model: tflite.Model, subgraph: int, buffer: Callable[[int], NDArray[np.uint8]], notes: list[str]
) -> dict[int, int]:
    """By a tensor's index in the subgraph. The interpreter places those that the file does not."""
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Name() == _PLAN:
            counts = [model.Subgraphs(index).TensorsLength() for index in range(model.SubgraphsLength())]
            offsets = buffer(entry.Buffer()).view("<i4")[_PLAN_HEADER_WORDS:].tolist()
            if len(offsets) != sum(counts):
                if STALE_PLAN not in notes:
                    notes.append(STALE_PLAN)
                return {}
            own = offsets[sum(counts[:subgraph]) :][: counts[subgraph]]
            return {index: offset for index, offset in enumerate(own) if offset >= 0}
    return {}


def as_memory(tensor: Tensor) -> Tensor:
    """The NPU's arena or cache. No operator writes it, but it is no constant."""
    return replace(tensor, constant=None, is_variable=True, arena_offset=tensor.arena_offset or 0)
