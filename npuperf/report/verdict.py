"""The answers that matter most in every report: does it run and fit, and what holds it back."""

from collections import defaultdict
from collections.abc import Iterator

from npuperf.estimation import Estimate
from npuperf.estimation.result import Fit
from npuperf.estimation.rows import number_in
from npuperf.estimation.summary import HOST_BOUND
from npuperf.hardware import Area, Config
from npuperf.report.figures import size

_MEANINGS = {
    "array": "The MAC array sets the pace.",
    "stage": "Scaling and writing outputs, or elementwise work, sets the pace.",
    "decoder": "The NPU waits for weights to be decompressed.",
    "bandwidth": "The work waits for a memory that delivers all that it can.",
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


def bound_sentence(estimate: Estimate) -> str:
    """It names a memory as the rest of the verdict does, where the column keeps Vela's name."""
    config, bound = estimate.config, estimate.summary["bound"]
    share = time_by_bound(estimate).get(bound, 0) / (estimate.inference_time or 1)
    memory, _, limit = bound.rpartition(" ")
    named = next((f"{config.part(area)} {limit}" for area in config.areas if config.label(area) == memory), bound)
    return f"Mostly bound by {named} ({share:.0%} of the time). {meaning_of_bound(bound)}"


def need(limit: Fit, config: Config) -> str:
    budget = "a budget of " if limit.key == "arena_cache_size" else ""
    return f"{config.part(limit.area)} needs {size(limit.needed_bytes)} of {budget}{size(limit.limit_bytes)}"


def verdict_on_fit(estimate: Estimate) -> Iterator[str]:
    """What keeps it from running, the limits that decide the fit, and then what could change the answer."""
    config, missed = estimate.config, [limit for limit in estimate.limits if limit.excess_bytes]
    if estimate.reason:
        yield f"The network does not run: {estimate.reason}."
        if estimate.summary["duty_cycle"] <= 1:
            yield "Change the model or compile it again. If the firmware has kernels of its own, pass --own-kernels."
    for limit in missed:
        yield f"The network does not fit: it misses by {size(limit.excess_bytes)}. {need(limit, config)} ({limit.key})."
    runs = {True: "It runs and fits", None: "It fits, if it runs", False: "There is room"}[estimate.runs]
    if not estimate.limits:
        yield f"{'It runs. ' if estimate.runs else ''}Fit not checked: pass --arena-cache-size with your SRAM budget."
    elif not missed:
        yield f"{runs}: {'; '.join(need(limit, config) for limit in estimate.limits if limit.limit_bytes)}."
    yield from caveats_on_fit(estimate)


def arena_sentence(estimate: Estimate) -> str:
    """What the tensor arena holds when it is fullest. Empty where it is the tensors alone."""
    if not (parts := estimate.arena_parts):
        return ""
    scratch = f"{size(parts.scratch_bytes)} of scratch for {parts.scratch_user}, " if parts.scratch_bytes else ""
    tensors = "tensors that are live beside it" if parts.is_scratch_bound else "tensors"
    tensor_bytes = estimate.summary["tensor_arena_bytes"] - parts.scratch_bytes - parts.interpreter_bytes
    return (
        f"The arena holds {scratch}{size(tensor_bytes)} for the {tensors}, "
        f"and {size(parts.interpreter_bytes)} for the interpreter."
    )


def caveats_on_fit(estimate: Estimate) -> Iterator[str]:
    config, summary = estimate.config, estimate.summary
    weight_bytes = round(number_in(summary, f"{config.constants.area.column}_memory_used") * 1024)
    is_uncounted = config.constants.memory is Area.SRAM and config.memories[Area.SRAM].capacity_bytes is None
    if is_uncounted and config.constants.area is not Area.SRAM and weight_bytes:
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
        f"{answer}, and the compiler's plan can differ by {size(limit.margin_bytes)}. "
        "Compile the model, and estimate the compiled file."
    )
