"""`npuperf calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli.console import REQUIREMENT_NOT_MET, fail, note
from npuperf.cli.hardware_options import HardwareOptions
from npuperf.cli.model_options import Plugins, PrecisionOption
from npuperf.errors import NpuperfError
from npuperf.report.files import write_files


def calibrate(
    measurements: Annotated[Path, Argument(help="A CSV file with a model, then cycles or milliseconds, on each row.")],
    output: Annotated[Path, Option(help="The .ini file to write.")] = Path("calibrated.ini"),
    fit: Annotated[
        list[str] | None,
        Option(
            help="bandwidth, latency, sram_bandwidth, sram_latency, host_overhead or cpu_speed. Default: as needed."
        ),
    ] = None,
    *,
    hardware: HardwareOptions,
    plugins: Plugins = None,
    precision: PrecisionOption = "auto",
) -> None:
    """Fit a config to your own measurements."""
    from npuperf.report.calibration import calibrated_ini, calibration_text

    if output.resolve() in {Path(file).resolve() for file in (measurements, *(hardware.files or ()))}:
        raise NpuperfError(f"{output} is one of the inputs: choose another --output")
    names = [name for text in fit or () for name in text.split(",")]
    result = api.calibrate(measurements, hardware.load(), fit=names, precision=precision)
    for remark in result.notes:
        note(remark)
    write_files({output: calibrated_ini(result)})
    sys.stdout.write(calibration_text(result))
    if result.failure:
        fail(result.failure)
        note(f"wrote {output} with the best values found; it calls the board unchecked")
        raise Exit(REQUIREMENT_NOT_MET)
    note(f"wrote {output}; use it with --config")
