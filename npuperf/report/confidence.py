"""Says how far a time can be trusted, and why."""

from collections.abc import Iterator, Sequence

from npuperf.estimation import Estimate
from npuperf.estimation.confidence import MOST_DOUBTED_SHARE, time_range
from npuperf.hardware import Config
from npuperf.report.figures import duration, shortened

# A share that would be printed as 0% is not named.
_LEAST_SHARE = 0.005


def error_range(estimate: Estimate) -> tuple[float, float] | None:
    """The times between which the truth is expected, if that is known: the whole call on a board, else the NPU's."""
    if estimate.summary["expected_error_percent"] is None:
        return None
    seconds = estimate.summary["inference_time" if estimate.config.is_board else "npu_time"]
    return time_range(seconds, estimate.confidence.over_percent.item(), estimate.confidence.under_percent.item())


def confidence(estimate: Estimate) -> Iterator[str]:
    yield expected_error(estimate)
    yield from grounds(estimate)


def expected_error(estimate: Estimate) -> str:
    if not (expected := error_range(estimate)):
        return "Expected error: unknown."
    low, high = map(duration, expected)
    what = "" if estimate.config.is_board else "NPU time "
    return f"Expected error: {estimate.summary['expected_error_percent']:g}% ({what}{low} to {high})."


def grounds(estimate: Estimate) -> Iterator[str]:
    summary, config, measured = estimate.summary, estimate.config, estimate.config.validation
    doubted = _doubted(estimate)
    if summary["expected_error_percent"] is not None:
        yield f"An error of {measured.expected_error_percent:g}% is from {measured.validated_against}."
        if (planner := estimate.confidence.planner_percent.item()) >= 100 * _LEAST_SHARE:
            yield f"Predicting the compiler can be {planner:.0f}% out as well; a compiled file avoids that."
        if estimate.confidence.is_close.item():
            yield "The range is wider because SRAM is short, and a few bytes decide how the compiler uses it."
        if doubted:
            yield f"Time that no measurement covers is added: {doubted}."
    elif doubted:
        yield f"No measurement covers over {MOST_DOUBTED_SHARE:.0%} of the time: {doubted}."
    elif summary["npu_runs"] and not config.is_board:
        yield "This hardware is unvalidated."
    if config.has_npu and not summary["npu_runs"]:
        yield "Nothing runs on the NPU. docs/model.md says how the CPU is timed."
    elif config.is_board and (summary["expected_error_percent"] is not None or not doubted):
        yield _board_checks(config)
    elif not config.is_board and summary["cpu_time"] > summary["npu_time"] / 10:
        yield "CPU time is rougher: it comes from costs for each class of operator (docs/model.md)."


def _doubted(estimate: Estimate) -> str:
    doubts = sorted(((share.item(), what, passes) for what, share, passes in estimate.confidence.doubts), reverse=True)
    return " and ".join(
        f"{share:.0%} for {what}{_layers(estimate, passes)}" for share, what, passes in doubts if share >= _LEAST_SHARE
    )


def _layers(estimate: Estimate, passes: Sequence[int]) -> str:
    """The longest of them."""
    if not passes:
        return ""
    row = max((estimate.pass_rows[index] for index in passes), key=lambda row: row["time"])
    more = f", and {len(passes) - 1} more" if len(passes) > 1 else ""
    return f" (pass {row['pass_index']}, {row['operators'].partition(' ')[0]} {shortened(row['name'], 30)}{more})"


def _board_checks(config: Config) -> str:
    validation = config.validation
    runs, mean_error = validation.validated_runs, validation.mean_error_percent
    if config.is_validated:
        figures = f": {runs} runs, {mean_error:g}% mean error when left out of the fit" if runs and mean_error else ""
        return f"This board has been checked against measurements{figures}."
    if validation.is_outdated:
        return "This board was calibrated under another timing model. Run `npuperf calibrate` again to get a range."
    how = " with its data in these memories" if validation.board_checked else " with this NPU" if runs else ""
    return f"This board has not been checked against measurements{how}; `npuperf calibrate` fits it to yours."
