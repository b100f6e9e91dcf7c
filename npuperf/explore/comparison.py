"""What changed between two estimates, and which passes caused it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from npuperf.errors import NpuperfError
from npuperf.explore.borrowed_names import with_shared_names
from npuperf.hardware.keys import KEYS

if TYPE_CHECKING:
    import pandas as pd

    from npuperf.explore.saved import Saved, SavedPass

Figure = float | str | None

# Passes are paired by the first of these on which they agree: names survive most edits, but not every export.
_LIKENESSES = (
    ("name", "operators", "ofm_shape"),
    ("name",),
    ("operators", "ofm_shape"),
    ("placement", "nn_macs", "ofm_shape"),
    ("operators",),
)
# What says which NPU, system and memory mode a side has, wherever it was set. Section names alone do not: vendors'
# files reuse Arm's.
_OPTIONAL_CHOICES = ("arena_cache_size",)
_CHOICES = (
    *("accelerator_config", "system_config", "memory_mode", "board", "macs", "cores", "core_clock", "axi0_port"),
    *("axi1_port", "const_mem_area", "arena_mem_area", "cache_mem_area", "optimise", *_OPTIONAL_CHOICES),
)
# A count that moves by less than this explains little.
_NOTABLE_SHARE = 0.1
_CAUSES = {
    "placement": "runs on",
    "operators": "operators",
    "ofm_shape": "output",
    "kernel": "kernel",
    "nn_macs": "MACs",
    "encoded_weight_bytes": "weight bytes",
    "streaming_strategy": "schedule",
    "bound": "bound by",
}


@dataclass(frozen=True)
class PassChange:
    """Times are in seconds, and 0 on the side that lacks the pass."""

    name: str
    operators: str
    time_before: float
    time_after: float
    time_change: float
    sram_used_before: int
    sram_used_after: int
    what_changed: str


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each pair is (before, after). The changes of `pass_changes` add up to the change in inference time."""

    totals: Mapping[str, tuple[Figure, Figure]]
    # The `.ini` keys that differ, with None for one that is not set.
    settings: Mapping[str, tuple[str | None, str | None]]
    # Largest change first.
    pass_changes: tuple[PassChange, ...]
    # The passes during which the SRAM peaks.
    peak_passes: tuple[str, str]
    notes: tuple[str, ...]
    # Those of `settings` that make the two sides different hardware. The rest are figures that a release may refit.
    other_hardware: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def totals_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame.from_dict(dict(self.totals), orient="index", columns=["before", "after"])

    @property
    def passes(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(asdict, self.pass_changes), columns=[one.name for one in fields(PassChange)])

    def _repr_html_(self) -> str:
        return self.totals_table.to_html() + self.passes.to_html(max_rows=60)


def compare_results(befores: Sequence["Saved"], afters: Sequence["Saved"]) -> Comparison:
    """A side with several results offers the one whose network has the other side's name."""
    pairs = [(one, other) for one in befores for other in afters]
    if len(pairs) > 1:
        pairs = [(one, other) for one, other in pairs if one.summary.network == other.summary.network]
    if len(pairs) != 1:
        names = ", ".join(dict.fromkeys(one.summary.network for one in (*befores, *afters)))
        raise NpuperfError(f"cannot tell which two of these networks to compare: {names}; save one model to a file")
    ((before, after),) = pairs

    old_passes, new_passes = with_shared_names(before.passes, after.passes)
    changes = [_change(*pair) for pair in _paired(_merged(old_passes), _merged(new_passes))]
    runs = f"NPU runs {before.summary.npu_runs} -> {after.summary.npu_runs}"
    old, new = before.summary.host_overhead_time, after.summary.host_overhead_time
    is_split = before.summary.npu_runs != after.summary.npu_runs
    changes.append(PassChange("(host overhead)", "", old, new, new - old, 0, 0, runs if is_split else ""))
    settings = {key: (before.config.get(key), after.config.get(key)) for key in before.config | after.config}
    settings = {key: pair for key, pair in settings.items() if pair[0] != pair[1]}
    old_totals, new_totals = dict(before.summary), dict(after.summary)
    # A key that one side's release did not have says nothing of the hardware.
    chosen = [key for key in _CHOICES if key in settings and (key in _OPTIONAL_CHOICES or None not in settings[key])]
    own = [key for key in (*before.own_keys, *after.own_keys) if key in settings and key in KEYS]
    return Comparison(
        totals={name: (old_totals.get(name), new_totals.get(name)) for name in old_totals | new_totals},
        settings=settings,
        other_hardware=tuple(dict.fromkeys([*chosen, *own])),
        pass_changes=tuple(sorted(changes, key=lambda change: -abs(change.time_change))),
        peak_passes=(_peak(before), _peak(after)),
        notes=tuple(dict.fromkeys(before.notes + after.notes)),
    )


def _peak(result: "Saved") -> str:
    return max(result.passes, key=attrgetter("sram_used")).name if result.passes else ""


def _merged(passes: Sequence["SavedPass"]) -> list["SavedPass"]:
    """One entry for an operator that takes several passes, since their number depends on the hardware."""
    merged = []
    for _, group in groupby(passes, attrgetter("name", "placement")):
        run = list(group)
        sums = {key: sum(getattr(one, key) for one in run) for key in ("time", "nn_macs", "encoded_weight_bytes")}
        whole = {"ofm_shape": run[-1].ofm_shape, "sram_used": max(one.sram_used for one in run)}
        merged.append(max(run, key=attrgetter("time")).model_copy(update=sums | whole))
    return merged


def _paired(
    befores: list["SavedPass"], afters: list["SavedPass"]
) -> Iterator[tuple["SavedPass | None", "SavedPass | None"]]:
    for likeness in _LIKENESSES:
        key = attrgetter(*likeness)
        waiting: dict[object, deque[int]] = defaultdict(deque)
        for index, one in enumerate(afters):
            waiting[key(one)].append(index)
        unpaired = []
        for one in befores:
            if queue := waiting[key(one)]:
                yield one, afters[queue.popleft()]
            else:
                unpaired.append(one)
        befores, afters = unpaired, [afters[index] for index in sorted(at for rest in waiting.values() for at in rest)]
    yield from ((one, None) for one in befores)
    yield from ((None, one) for one in afters)


def _change(before: "SavedPass | None", after: "SavedPass | None") -> PassChange:
    named = after or before
    assert named
    if before and after:
        # A pass that moves between processors differs in nearly everything, to no one's surprise.
        keys = ["placement"] if before.placement != after.placement else _CAUSES
        pairs = ((_CAUSES[key], getattr(before, key), getattr(after, key)) for key in keys)
        causes = [f"{label} {_shown(old)} -> {_shown(new)}" for label, old, new in pairs if _differ(old, new)]
    else:
        causes = [f"new on the {after.placement}" if after else "gone, or fused into another pass"]
    if after and after.cpu_reason and not (before and before.cpu_reason):
        causes.append(after.cpu_reason)
    old_time, new_time = (one.time if one else 0.0 for one in (before, after))
    old_sram, new_sram = (one.sram_used if one else 0 for one in (before, after))
    return PassChange(
        named.name, named.operators, old_time, new_time, new_time - old_time, old_sram, new_sram, "; ".join(causes)
    )


def _differ(old: Figure, new: Figure) -> bool:
    return abs(new - old) > _NOTABLE_SHARE * old if isinstance(old, int) and isinstance(new, int) else old != new


def _shown(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)
