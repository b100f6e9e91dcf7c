"""A calibration as text, and as the config that it found."""

from statistics import fmean

from npuperf.explore.calibration import Calibration, Parameter
from npuperf.hardware.dump import resolved_ini
from npuperf.report.figures import duration
from npuperf.report.plain import aligned


def _finding(parameter: Parameter) -> str:
    if not parameter.is_fitted:
        return "unchanged: not needed" if parameter.is_pinned else "unchanged: these measurements cannot pin it down"
    if parameter.is_pinned:
        return f"fitted, to within {parameter.uncertainty:.0%}"
    return "fitted, but these measurements cannot pin it down"


def calibration_text(calibration: Calibration) -> str:
    errors = (calibration.errors_before, calibration.errors_after, calibration.errors_left_out)
    measurements = [
        (
            one.model.name,
            f"{one.value:,.0f} cycles" if one.column == "cycles_total" else duration(one.value),
            *(f"{error:+.1%}" for error in own),
        )
        for one, *own in zip(calibration.measurements, *errors, strict=True)
    ]
    totals = [
        (label, "", *(f"{figure(map(abs, column)):.1%}" for column in errors))
        for label, figure in (("Mean error", fmean), ("Worst error", max))
    ]
    parameters = [
        (one.name, one.key, f"{one.before:.4g}", f"{one.after:.4g}", _finding(one)) for one in calibration.parameters
    ]
    lines = [
        *aligned([("Parameter", "Key", "Before", "After", ""), *parameters], left=(0, 1, 4)),
        "",
        *aligned([("Model", "Measured", "Before", "After", "Leave-one-out"), *measurements, *totals], left=(0,)),
    ]
    return "\n".join(lines) + "\n"


def calibrated_ini(calibration: Calibration) -> str:
    names = ", ".join(one.name for one in calibration.parameters if one.is_fitted) or "nothing"
    heading = f"; npuperf calibrate fitted {names} to {len(calibration.measurements)} measurements.\n"
    return heading + resolved_ini(calibration.config)
