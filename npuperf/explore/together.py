"""Several models on one board: the memory that they take between them, the load, and the waits that they cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast, get_args

from npuperf.backends.table import backend_of
from npuperf.errors import NpuperfError, closest
from npuperf.estimation import Estimate
from npuperf.estimation.footprint import limits, used_bytes
from npuperf.estimation.result import Fit, Outcome, all_hold
from npuperf.estimation.rows import Row, Summary, Totals, number_in
from npuperf.explore.tradeoff import sram_tradeoff
from npuperf.hardware import Area, Config, Points, with_settings
from npuperf.hardware.units import quantity
from npuperf.pipeline import Estimator, config_for_all
from npuperf.schedule import Footprint

if TYPE_CHECKING:
    import pandas as pd

Arenas = Literal["separate", "shared"]


class Loads(TypedDict):
    """The columns that only models on one board have. Those that need a rate are None without one."""

    npu_load: float | None
    cpu_load: float | None
    total_load: float | None
    worst_wait_time: float | None
    late_models: int | None


class TenantRow(Summary, Loads):
    rate_per_second: float | None


class WholeRow(Totals, Loads):
    pass


WHOLE_COLUMNS = tuple(Loads.__annotations__)
_SUMMED = (
    *("inference_time", "npu_time", "cpu_time", "host_overhead_time", "cpu_assumed_time", "cycles_total", "nn_macs"),
    *("cpu_operators", "npu_operators", "npu_runs", "energy"),
    *("total_original_weights", "total_npu_encoded_weights", "command_stream_bytes", "cpu_constant_bytes"),
)
_RATE_UNITS = {"Hz": 1, "kHz": 1000, "fps": 1}
_BUDGETS_TRIED = 16
_KIB = 1024


@dataclass(frozen=True, eq=False)
class Tenant:
    """One of the models. Invokes take turns, in the order in which they are asked for, and none is interrupted."""

    estimate: Estimate = field(repr=False)
    rate_hz: float | None
    # One invoke of each other model. None if the board is overloaded, so that the queue grows without end.
    worst_wait_time: float | None

    @property
    def is_late(self) -> bool:
        """Whether an inference may still be unfinished when the next is due."""
        if self.rate_hz is None:
            return False
        return self.worst_wait_time is None or (self.worst_wait_time + self.estimate.inference_time) * self.rate_hz > 1

    @property
    def row(self) -> TenantRow:
        summary, rate = self.estimate.summary, self.rate_hz
        return {
            **summary,
            "rate_per_second": rate,
            "npu_load": rate and rate * summary["npu_time"],
            "cpu_load": rate and rate * (summary["cpu_time"] + summary["host_overhead_time"]),
            "total_load": rate and rate * summary["inference_time"],
            "worst_wait_time": self.worst_wait_time,
            "late_models": int(self.is_late),
        }


@dataclass(frozen=True, eq=False)
class Together(Outcome):
    """docs/together.md describes the columns of `summary`, which is of the whole: one inference of each model."""

    summary: WholeRow
    models: tuple[Tenant, ...]
    arenas: Arenas
    limits: tuple[Fit, ...]
    footprint: Footprint = field(repr=False)
    notes: tuple[str, ...]
    config: Config = field(repr=False)

    @property
    def rows(self) -> list[TenantRow | WholeRow]:
        """One for each model, and then the whole."""
        return [*(model.row for model in self.models), self.summary]

    def rows_with(self, column: str) -> Sequence[Row]:
        """A column that the whole lacks, such as mac_utilisation, is asked of each model."""
        return [self.summary] if column in self.summary else [model.row for model in self.models]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def _repr_html_(self) -> str:
        return self.table[list(self.summary)].T.to_html(header=False)


def _rates_in_hertz(rates: Mapping[str, float | str], names: Sequence[str]) -> dict[str, float]:
    found = {}
    for name, rate in rates.items():
        if name not in names:
            near = closest(name, names)
            hint = f"did you mean {near}?" if near else f"choose from {', '.join(names)}"
            raise NpuperfError(f"there is a rate for {name!r}, but no model of that name: {hint}")
        try:
            found[name] = quantity(str(rate), _RATE_UNITS)
        except ValueError as error:
            raise NpuperfError(f"cannot read the rate {name}={rate}: {error}") from None
        if found[name] <= 0:
            raise NpuperfError(f"the rate {name}={rate} must be above zero; leave it out if the model seldom runs")
    return found


def together_on(
    estimators: Sequence[Estimator], config: Config, asked: Mapping[str, float | str], arenas: Arenas
) -> Together:
    names = [one.graph.name for one in estimators]
    if not names or len(set(names)) < len(names):
        raise NpuperfError(f"models that share a board need one name each, not {names}: rename or remove one")
    if arenas not in get_args(Arenas):
        raise NpuperfError(f"arenas={arenas!r}: choose 'separate' or 'shared'")
    rates = _rates_in_hertz(asked, names)
    board, config = config, config_for_all(estimators, config)
    estimates = [one.estimate(board if one.mismatch(board) else config) for one in estimators]
    if _sram_excess(estimates, config, arenas):
        estimates = _within_sram(list(map(_smaller_plans, estimators, estimates)), config, rates, arenas)
    round_seconds = sum(one.inference_time for one in estimates)
    is_overloaded = sum(rates.get(one.network, 0) * one.inference_time for one in estimates) > 1
    models = tuple(
        Tenant(one, rates.get(one.network), None if is_overloaded else round_seconds - one.inference_time)
        for one in estimates
    )
    footprint = joint_footprint(estimates, config, arenas)
    stated = _stated_limits(footprint, config)
    summary = _whole(models, footprint, stated, config)
    return Together(summary, models, arenas, stated, footprint, tuple(_notes(models, config)), config)


def _adds_up(area: Area, config: Config, arenas: Arenas) -> bool:
    """A memory that holds nothing between invokes, as a cache does, is used by each model in turn."""
    return (arenas == "separate" and area is config.arena.area) or (area is Area.SRAM and backend_of(config).keeps_sram)


def joint_footprint(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> Footprint:
    """An interpreter's own memory is never shared."""
    parts, arena = [one.footprint for one in estimates], config.arena.area

    def working(area: Area) -> int:
        sizes = [part.working_bytes.get(area, 0) for part in parts]
        return sum(sizes) if _adds_up(area, config, arenas) else max(sizes)

    sums: dict[str, Any] = {
        name: sum(getattr(part, name) or 0 for part in parts) for name in Footprint._fields if name != "working_bytes"
    }
    interpreters = sum(max((part.tensor_arena_bytes or 0) - part.working_bytes.get(arena, 0), 0) for part in parts)
    sums["tensor_arena_bytes"] = working(arena) + interpreters if sums["tensor_arena_bytes"] else None
    sums["model_file_bytes"] = sum(part.stored_bytes for part in parts)
    return Footprint(working_bytes={area: working(area) for area in Area}, **sums)


