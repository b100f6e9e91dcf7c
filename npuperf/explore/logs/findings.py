"""What the differences between a log and an estimate point to."""

from collections.abc import Iterator

from npuperf.explore.column_units import BYTES, SECONDS
from npuperf.explore.logs.figures import LogFigures
from npuperf.explore.saved import Saved
from npuperf.graph.compiled import NPU_RUN

# Shares of the estimate within which a figure counts as the same. A compiled file's traffic follows from its commands.
_SAME_TRAFFIC = 0.05
_SAME_PLANNED_TRAFFIC = 0.15
_SAME_TIME = 0.1
_SAME_ARENA = 0.05
# Less traffic than this is a look-up table or two.
_LEAST_BYTES = 1024
_CALIBRATE = "`npuperf calibrate` fits the config to logs of several models."


def findings(figures: LogFigures, result: Saved, *, is_compiled: bool) -> list[str]:
    """Times say nothing of a board while the log is of something else, so such a finding stands alone."""
    found = list(signs_of_another_run(figures, result, is_compiled)) or [
        *_cycles(figures, result),
        *_time(figures, result),
        *_slowest_operator(figures),
    ]
    return [*found, *_arena(figures)] or ["The log agrees with the estimate in all that it gives."]


def _differs(estimated: float, measured: float, share: float, least: float = 0) -> bool:
    return abs(measured - estimated) > max(share * estimated, least)


def _within_error(estimated: float, measured: float, result: Saved) -> str:
    percent = dict(result.summary).get("expected_error_percent")
    if percent is None or _differs(measured, estimated, percent / 100):
        return ""
    return f" The difference is within the estimate's own expected error of {percent:g}%."


def signs_of_another_run(figures: LogFigures, result: Saved, is_compiled: bool) -> Iterator[str]:
    pairs, config = figures.pairs, result.config
    if figures.is_of_another_npu:
        yield (
            f"The log's bus counters are not those of an {config['accelerator_config']}, so it is of another NPU. "
            "Pass the file that ran, and the board's --config."
        )
    if is_compiled and _differs(*pairs.get("model_file_bytes", (0, 0)), 0):
        yield "The model in the firmware has another size, so another file ran."
    if moved := list(_placement(figures)):
        has_no_npu = figures.operators and not any(
            one.measured_ticks for one in figures.operators if one.operator == NPU_RUN
        )
        yield f"Other operators ran: {'; '.join(moved)}. " + (
            "The NPU did nothing: run the compiled file, or compare the source model with --cpu-only."
            if has_no_npu and result.summary.npu_runs
            else "That points to another file, or another version of the compiler."
        )
    share = _SAME_TRAFFIC if is_compiled else _SAME_PLANNED_TRAFFIC
    traffic = [pairs[name] for name in figures.traffic]
    if not any(_differs(*pair, share, _LEAST_BYTES) for pair in traffic):
        return
    if not _differs(sum(pair[0] for pair in traffic), sum(pair[1] for pair in traffic), share):
        yield (
            "The same bytes went through other ports, so the firmware has another memory mode than "
            f"{config['memory_mode']}. Pass its --memory-mode."
        )
    else:
        yield (
            f"The traffic differs, so another file ran, or it ran in another memory mode than {config['memory_mode']}. "
        ) + (
            "Check which file the firmware holds, and --memory-mode."
            if is_compiled
            else "The compiler may also have scheduled it otherwise than predicted: compare the compiled file."
        )


def _placement(figures: LogFigures) -> Iterator[str]:
    for one in figures.operators:
        # A converter's reshapes may be folded away here, and take next to no time there.
        if one.operator == "RESHAPE":
            continue
        if one.measured_count is not None and one.measured_count != one.estimated_count:
            yield f"{one.measured_count} {one.operator}, not {one.estimated_count}"
        elif one.measured_count is None and bool(one.measured_ticks) != bool(one.estimated_count):
            yield f"{one.operator}, which is not expected" if one.measured_ticks else f"no {one.operator}"
    expected, runs = figures.pairs.get("npu_runs", (0, 0))
    if runs != expected and not figures.operators:
        yield f"{runs} runs of the NPU, not {expected}"


