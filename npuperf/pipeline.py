"""From a graph to its figures: a back end decides, and the estimation times what it decided.

A graph here must be deployable: in the back ends' vocabulary, and quantised as it will run.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from npuperf.backends.interpreter.sizes import with_firmware_sizes
from npuperf.backends.selection import candidates_for, config_for
from npuperf.batching import better_of, is_better, repeated, ways_through
from npuperf.estimation import Columns, Estimate, RungSearch, estimate_one, summarise_points
from npuperf.graph import Graph
from npuperf.hardware import Config, Points
from npuperf.schedule import Candidates


@contextmanager
def collector_paused() -> Iterator[None]:
    """Plans are many small objects with next to no cycles among them, and looking for those is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def estimate_graph(graph: Graph, config: Config, *, cpu_only: bool = False) -> Estimate:
    config = config_for(graph, config)
    results = (
        estimate_one(deployed_candidates(way, config, cpu_only), config, graph=way, cpu_only=cpu_only)
        for way in ways_through(graph, config, cpu_only)
    )
    return reduce(lambda old, new: new if is_better(new.summary, old.summary) else old, results)


def summarise(graph: Graph, points: Points, *, cpu_only: bool = False) -> Columns:
    """Every summary column, with one value for each point."""
    return summarise_searches(searches_for(graph, points, cpu_only))


def searches_for(graph: Graph, points: Points, cpu_only: bool) -> list[RungSearch]:
    """The plans to compare, for each way through the batch."""
    if graph.is_compiled:
        points = replace(points, config=config_for(graph, points.config))
    ways = ways_through(graph, points.config, cpu_only)
    return [RungSearch(deployed_candidates(way, points.config, cpu_only), points) for way in ways]


def summarise_searches(searches: list[RungSearch]) -> Columns:
    return reduce(better_of, map(summarise_points, searches))


def deployed_candidates(graph: Graph, config: Config, cpu_only: bool) -> Candidates:
    candidates = candidates_for(graph, config, cpu_only)
    # The other kinds of NPU come with runtimes of their own.
    has_interpreter = cpu_only or config.npu.design.backend == "blocks"
    sized = with_firmware_sizes(candidates, graph, config.arena.area) if has_interpreter else candidates
    return repeated(sized, graph.copies)