def _stated_limits(footprint: Footprint, config: Config) -> tuple[Fit, ...]:
    stated = (limit for limit in limits(footprint, Points(config)) if not isnan(limit.limit_bytes[0]))
    return tuple(Fit(limit.area, limit.key, limit.needed_bytes, int(limit.limit_bytes[0])) for limit in stated)


def joint_limits(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> tuple[Fit, ...]:
    return _stated_limits(joint_footprint(estimates, config, arenas), config)


def _sram_room(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> int:
    """What is left of the tightest limit on SRAM; negative if it is exceeded."""
    stated = joint_limits(estimates, config, arenas)
    return min((one.limit_bytes - one.needed_bytes for one in stated if one.area is Area.SRAM), default=0)


def _sram_excess(estimates: Sequence[Estimate], config: Config, arenas: Arenas) -> bool:
    return _sram_room(estimates, config, arenas) < 0


def _within_sram(
    ladders: Sequence[list[Estimate]], config: Config, rates: Mapping[str, float], arenas: Arenas
) -> list[Estimate]:
    """Alone, a model takes all the SRAM that helps it. This cuts budgets, where it costs least, until all fit."""
    usual_rate = min(rates.values(), default=1)

    def cost_per_byte(ladder: list[Estimate]) -> float:
        now, smaller = ladder[-1], ladder[-2]
        lost = (smaller.inference_time - now.inference_time) * rates.get(now.network, usual_rate)
        return lost / (now.sram_bytes - smaller.sram_bytes)

    while _sram_excess(chosen := [ladder[-1] for ladder in ladders], config, arenas):
        largest = max(one.sram_bytes for one in chosen)
        is_summed = _adds_up(Area.SRAM, config, arenas)
        helpful = [ladder for ladder in ladders if len(ladder) > 1 and (is_summed or ladder[-1].sram_bytes == largest)]
        if not helpful:
            break
        min(helpful, key=cost_per_byte).pop()
    return chosen


def _smaller_plans(estimator: Estimator, estimate: Estimate) -> list[Estimate]:
    """By rising SRAM, up to the estimate itself."""
    if estimate.graph.is_compiled or estimate.cpu_only:
        return [estimate]
    by_sram = {}
    for point in sram_tradeoff(estimator, estimate.config, _BUDGETS_TRIED):
        if point.budget_bytes < estimate.sram_bytes:
            smaller = with_settings(estimate.config, {"arena_cache_size": point.budget_bytes})
            result = estimator.estimate(smaller)
            by_sram[result.sram_bytes] = result
    return [*(by_sram[size] for size in sorted(by_sram) if size < estimate.sram_bytes), estimate]


def _average_power(rows: Sequence[TenantRow]) -> float:
    if not any(row["rate_per_second"] for row in rows):
        return sum(row["energy"] for row in rows) / (sum(row["inference_time"] for row in rows) or 1)
    # Leakage goes on between inferences.
    leakage = max(row["energy_static"] / (row["inference_time"] or 1) for row in rows)
    return leakage + sum((row["rate_per_second"] or 0) * (row["energy"] - row["energy_static"]) for row in rows)


def _largest(values: Sequence[float | None]) -> float | None:
    """Not known if any of them is not."""
    return None if None in values else max(value or 0.0 for value in values)


def _whole(models: Sequence[Tenant], footprint: Footprint, stated: Sequence[Fit], config: Config) -> WholeRow:
    rows = [model.row for model in models]
    sums = {column: sum(number_in(row, column) for row in rows) for column in _SUMMED}
    seconds, rated = sums["inference_time"], [row for row in rows if row["rate_per_second"]]
    excess = max((limit.excess_bytes for limit in stated), default=0)
    loads = {column: sum(number_in(row, column) for row in rated) if rated else None for column in WHOLE_COLUMNS[:3]}
    obstacles = [f"{row['network']}: {row['reason']}" for row in rows if row["reason"]]
    if (load := loads["total_load"] or 0) > 1:
        obstacles.append(f"the rates need {load:,.0%} of the board's time")
    whole: Row = {
        "network": "+".join(row["network"] for row in rows),
        **{column: rows[0].get(column) for column in ("accelerator_configuration", "system_config", "memory_mode")},
        **sums,
        "inferences_per_second": 1 / seconds if seconds else 0,
        **{f"{area.column}_memory_used": size / _KIB for area, size in used_bytes(footprint, config).items()},
        "tensor_arena_bytes": footprint.tensor_arena_bytes or footprint.working_bytes[config.arena.area],
        "model_file_bytes": footprint.model_file_bytes,
        "fits": not excess if stated else None,
        "misses_by_bytes": excess,
        "expected_error_percent": _largest([row["expected_error_percent"] for row in rows]),
        "average_power": _average_power(rows),
        **loads,
        "worst_wait_time": _largest([row["worst_wait_time"] for row in rows]),
        "late_models": sum(model.is_late for model in models) if rated else None,
        "runs": False if obstacles else all_hold(row["runs"] for row in rows),
        "reason": "; ".join(obstacles),
    }
    return cast(WholeRow, whole)


def _notes(models: Sequence[Tenant], config: Config) -> Iterator[str]:
    yield from config.notes
    for model in models:
        own = (note for note in model.estimate.notes if note not in config.notes)
        yield from (f"{model.estimate.network}: {note}" for note in own)
    unrated = [model.estimate.network for model in models if model.rate_hz is None]
    if 0 < len(unrated) < len(models):
        yield f"{', '.join(unrated)} has no rate, so it counts in memory and waits, but not in load or power"
    if len(models) > 1 and (note := backend_of(config).words.on_taking_turns):
        yield note
