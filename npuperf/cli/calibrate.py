"""`npuperf calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from npuperf import api
from npuperf.cli.console import note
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
    precision: PrecisionOption = "int8",
) -> None:
    """Fit a config to your own measurements."""
    from npuperf.report.calibration import calibrated_ini, calibration_text

    if output.resolve() in {Path(file).resolve() for file in (measurements, *(hardware.files or ()))}:
        raise NpuperfError(f"{output} is one of the inputs: choose another --output")
    resolved = hardware.load()
    for remark in resolved.notes:
        note(remark)
    names = [name for text in fit or () for name in text.split(",")]
    result = api.calibrate(measurements, resolved, fit=names, precision=precision)
    write_files({output: calibrated_ini(result)})
    sys.stdout.write(calibration_text(result))
    note(f"wrote {output}; use it with --config")
