"""A comparison as text, CSV and JSON."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, fields
from textwrap import wrap
from typing import Any

from npuperf.explore.comparison import Comparison, Figure, PassChange
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.hardware import Area
from npuperf.hardware.ini import SECTION_KINDS
from npuperf.report.figures import duration, figure, shortened, size
from npuperf.report.plain import aligned, csv_text, printable

_MOST_PASSES = 10
_MOST_SETTINGS = 8
# Those that every saved result has.
_AREAS = [area for area in Area if area is not Area.L2]
_VERDICTS = {True: "yes", False: "no", None: "not checked"}
_TOTALS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "network": ("Network", lambda name: shortened(name, 40)),
    "inference_time": ("Inference time", duration),
    "npu_time": ("  NPU", duration),
    "cpu_time": ("  CPU fallback", duration),
    "host_overhead_time": ("  host overhead", duration),
    "cycles_total": ("Total cycles", "{:,}".format),
    "nn_macs": ("MACs", "{:,}".format),
    "mac_utilisation": ("MAC utilisation", "{:.1%}".format),
    **{f"{area.column}_memory_used": (f"{area.label} used", lambda kib: size(kib * 1024)) for area in _AREAS},
    **{f"{area.column}_total_bytes": (f"{area.label} traffic", size) for area in _AREAS},
    "tensor_arena_bytes": ("Tensor arena", lambda held: figure("tensor_arena_bytes", held)),
    "cpu_operators": ("CPU operators", str),
    "npu_runs": ("NPU runs", str),
    "energy": ("Energy", lambda joules: figure("energy", joules)),
    "runs": ("Runs", _VERDICTS.__getitem__),
    "fits": ("Fits", _VERDICTS.__getitem__),
    "bound": ("Mostly bound by", str),
}


def comparison_text(comparison: Comparison) -> str:
    return sections_text(comparison, _totals(comparison), _settings(comparison), _passes(comparison), _peak(comparison))


def sections_text(comparison: Comparison, *sections: Iterable[str]) -> str:
    """With the comparison's notes last."""
    notes = (f"Note: {note}" for note in comparison.notes)
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in (*sections, notes)))) + "\n"


def comparison_csv(comparison: Comparison) -> str:
    return csv_text(map(asdict, comparison.pass_changes), [field.name for field in fields(PassChange)])


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    def sides(pair: tuple[Figure, Figure]) -> dict[str, Figure]:
        return dict(zip(("before", "after"), pair, strict=True))

    return {
        "format_version": FORMAT_VERSION,
        "totals": {name: sides(pair) for name, pair in comparison.totals.items()},
        "settings": {key: sides(pair) for key, pair in comparison.settings.items()},
        "pass_changes": list(map(asdict, comparison.pass_changes)),
        "peak_passes": sides(comparison.peak_passes),
        "notes": list(comparison.notes),
    }


def _totals(comparison: Comparison) -> list[str]:
    rows = [("", "Before", "After", "Change")]
    for name, (label, shown) in _TOTALS.items():
        before, after = comparison.totals[name]
        is_verdict = name in ("runs", "fits")
        if False in (before, after) if is_verdict else before or after:
            change = "" if is_verdict or name == "mac_utilisation" else relative_change(before, after)
            rows.append((label, shown(before), shown(after), change))
    return aligned(rows, left=(0,))


def relative_change(before: Figure, after: Figure) -> str:
    if isinstance(before, int | float) and isinstance(after, int | float) and before not in (0, after):
        return f"{after / before - 1:+.1%}"
    return ""


def _settings(comparison: Comparison) -> Iterator[str]:
    # The names of sections sum up the keys that come with them.
    keys = sorted(comparison.settings, key=lambda key: key not in SECTION_KINDS)
    if keys:
        yield "Settings that differ:"
    for key in keys[:_MOST_SETTINGS]:
        yield "  {}: {} -> {}".format(key, *(value or "not set" for value in comparison.settings[key]))
    if len(keys) > _MOST_SETTINGS:
        yield f"  and {len(keys) - _MOST_SETTINGS} more (--format json lists them)"


def _signed(seconds: float) -> str:
    return ("-" if seconds < 0 else "+") + duration(abs(seconds))


def _passes(comparison: Comparison) -> Iterator[str]:
    changed = [change for change in comparison.pass_changes if change.time_change]
    if not changed:
        yield "No pass takes a different time."
        return
    shown, rest = changed[:_MOST_PASSES], changed[_MOST_PASSES:]
    rows = [
        (
            _signed(one.time_change),
            *(duration(time) if time else "-" for time in (one.time_before, one.time_after)),
            shortened(one.name, 48),
            shortened(one.operators, 24),
        )
        for one in shown
    ]
    header, *lines = aligned([("Change", "Before", "After", "Pass", "Operators"), *rows], left=(3, 4))
    yield "Passes that caused the change in time, largest first:"
    yield f"  {header}"
    indent = " " * (header.index("Pass") + 4)
    for line, change in zip(lines, shown, strict=True):
        yield f"  {line}"
        yield from wrap(printable(change.what_changed), 116, initial_indent=indent, subsequent_indent=indent)
    if rest:
        total = _signed(sum(change.time_change for change in rest))
        yield f"  {len(rest)} more, {total} in all (--format csv lists them)"


def _peak(comparison: Comparison) -> Iterator[str]:
    before, after = (shortened(name, 48) for name in comparison.peak_passes)
    if len(set(comparison.totals["sram_memory_used"])) > 1:
        yield f"SRAM peaks during {after}" + (", as before." if before == after else f"; before, during {before}.")
