"""The answers that come first in every report: does it fit, what holds it back, and how far to trust the time."""

from collections import defaultdict
from collections.abc import Iterator

from npuperf.estimation import Estimate
from npuperf.estimation.summary import HOST_BOUND
from npuperf.report.figures import duration, size

_MEANINGS = {
    "array": "The MAC array sets the pace.",
    "stage": "Scaling and writing outputs, or elementwise work, sets the pace.",
    "decoder": "The NPU waits for weights to be decompressed.",
    "bandwidth": "The NPU waits for data on a port that is saturated.",
    "latency": "The NPU waits for round trips, while the port has bandwidth to spare.",
    "start-up": "Passes are so short that starting them takes most of the time.",
    "CPU": "Operators that fall back to the CPU set the pace.",
    "overhead": "Calling the NPU takes longer than its work.",
}


def time_by_bound(estimate: Estimate) -> dict[str, float]:
    """The inference time, shared out by what limits each pass, largest first."""
    seconds: dict[str, float] = defaultdict(float, {HOST_BOUND: estimate.summary["host_overhead_time"]})
    for row in estimate.pass_rows:
        seconds[row["bound"]] += row["time"]
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))


def meaning_of_bound(bound: str) -> str:
    return _MEANINGS.get(bound.split()[-1], "")


def verdict_on_fit(estimate: Estimate) -> Iterator[str]:
    """One sentence for each limit."""
    if not estimate.limits:
        yield "Fit not checked: the config states no limit. Pass --arena-cache-size with your SRAM budget."
    for limit in estimate.limits:
        against = f"{limit.area.label} needs {size(limit.needed_bytes)} of {size(limit.limit_bytes)} ({limit.key})"
        if limit.excess_bytes:
            yield f"The network does not fit: it misses by {limit.excess_bytes:,} bytes. {against}."
        else:
            yield f"Fits: {against}."


def error_range(estimate: Estimate) -> tuple[float, float] | None:
    """The NPU times between which the truth is expected, if that is known."""
    if (percent := estimate.summary["expected_error_percent"]) is None:
        return None
    # An estimate that is off by a share e of the truth lies between truth x (1 - e) and truth x (1 + e).
    low, high = (estimate.summary["npu_time"] / max(1 + sign * percent / 100, 0.01) for sign in (1, -1))
    return low, high


def confidence(estimate: Estimate) -> Iterator[str]:
    """How far the time can be trusted, in a sentence or two."""
    summary, validation = estimate.summary, estimate.config.validation
    if expected := error_range(estimate):
        low, high = map(duration, expected)
        yield f"Expected error: {summary['expected_error_percent']:g}% (NPU time {low} to {high})."
        yield f"That is from {validation.validated_against}."
    elif summary["npu_runs"]:
        yield "Expected error: unknown. This kind of accelerator is unvalidated."
    if validation.board_checked is not None:
        yield f"This board has {'' if validation.board_checked else 'not '}been checked against measurements."
    if summary["cpu_time"] > summary["npu_time"] / 10:
        yield "CPU time is rougher: it comes from costs for each class of operator (docs/accuracy.md)."
