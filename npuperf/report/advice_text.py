"""Advice in words, for the terminal and the page."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap

from npuperf.estimation import Estimate
from npuperf.estimation.rows import number_in
from npuperf.explore.advice.search import Advice, Suggestion
from npuperf.hardware import Area
from npuperf.hardware.dump import value_text
from npuperf.report.figures import duration, figure, size
from npuperf.report.verdict import need

_OWN_FLAGS = ("config", "system_config", "accelerator_config", "memory_mode", "optimise", "arena_cache_size")
_MOST_TRADEOFF_LINES = 8
_WIDTH = 110
_LARGE_CPU_SHARE = 0.1


def flags(settings: Mapping[str, object], outputs: Sequence[str] = ()) -> str:
    """The settings and outputs as they would be typed."""
    # A name with a comma in it needs a flag to itself.
    lists = outputs if any("," in name for name in outputs) else [",".join(outputs)]
    words = [word for names in lists if names for word in ("--outputs", names)]
    for key, value in settings.items():
        is_size = key.endswith(("_size", "_capacity", "_reserved")) and isinstance(value, int) and not value % 1024
        text = f"{value // 1024}KiB" if is_size and isinstance(value, int) else value_text(value)
        words += ["--" + key.replace("_", "-"), text] if key in _OWN_FLAGS else ["--set", f"{key}={text}"]
    return shlex.join(words)


def headline(estimate: Estimate, suggestion: Suggestion) -> str:
    """The gain in a few characters."""
    if suggestion.makes_it_fit:
        return "fits"
    if suggestion.kind == "less_sram":
        return f"{-suggestion.sram_saved_bytes / estimate.sram_bytes:+.0%} {estimate.config.label(Area.SRAM)}"
    if suggestion.kind == "smaller_npu":
        return f"{number_in(suggestion.estimate.summary, 'area') / number_in(estimate.summary, 'area') - 1:+.0%} area"
    # Rounding must not make it seem that no time is left.
    return f"{max(-suggestion.time_saved / estimate.inference_time, -0.99):+.0%} time"


def outcome(estimate: Estimate, suggestion: Suggestion) -> str:
    after, saved = suggestion.estimate, suggestion.sram_saved_bytes
    parts = [f"Time {duration(estimate.inference_time)} -> {duration(after.inference_time)}"]
    if not suggestion.time_saved:
        parts = ["Time unchanged"]
    elif suggestion.kind == "fallback":
        parts[0] += ", roughly (its replacement is priced as a copy on the NPU, or as a layer with its MACs)"
    missed = {limit.key for limit in estimate.limits if limit.excess_bytes}
    if needs := [need(limit, after.config) for limit in after.limits if limit.key in missed]:
        parts += needs
    elif abs(saved) >= 1024:
        parts.append(f"{size(abs(saved))} {'less' if saved > 0 else 'more'} {estimate.config.label(Area.SRAM)}")
    if (runs := after.summary["npu_runs"]) < estimate.summary["npu_runs"]:
        parts.append(f"{runs} NPU run{'' if runs == 1 else 's'}, not {estimate.summary['npu_runs']}")
    if suggestion.kind in ("channels", "input") and estimate.nn_macs:
        parts.append(f"{after.nn_macs / estimate.nn_macs - 1:+.1%} MACs")
    if (life := after.summary["battery_life"]) and life != (before := estimate.summary["battery_life"]):
        gain = f" ({life / before - 1:+.1%})" if before else ""
        parts.append(f"battery life {figure('battery_life', before)} -> {figure('battery_life', life)}{gain}")
    if after.fits is False:
        parts.append("still does not fit")
    return "; ".join(parts) + "."


def shows_a_choice(advice: Advice) -> bool:
    """Whether the ends of the trade-off are far enough apart to matter."""
    if not advice.tradeoff:
        return False
    least, most = advice.tradeoff[0], advice.tradeoff[-1]
    return least.budget_bytes < 0.9 * most.budget_bytes or most.inference_time < 0.97 * least.inference_time


def tradeoff_lines(estimate: Estimate, advice: Advice) -> Iterator[str]:
    curve = advice.tradeoff
    if not shows_a_choice(advice):
        return
    step = -(-(len(curve) - 1) // (_MOST_TRADEOFF_LINES - 1))
    yield f"{estimate.config.label(Area.SRAM)} budget against time:"
    for point in (*curve[:-1:step], curve[-1]):
        least = "the smallest plan" if not estimate.config.has_cache else "no cache"
        remark = least if point is curve[0] else "no gain beyond this" if point is curve[-1] else ""
        change = point.inference_time / estimate.inference_time - 1
        yield f"  {size(point.budget_bytes):>14}  {duration(point.inference_time):>11}  {change:>+7.1%}  {remark}"


def advice_lines(estimate: Estimate, advice: Advice) -> Iterator[str]:
    if advice.suggestions:
        yield "What would help (each change estimated alone):"
    for suggestion in advice.suggestions:
        texts = (f"{suggestion.action}.", outcome(estimate, suggestion), *suggestion.details)
        lines = [line for text in texts for line in wrap(text, _WIDTH - 13, break_on_hyphens=False)]
        if command := flags(suggestion.settings, suggestion.outputs):
            # Never wrapped, so that it can be pasted.
            lines.append(f"Try: {command}")
        for at, line in enumerate(lines):
            yield f"  {'' if at else headline(estimate, suggestion):<9}  {line}"
    if estimate.graph.is_compiled and estimate.summary["cpu_time"] > _LARGE_CPU_SHARE * estimate.inference_time:
        yield "The compiler has settled what runs on the CPU. Estimate the source model to see what could leave it."


def next_step(estimate: Estimate, advice: Advice, *, is_full: bool) -> Iterator[str]:
    """The best change, and the flags that try it."""
    more = "" if is_full else " --advise tries more."
    if advice.suggestions:
        best = advice.suggestions[0]
        yield f"Best next step ({headline(estimate, best)}): {best.action}."
        yield f"  {outcome(estimate, best)}{more}"
        if command := flags(best.settings, best.outputs):
            yield f"  Try: {command}"
    elif estimate.fits is False or not estimate.config.has_npu:
        yield "Best next step: `npuperf boards` tries " + (
            "larger boards." if estimate.config.has_npu else "those with an NPU."
        )
    elif estimate.cpu_only:
        yield "Best next step: leave out --cpu-only, to see what the NPU gains."
    elif is_full:
        yield "Best next step: none. No change that was tried helps much."
    else:
        yield "Best next step: --advise tries more changes to the model and the hardware."
