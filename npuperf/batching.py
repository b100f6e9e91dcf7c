"""The ways to get through a batch: all at once, one image at a time, or some at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from npuperf.errors import ModelError
from npuperf.estimation import Columns
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.rewrites.batch import batch_size, with_batch
from npuperf.schedule import Schedule


def has_a_choice(graph: Graph, config: Config, cpu_only: bool) -> bool:
    """A batch that Vela or an interpreter is handed is run as it is."""
    is_free = not (graph.is_compiled or cpu_only) and config.npu.support.operator_rules == "generic"
    return graph.copies > 1 or (is_free and batch_size(graph) > 1)


def ways_through(graph: Graph) -> Iterator[Graph]:
    """The first has the fewest images at a time."""
    own = batch_size(graph)
    total = own * graph.copies
    sizes = {own, total, *(2**power for power in range(total.bit_length()) if total % 2**power == 0)}
    for size in sorted(sizes):
        with suppress(ModelError):
            yield graph if size == own else replace(with_batch(graph, size), copies=total // size)


def is_better(new: Any, old: Any) -> Any:
    """Takes two summaries, of one point or many. A larger batch is taken only if it fits as well and is no slower."""
    return (new["misses_by_bytes"] <= old["misses_by_bytes"]) & (new["inference_time"] <= old["inference_time"])


def better_of(old: Columns, new: Columns) -> Columns:
    takes_new = is_better(new, old)
    return {name: np.where(takes_new, new[name], values) for name, values in old.items()}


def invoked(times: int, once: Schedule) -> Schedule:
    if times == 1:
        return once
    total = once.batch_size * times
    note = f"the batch of {total} runs as {times} invokes of {once.batch_size}: no larger one fits and is as fast"
    return replace(once, batch_size=total, invocations=times, notes=(*once.notes, note))
