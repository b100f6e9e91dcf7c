"""The ways to get through a batch: all at once, one image at a time, or some at a time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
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


def aim_of(config: Config) -> str:
    """The column by which the ways are compared."""
    return "energy" if config.mode.optimise == "Energy" else "inference_time"


def is_better(new: Any, old: Any, aim: str) -> Any:
    """Takes two summaries, of one point or many. A larger batch is taken only if it fits as well and is no worse."""
    return (new["misses_by_bytes"] <= old["misses_by_bytes"]) & (np.float64(new[aim]) <= np.float64(old[aim]))


def best_of(ways: Iterable[Columns], aim: str) -> Columns:
    def better(old: Columns, new: Columns) -> Columns:
        takes_new = is_better(new, old, aim)
        return {name: np.where(takes_new, new[name], values) for name, values in old.items()}

    return reduce(better, ways)


def invoked(times: int, once: Schedule) -> Schedule:
    if times == 1:
        return once
    total = once.batch_size * times
    note = f"the batch of {total} runs as {times} invokes of {once.batch_size}: no larger one fits and is as fast"
    return replace(once, batch_size=total, invocations=times, notes=(*once.notes, note))
