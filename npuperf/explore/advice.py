"""The few changes that would help most. Every gain comes from estimating again with the change made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from npuperf.errors import ConfigError
from npuperf.estimation import Estimate, estimate_graph
from npuperf.explore import changes
from npuperf.explore.changes import NO_LOSS, Change
from npuperf.explore.tradeoff import Tradeoff, sram_tradeoff
from npuperf.hardware import Area
from npuperf.hardware.resolve import with_settings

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

    @property
    def is_approximate(self) -> bool:
        """What replaces a CPU operator is not known, so it is priced as a mere copy."""
        return self.kind == "fallback"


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


def advise_on(estimate: Estimate, *, full: bool) -> Advice:
    if estimate.cpu_only or not estimate.pass_rows:
        return Advice((), (), is_complete=True)
    # How many times over the quick search may walk the graph.
    walks = _QUICK_PASSES // len(estimate.pass_rows)
    budgets = _FULL_BUDGETS if full else min(_QUICK_BUDGETS, walks + 1)
    curve = sram_tradeoff(estimate, budgets) if budgets > 1 else ()
    cheap, leads = (_full_search if full else _quick_search)(estimate)
    cheap += changes.sram_budgets(estimate, curve)
    allowed = _FULL_RESCHEDULES if full else min(_QUICK_RESCHEDULES, walks)

    best: dict[tuple[str, str], Suggestion] = {}
    for change in (*cheap, *leads[:allowed]):
        if (suggestion := _tried(estimate, change)) and _helps(estimate, suggestion):
            rival = best.get((change.kind, change.topic), suggestion)
            best[change.kind, change.topic] = min(suggestion, rival, key=_rank)
    ranked = sorted(best.values(), key=_rank)[: _FULL_SUGGESTIONS if full else _QUICK_SUGGESTIONS]
    return Advice(tuple(ranked), curve, is_complete=full or len(leads) <= allowed)


def _full_search(estimate: Estimate) -> tuple[list[Change], list[Change]]:
    """The changes that reuse the schedule, and those that need a new one."""
    fallbacks = sorted(changes.cpu_work(estimate), key=lambda change: -change.promise)
    leads = [*changes.memory_modes(estimate), *changes.npu_sizes(estimate), *changes.channel_counts(estimate)]
    return [*changes.faster_memories(estimate, estimate.config.memories)], leads + fallbacks


def _quick_search(estimate: Estimate) -> tuple[list[Change], list[Change]]:
    """The same, but only where the passes' times show that much is at stake."""

    def is_promising(change: Change) -> bool:
        return change.promise >= _QUICK_PROMISE * estimate.inference_time

    outside = [area for area in estimate.config.memories if area is not Area.SRAM]
    cheap = list(filter(is_promising, changes.faster_memories(estimate, outside)))
    model = sorted(changes.cpu_work(estimate), key=lambda change: -change.promise) if estimate.fallbacks else []
    if estimate.fits:
        has_room = estimate.summary["total_npu_encoded_weights"] <= max(estimate.sram_bytes, changes.SMALL_SRAM_BYTES)
        modes = changes.memory_modes(estimate) if cheap and has_room else ()
        return cheap, sorted(filter(is_promising, (*model, *modes)), key=lambda change: -change.promise)
    # Moving the arena out of SRAM, or dropping a float copy of the input, can make a network fit.
    modes = changes.memory_modes(estimate) if Area.DRAM in outside else ()
    return cheap, [*(change for change in modes if change.topic == Area.DRAM), *model]


def _sram_bytes(estimate: Estimate) -> int:
    constants = estimate.config.constants
    stored_kib = estimate.summary[f"{constants.area.column}_memory_used"] if constants.memory is Area.SRAM else 0
    return estimate.sram_bytes + round(float(stored_kib) * 1024)


def _tried(estimate: Estimate, change: Change) -> Suggestion | None:
    try:
        config = with_settings(estimate.config, change.settings) if change.settings else estimate.config
        after = estimate_graph(change.edit() if change.edit else estimate.graph, config)
    except ConfigError:
        # Not every array can be halved or doubled.
        return None
    return Suggestion(
        kind=change.kind,
        action=change.action,
        details=change.details,
        settings=change.settings,
        estimate=after,
        time_saved=estimate.inference_time - after.inference_time,
        sram_saved_bytes=_sram_bytes(estimate) - _sram_bytes(after),
        makes_it_fit=after.fits and not estimate.fits,
    )


def _helps(estimate: Estimate, suggestion: Suggestion) -> bool:
    after, gain = suggestion.estimate, suggestion.time_saved / (estimate.inference_time or 1)
    budget = after.config.mode.arena_cache_bytes
    if suggestion.kind == "memory_mode" and budget is not None and _sram_bytes(after) > budget:
        # The budget binds only the arena, but someone who states one has no room for the weights beside it.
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
    """What makes the network fit comes first, and of that, what does so without more SRAM."""
    fits = suggestion.makes_it_fit
    return not fits, fits and suggestion.kind == "more_sram", -suggestion.time_saved
