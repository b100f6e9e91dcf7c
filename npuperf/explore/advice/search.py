"""The few changes that would help most. Every gain comes from estimating again with the change made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from npuperf.errors import ConfigError, ModelError
from npuperf.estimation import Estimate
from npuperf.estimation.rows import number_in
from npuperf.explore.advice import changes, model_changes
from npuperf.explore.advice.changes import NO_LOSS, Change
from npuperf.explore.tradeoff import Tradeoff, free_sram_bytes, sram_tradeoff
from npuperf.hardware import Area
from npuperf.hardware.resolve import with_settings
from npuperf.pipeline import Estimator

if TYPE_CHECKING:
    import pandas as pd

# The shares of time and of SRAM that a change must save to be worth a mention.
_WORTHWHILE_TIME = 0.03
_WORTHWHILE_SRAM = 0.1
# The quick search is bounded by counts, so that its result does not depend on the machine.
_QUICK_PROMISE = 0.1
_QUICK_PASSES = 200
_QUICK_RESCHEDULES = 2
_QUICK_BUDGETS = 4
_QUICK_SUGGESTIONS = 3
_FULL_RESCHEDULES = 16
_FULL_BUDGETS = 64
_FULL_SUGGESTIONS = 8


@dataclass(frozen=True, eq=False)
class Suggestion:
    """One change, applied alone. docs/advice.md lists the kinds."""

    kind: str
    action: str
    details: tuple[str, ...]
    # The `.ini` keys to set; empty for a change to the model.
    settings: Mapping[str, object]
    # The estimate with the change made.
    estimate: Estimate = field(repr=False)
    time_saved: float
    # Counts constants too, where the memory mode keeps them in SRAM.
    sram_saved_bytes: int
    makes_it_fit: bool
    # The tensors at which to end the model, as `load_model` takes them; empty for other changes.
    outputs: tuple[str, ...] = ()

    @property
    def is_approximate(self) -> bool:
        """What replaces a CPU operator, or a detector's decoding, is not known, so a stand-in is priced."""
        return self.kind in ("fallback", "decoding")


@dataclass(frozen=True, eq=False)
class Advice:
    """Suggestions, best first, and the trade-off between SRAM and time, smallest budget first."""

    suggestions: tuple[Suggestion, ...]
    tradeoff: tuple[Tradeoff, ...]
    # False if the quick search passed over changes that looked promising.
    is_complete: bool

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = ["kind", "action", "time_saved", "sram_saved_bytes", "makes_it_fit", "is_approximate", "settings"]
        return pd.DataFrame([[getattr(one, name) for name in columns] for one in self.suggestions], columns=columns)

    def _repr_html_(self) -> str:
        import pandas as pd

        with pd.option_context("display.max_colwidth", None):
            return self.table.to_html() + pd.DataFrame(self.tradeoff).to_html(index=False)


def advise_on(estimate: Estimate, *, full: bool, made_by: Estimator | None = None) -> Advice:
    if estimate.cpu_only or not estimate.pass_rows:
        return Advice((), (), is_complete=True)
    # How many times over the quick search may walk the graph.
    walks = _QUICK_PASSES // len(estimate.pass_rows)
    budgets = _FULL_BUDGETS if full else min(_QUICK_BUDGETS, walks + 1)
    estimator = made_by if made_by and made_by.graph is estimate.graph else Estimator(estimate.graph)
    # Where the SRAM itself is too small, no budget works.
    is_short = any(limit.excess_bytes and limit.key == "Sram_capacity" for limit in estimate.limits)
    has_curve = budgets > 1 and not (estimator.compiled or is_short)
    curve = sram_tradeoff(estimator, estimate.config, budgets) if has_curve else ()
    if estimator.compiled:
        cheap, leads = _settled_search(estimate)
    else:
        cheap, leads = (_full_search if full else _quick_search)(estimate, _costly_operators(estimator, estimate))
        cheap += changes.room_on_chip(estimator, estimate.config)
    cheap += changes.sram_budgets(estimate, curve)
    # However large the network, a board's other memories are worth one try if it does not fit.
    least = int(estimate.fits is False and bool(estimate.config.system.board))
    allowed = _FULL_RESCHEDULES if full else min(_QUICK_RESCHEDULES, max(walks, least))

    best: dict[tuple[str, str], Suggestion] = {}
    for change in (*cheap, *leads[:allowed]):
        if (suggestion := _tried(estimator, estimate, change)) and _helps(estimate, suggestion):
            # The data can lie in only one way, so only the best is of use.
            key = change.kind, "" if change.kind == "memory_mode" else change.topic
            best[key] = min(suggestion, best.get(key, suggestion), key=_rank)
    ranked = sorted(best.values(), key=_rank)[: _FULL_SUGGESTIONS if full else _QUICK_SUGGESTIONS]
    return Advice(tuple(ranked), curve, is_complete=full or len(leads) <= allowed)


def _settled_search(estimate: Estimate) -> tuple[list[Change], list[Change]]:
    """A compiled file keeps its schedule, so only the memories, what lies in them, and its two ends can change."""
    memories = changes.faster_memories(estimate, estimate.config.memories)
    return [*memories, *changes.memory_modes(estimate), *model_changes.integer_io(estimate, estimate.graph)], []


