"""A calibration as text, and as the config that it found."""

from math import isnan
from statistics import fmean
from typing import get_args

from npuperf.explore.calibration.fit import Calibration, Parameter
from npuperf.explore.calibration.headings import PowerColumn
from npuperf.hardware.dump import resolved_ini
from npuperf.report.figures import figure
from npuperf.report.plain import aligned


def _finding(parameter: Parameter) -> str:
    if isnan(parameter.uncertainty):
        return "fitted"
    if not parameter.is_fitted:
        return "unchanged: not needed" if parameter.is_pinned else "unchanged: these measurements cannot pin it down"
    if parameter.is_pinned:
        return f"fitted, to within {parameter.uncertainty:.0%}"
    return "fitted, but these measurements cannot pin it down"


def _setting(key: str, value: float) -> str:
    return figure(key, value) if key.endswith(("_time", "_power")) else f"{value:.4g}"


def _verdict(calibration: Calibration) -> str:
    config = calibration.config
    if calibration.failure:
        return "The fit failed, so the board counts as not checked."
    if all(one.column in get_args(PowerColumn) for one in calibration.measurements):
        return "No time was measured, so the times are as they were."
    arena, constants = (config.part(home.memory) for home in (config.arena, config.constants))
    percent = config.validation.expected_error_percent
    return f"Expected error: {percent:g}%, while the arena is in {arena} and the constants are in {constants}."


def calibration_text(calibration: Calibration) -> str:
    errors = (calibration.errors_before, calibration.errors_after, calibration.errors_left_out)
    measurements = [
        (
            one.model.name,
            figure(one.column, round(one.value) if one.column == "cycles_total" else one.value),
            *("" if isnan(error) else f"{error:+.1%}" for error in own),
        )
        for one, *own in zip(calibration.measurements, *errors, strict=True)
    ]
    known = [[abs(error) for error in column if not isnan(error)] for column in errors]
    totals = [
        (label, "", *(f"{statistic(column):.1%}" if column else "" for column in known))
        for label, statistic in (("Mean error", fmean), ("Worst error", max))
    ]
    parameters = [
        (one.name, one.key, _setting(one.key, one.before), _setting(one.key, one.after), _finding(one))
        for one in calibration.parameters
    ]
    lines = [
        *aligned([("Parameter", "Key", "Before", "After", ""), *parameters], left=(0, 1, 4)),
        "",
        *aligned([("Model", "Measured", "Before", "After", "Leave-one-out"), *measurements, *totals], left=(0,)),
        "",
        _verdict(calibration),
    ]
    return "\n".join(lines) + "\n"


def calibrated_ini(calibration: Calibration) -> str:
    names = ", ".join(one.name for one in calibration.parameters if one.is_fitted) or "nothing"
    heading = f"; npuperf calibrate fitted {names} to {len(calibration.measurements)} measurements.\n"
    if calibration.failure:
        heading += "; The fit failed: do not rely on these values.\n"
    return heading + resolved_ini(calibration.config)
