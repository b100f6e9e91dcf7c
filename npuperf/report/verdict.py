"""The answers that come first in every report: does it fit, and what holds it back."""

from collections import defaultdict
from collections.abc import Iterator

from npuperf.estimation import Estimate
from npuperf.estimation.result import Fit
from npuperf.estimation.rows import number_in
from npuperf.estimation.summary import HOST_BOUND
from npuperf.hardware import Area
from npuperf.report.figures import size

_MEANINGS = {
    "array": "The MAC array sets the pace.",
    "stage": "Scaling and writing outputs, or elementwise work, sets the pace.",
    "decoder": "The NPU waits for weights to be decompressed.",
    "bandwidth": "The work waits for data from a memory that delivers all that it can.",
    "latency": "The work waits for round trips, while the memory has bandwidth to spare.",
    "start-up": "Passes are so short that starting them takes most of the time.",
    "units": "The convolution units read the input again for each group of filters, and that sets the pace.",
    "rate": "A stream passes one element a cycle, so the size of the feature maps sets the pace, not the MACs.",
    "set-up": "Setting up each epoch, and loading its scales, takes longer than running it.",
    "CPU": "Operators on the CPU set the pace.",
    "overhead": "Calling the NPU takes more time than any one limit on its work.",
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
    """What keeps it from running, one sentence for each limit, and then what could change the answer."""
    if estimate.reason:
        yield f"The network does not run: {estimate.reason}."
        yield "  Change the model or compile it again. If the firmware has kernels of its own, pass --own-kernels."
    if not estimate.limits:
        yield "Fit not checked: the config states no limit. Pass --arena-cache-size with your SRAM budget."
    for limit in estimate.limits:
        name = estimate.config.part(limit.area)
        against = f"{name} needs {size(limit.needed_bytes)} of {size(limit.limit_bytes)} ({limit.key})"
        if limit.excess_bytes:
            yield f"The network does not fit: it misses by {limit.excess_bytes:,} bytes. {against}."
        else:
            yield f"{'There is room' if estimate.reason else 'Fits'}: {against}."
    yield from caveats_on_fit(estimate)


def caveats_on_fit(estimate: Estimate) -> Iterator[str]:
    config, summary = estimate.config, estimate.summary
    weight_bytes = round(number_in(summary, f"{config.constants.area.column}_memory_used") * 1024)
    if config.constants.memory is Area.SRAM and config.constants.area is not Area.SRAM and weight_bytes:
        stored_bytes = weight_bytes + summary["command_stream_bytes"] + summary["cpu_constant_bytes"]
        yield (
            f"{config.names.memory_mode} also keeps {size(stored_bytes)} of weights and commands in SRAM, which "
            f"--arena-cache-size does not count: {size(estimate.sram_bytes + stored_bytes)} in all."
        )
    for limit in estimate.limits:
        if limit.is_close:
            yield _close_call(limit, config.part(limit.area))


def _close_call(limit: Fit, memory: str) -> str:
    room = size(abs(limit.limit_bytes - limit.least_bytes))
    if limit.excess_bytes:
        answer = f"It may yet fit: the {memory} is only {room} short"
    else:
        answer = f"The fit is tight: the smallest plan leaves only {room} of {memory} to spare"
    return (
        f"{answer}, within the planner's measured error of {size(limit.margin_bytes)}. "
        "Compile the model, and estimate the compiled file."
    )