def _by_promise(found: Iterable[Change]) -> list[Change]:
    return sorted(found, key=lambda change: -change.promise)


def _costly_operators(estimator: Estimator, estimate: Estimate) -> list[Change]:
    on_cpu: Iterable[Change] = ()
    if not estimate.config.has_npu:
        on_cpu = model_changes.integer_io(estimate, estimator.placement(estimate.config).graph)
    elif estimate.fallbacks:
        on_cpu = model_changes.cpu_work(estimate, estimator.placement(estimate.config))
    return _by_promise([*on_cpu, *model_changes.cut_decoding(estimate), *model_changes.cheaper_operators(estimate)])


def _full_search(estimate: Estimate, model: list[Change]) -> tuple[list[Change], list[Change]]:
    """The changes that reuse the schedule, and those that need a new one."""
    hardware = [*changes.memory_modes(estimate), *changes.npu_sizes(estimate)]
    shapes = [*model_changes.smaller_input(estimate), *model_changes.channel_counts(estimate)]
    cheap = list(changes.faster_memories(estimate, estimate.config.memories))
    return cheap, hardware + shapes + model


def _quick_search(estimate: Estimate, model: list[Change]) -> tuple[list[Change], list[Change]]:
    """The same, but only where the passes' times show that much is at stake."""

    def is_promising(change: Change) -> bool:
        return change.promise >= _QUICK_PROMISE * estimate.inference_time

    config = estimate.config
    outside = [area for area in config.memories if area is not Area.SRAM]
    cheap = list(filter(is_promising, changes.faster_memories(estimate, outside)))
    if estimate.fits is not False:
        room = free_sram_bytes(config) if config.system.board else max(estimate.sram_bytes, changes.SMALL_SRAM_BYTES)
        is_worth_moving = (cheap or config.system.board) and estimate.summary["total_npu_encoded_weights"] <= room
        modes = changes.memory_modes(estimate) if is_worth_moving else ()
        return cheap, _by_promise(filter(is_promising, (*model, *modes)))
    # Other memories, a smaller image, or dropping a float copy of the input can make a network fit.
    is_arena_short = any(limit.excess_bytes and limit.area is config.arena.area for limit in estimate.limits)
    moves = [
        change for change in changes.memory_modes(estimate) if not is_arena_short or change.topic != config.arena.area
    ]
    floats, others = ([one for one in model if (one.kind == "integer_io") is wanted] for wanted in (True, False))
    smaller = model_changes.smaller_input(estimate) if is_arena_short else ()
    return cheap, [*moves, *floats, *smaller, *others]


def _sram_bytes(estimate: Estimate) -> int:
    constants = estimate.config.constants
    stored_kib = (
        number_in(estimate.summary, f"{constants.area.column}_memory_used") if constants.memory is Area.SRAM else 0
    )
    return estimate.sram_bytes + round(float(stored_kib) * 1024)


def _tried(estimator: Estimator, estimate: Estimate, change: Change) -> Suggestion | None:
    try:
        config = with_settings(estimate.config, change.settings) if change.settings else estimate.config
        after = (Estimator(change.edit()) if change.edit else estimator).estimate(config)
    except (ConfigError, ModelError):
        # Not every array can be halved or doubled, and not every edit can be carried through a graph.
        return None
    return Suggestion(
        kind=change.kind,
        action=change.action,
        details=change.details,
        settings=change.settings,
        estimate=after,
        time_saved=estimate.inference_time - after.inference_time,
        sram_saved_bytes=_sram_bytes(estimate) - _sram_bytes(after),
        makes_it_fit=bool(after.fits) and estimate.fits is False,
        outputs=change.outputs,
    )


def _helps(estimate: Estimate, suggestion: Suggestion) -> bool:
    after, gain = suggestion.estimate, suggestion.time_saved / (estimate.inference_time or 1)
    budget = after.config.mode.arena_cache_bytes
    if suggestion.kind == "memory_mode" and budget is not None and _sram_bytes(after) > budget:
        # The budget binds only the arena, but someone who states one has no room for the weights beside it.
        return False
    if suggestion.kind == "fallback" and after.summary["cpu_time"] >= estimate.summary["cpu_time"]:
        return False
    if suggestion.makes_it_fit:
        return True
    if after.summary["misses_by_bytes"] > estimate.summary["misses_by_bytes"]:
        return False
    if suggestion.kind == "smaller_npu":
        return gain >= -NO_LOSS
    if suggestion.kind == "less_sram":
        return gain >= -NO_LOSS and suggestion.sram_saved_bytes >= _WORTHWHILE_SRAM * estimate.sram_bytes
    return gain >= _WORTHWHILE_TIME


def _rank(suggestion: Suggestion) -> tuple[bool, bool, float]:
    """What makes the network fit comes first, and of that, what does so without more SRAM or a smaller image."""
    fits = suggestion.makes_it_fit
    return not fits, suggestion.kind == "input" or (fits and suggestion.kind == "more_sram"), -suggestion.time_saved
