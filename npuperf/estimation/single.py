"""One design point in full: its summary, and what happens in each pass."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import isnan
from typing import cast

import numpy as np

from npuperf.errors import ConfigError
from npuperf.estimation.assumed_costs import assumed_cost_notes
from npuperf.estimation.footprint import arena_bytes_for
from npuperf.estimation.margins import fits_of
from npuperf.estimation.passes import pass_rows
from npuperf.estimation.result import Estimate
from npuperf.estimation.rivals import swing_of
from npuperf.estimation.rows import Summary
from npuperf.estimation.run import run_schedule
from npuperf.estimation.selection import RungSearch
from npuperf.estimation.spans import spans_of
from npuperf.estimation.summary import summary_of
from npuperf.estimation.tables import Tables
from npuperf.graph import Graph
from npuperf.hardware import Config, Points

# Less than this share of the cycles shows only in the column `cycles_padding`.
_NOTABLE_PADDING = 0.001
_OF_NUMPY = (np.ndarray, np.generic)


def estimate_one(tables: Tables, config: Config, *, graph: Graph, cpu_only: bool) -> Estimate:
    """`graph` and `cpu_only` are only kept in the result, so that advice can estimate changes to them."""
    points = Points(config)
    if fault := points.clock_faults()[0]:
        raise ConfigError(fault)
    search = RungSearch(tables, points)
    rungs, least_cycles, roomiest = search.choice()
    rung = int(rungs[0])
    run = run_schedule(tables, rung, points, least_cycles, search.timed.get(rung))
    schedule, arena_bytes = run.schedule, arena_bytes_for(tables.candidates, rung, roomiest, config)
    if schedule.footprint.tensor_arena_bytes not in (None, size_bytes := int(arena_bytes[0])):
        schedule = replace(schedule, footprint=schedule.footprint._replace(tensor_arena_bytes=size_bytes))
    stated = tuple(fits_of(tables.candidates, schedule, points, is_predicted=not (graph.is_compiled or cpu_only)))
    columns, confidence = summary_of(run, swing_of(tables, rung, run, search.budgets), arena_bytes)
    summary = cast(Summary, {name: _plain(value) for name, value in columns.items()})
    # Only an array of floats can say that a figure is not known.
    if (budget_bytes := summary["sram_budget_bytes"]) is not None:
        summary["sram_budget_bytes"] = int(budget_bytes)
    summary["runs"] = None if summary["runs"] is None else bool(summary["runs"])
    rows = pass_rows(run, has_energy=summary["energy"] is not None)
    if not stated:
        summary["fits"] = None
    return Estimate(
        summary=summary,
        pass_rows=rows,
        fallbacks=tuple(
            replace(step.fallback, seconds=row["time"])
            for step, row in zip(schedule.passes, rows, strict=True)
            if step.fallback
        ),
        limits=stated,
        allocations=schedule.allocations,
        notes=(
            *config.notes,
            *schedule.notes,
            *(f"it is not known whether it runs: {doubt}" for doubt in schedule.verdict.doubts),
            *assumed_cost_notes(schedule, points, summary["inference_time"]),
            *_padding_notes(summary["cycles_padding"], summary["cycles_total"]),
        ),
        graph=graph,
        config=config,
        cpu_only=cpu_only,
        footprint=schedule.footprint,
        arena_parts=schedule.arena_parts,
        confidence=confidence,
        spans=partial(spans_of, run, [row["start_time"] for row in rows], [row["time"] for row in rows]),
    )


def _padding_notes(padding_cycles: int, cycles: int) -> Iterator[str]:
    if padding_cycles > _NOTABLE_PADDING * cycles:
        yield (
            f"{padding_cycles:,} cycles ({padding_cycles / cycles:.1%}) are added so that less SRAM is never faster: "
            "this plan alone would beat the one for more SRAM"
        )


def _plain(value: object) -> object:
    """As a Python number or string, with None for what is not known."""
    value = value.item() if isinstance(value, _OF_NUMPY) else value
    return None if isinstance(value, float) and isnan(value) else value
