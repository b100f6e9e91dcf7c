"""The error to expect: what measurements showed, widened for the part of an estimate that they do not cover.

It is the error of the whole call on a board, and of the NPU's cycles elsewhere.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.cost.memory import peak_bytes_per_cycle
from npuperf.estimation.assumed_costs import assumed_seconds
from npuperf.estimation.coverage import uncovered
from npuperf.estimation.rivals import Swing
from npuperf.estimation.run import Run
from npuperf.hardware import Area, Config, Points
from npuperf.hardware.resolve import as_checked
from npuperf.hardware.validation import WorkKind
from npuperf.schedule import Origin

# With more of the time than this outside the evidence, no range is given.
MOST_DOUBTED_SHARE = 0.25


class Doubt(NamedTuple):
    """Time that no measurement vouches for. All of it is added to the error."""

    what: str
    share: Array
    # Empty where it is spread over them all.
    passes: tuple[int, ...] = ()


class Confidence(NamedTuple):
    """Each figure has one value for each point."""

    # The error to expect if the truth is shorter, and if it is longer. NaN where no range can be given.
    over_percent: Array
    under_percent: Array
    # The part that comes from predicting the compiler.
    planner_percent: Array
    doubts: tuple[Doubt, ...]
    # Where a close decision of the compiler's has widened the range.
    is_close: NDArray[np.bool_]

    @property
    def error_percent(self) -> Array:
        return np.maximum(self.over_percent, self.under_percent)


def time_range(seconds: float, over_percent: float, under_percent: float) -> tuple[float, float]:
    """An estimate that is off by a share e of the truth lies between truth x (1 - e) and truth x (1 + e)."""
    return seconds / (1 + over_percent / 100), seconds / max(1 - under_percent / 100, 0.01)


def confidence_in(run: Run, swing: Swing, npu_seconds: Array, seconds: Array) -> Confidence:
    config, schedule = run.points.config, run.schedule
    measured = config.validation.expected_error_percent
    is_idle = config.has_npu and not schedule.run_starts
    if measured is None or is_idle or config.validation.is_outdated or (config.is_board and not config.is_validated):
        unknown = np.full(run.points.size, np.nan)
        return Confidence(unknown, unknown, np.zeros(1), (), np.zeros(1, bool))
    seconds = np.maximum(seconds, np.finfo(float).tiny)
    npu_share = npu_seconds / seconds if config.is_board else np.ones(1)
    per_cycle = npu_share / np.maximum(run.cycles.sum(axis=0), 1)
    doubts = [Doubt(what, cycles * per_cycle, tuple(passes)) for what, passes, cycles in uncovered(run)]
    doubts += [Doubt(what, cycles * per_cycle) for what, cycles in _unmeasured_speeds(run)]
    if config.is_board:
        doubts.append(Doubt("CPU costs that are assumed", assumed_seconds(schedule, run.points) / seconds))
        waiting = run.cpu_waiting_cycles.sum(axis=0) / cpu_clock_hz(run.points)
        doubts.append(Doubt("the CPU's waits for memory", waiting / seconds))
        if WorkKind.HOST_OVERHEAD in config.coverage.unmeasured_work:
            cpu_seconds = run.cpu_cycles.sum(axis=0) / cpu_clock_hz(run.points)
            doubts.append(Doubt("the host's overhead", 1 - npu_share - cpu_seconds / seconds))
    doubted = sum((doubt.share for doubt in doubts), np.zeros(run.points.size))
    # The timing and the plan are wrong independently of each other.
    planner = _planner_percent(schedule.origin, config) * npu_share
    usual = np.hypot(measured, planner) + 100 * doubted
    # An error is a share of the truth. Where a rival plan is far from this one, its time has the timing's error too.
    saved, added = (cycles * per_cycle for cycles in swing)
    is_over, is_under = 100 * saved > planner, 100 * added > planner
    over = np.where(is_over, np.maximum(usual, (100 + measured) / np.maximum(1 - saved, 1e-9) - 100), usual)
    under = np.where(is_under, np.maximum(usual, 100 - (100 - measured) / (1 + added)), usual)
    over, under = (np.where(doubted > MOST_DOUBTED_SHARE, np.nan, np.ceil(np.round(one, 1))) for one in (over, under))
    return Confidence(over, under, planner, tuple(doubts), is_over | is_under)


def _planner_percent(origin: Origin, config: Config) -> float:
    coverage = config.coverage
    percents = {Origin.PLANNED: coverage.plan_error_percent, Origin.EXPORTED: coverage.export_error_percent}
    return percents.get(origin) or 0


def _unmeasured_speeds(run: Run) -> Iterator[tuple[str, Array]]:
    """A memory that is n times as slow as any that was measured is vouched for in one part in n of its time."""
    config = run.points.config
    for area in config.memories:
        times = _from_the_board(run.points, area) if config.is_board else _beyond_the_slowest(run.points.compact, area)
        if (times > 1).any():
            cycles = np.minimum(run.access_cycles[area], run.cycles).sum(axis=0)
            yield f"{config.label(area)} at this speed", cycles * (1 - 1 / times)


def _trip_cycles(points: Points, area: Area) -> Array:
    cycles: Array = np.maximum(points[f"{area}_read_latency"], points[f"{area}_write_latency"])
    return cycles + points["turnaround_cycles"]


def _beyond_the_slowest(points: Points, area: Area) -> Array:
    kind = "sram" if area in (Area.SRAM, Area.L2) else "external"
    later = _trip_cycles(points, area) / (points[f"most_{kind}_latency"] + points["turnaround_cycles"])
    narrower = points[f"least_{kind}_scale"] / points[f"{area}_clock_scale"]
    # A limit that is not stated is NaN, and is passed over.
    return np.fmax(np.fmax(later, narrower), 1)


def _from_the_board(points: Points, area: Area) -> Array:
    """A board's runs vouch only for its own memories, and for no faster ones either."""
    checked = Points(as_checked(points.config))
    if area not in checked.config.memories:
        return np.full(1, np.inf)
    # The SRAM runs on the NPU's clock. The others are compared in seconds.
    faster = 1 if area is Area.SRAM else points["core_clock"] / checked["core_clock"]
    trips = np.maximum(_trip_cycles(points, area), 1) / np.maximum(_trip_cycles(checked, area), 1) / faster
    rates = peak_bytes_per_cycle(points, area) / peak_bytes_per_cycle(checked, area) * faster
    times: Array = np.max([trips, 1 / trips, rates, 1 / rates], axis=0)
    return times