def _cycles(figures: LogFigures, result: Saved) -> Iterator[str]:
    estimated, measured = figures.pairs.get("cycles_total", (0, 0))
    if not _differs(estimated, measured, _SAME_TIME):
        return
    if not estimated:
        yield "The NPU ran, and the estimate leaves everything to the CPU. Pass the file that ran."
        return
    change = f"{abs(measured / estimated - 1):.0%} {'more' if measured > estimated else 'fewer'} cycles"
    doubt = _within_error(estimated, measured, result)
    speed = "slower" if measured > estimated else "faster"
    if figures.traffic:
        yield (
            f"The same traffic takes {change}, which points to a {speed} memory than "
            f"{result.config['system_config']} describes. {_CALIBRATE}{doubt}"
        )
    else:
        yield (
            f"The NPU takes {change}. That may be a {speed} memory, another memory mode or another file: "
            "a log that names the counters of bus beats would tell which."
            f"{doubt}"
        )


def _time(figures: LogFigures, result: Saved) -> Iterator[str]:
    if "inference_time" not in figures.pairs:
        return
    (estimated, measured), summary = figures.pairs["inference_time"], result.summary
    clock_hz = float(result.config["core_clock"])
    if "cycles_total" in figures.pairs:
        # What the NPU's own cycles explain is not laid at the host's door.
        outside = measured - figures.pairs["cycles_total"][1] / clock_hz
        expected = summary.cpu_time + summary.host_overhead_time
        if abs(outside - expected) <= max(_SAME_TIME * measured, figures.time_step):
            return
        if outside < 0:
            yield f"The log's cycles do not fit its time at {clock_hz / 1e6:g} MHz: set the board's core_clock."
        else:
            yield (
                f"{SECONDS.text(outside)} pass outside the NPU's cycles, not {SECONDS.text(expected)}, which points to "
                "the host: its CPU operators, the driver, cache maintenance or what else the timer includes. "
                f"It could also be that the NPU's clock is not {clock_hz / 1e6:g} MHz."
            )
    elif _differs(estimated, measured, _SAME_TIME, figures.time_step):
        change = (
            f"The run takes {SECONDS.text(abs(measured - estimated))} {'more' if measured > estimated else 'less'}."
        )
        change += _within_error(estimated, measured, result)
        if not summary.npu_runs:
            yield f"{change} With no NPU that points to the host: check --host, cpu_clock and where the weights lie."
        elif figures.operators:
            yield change
        else:
            yield f"{change} A time alone cannot tell the memories from the host: log the NPU's cycles and bus beats."


def _slowest_operator(figures: LogFigures) -> Iterator[str]:
    if len(figures.operators) < 2:
        return
    if figures.operators[0].measured_time is None:
        one = max(figures.operators, key=lambda one: one.measured_share - one.estimated_share)
        if one.measured_share - one.estimated_share > _SAME_TIME:
            yield (
                f"{one.operator} takes {one.measured_share:.0%} of the time, not {one.estimated_share:.0%}: "
                "check that the firmware has the kernels that --host describes."
            )
        return
    one = max(figures.operators, key=lambda one: abs((one.measured_time or 0) - one.estimated_time))
    seconds = one.measured_time or 0
    if abs(seconds - one.estimated_time) > _SAME_TIME * figures.pairs["inference_time"][0]:
        cause = "the NPU or its memories" if one.operator == NPU_RUN else "the host's kernel for it"
        yield (
            f"{one.operator} differs most, at {SECONDS.text(seconds)} against {SECONDS.text(one.estimated_time)}, "
            f"which points to {cause}."
        )


def _arena(figures: LogFigures) -> Iterator[str]:
    for name, what in (("tensor_arena_bytes", "arena"), ("planned_bytes", "planned memory")):
        estimated, measured = figures.pairs.get(name, (0, 0))
        if _differs(estimated, measured, _SAME_ARENA):
            difference = f"The {what} is {BYTES.text(abs(measured - estimated))}"
            if measured > estimated:
                yield f"{difference} larger, which points to another file or to kernels with more scratch."
            else:
                yield f"{difference} smaller, which points to another file, or to other kernels or pointer sizes."
