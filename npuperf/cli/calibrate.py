"""`npuperf calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli.console import REQUIREMENT_NOT_MET, fail, note
from npuperf.cli.hardware_options import HardwareOptions
from npuperf.cli.model_options import Outputs, Plugins, PrecisionOption
from npuperf.errors import NpuperfError
from npuperf.report.files import write_files


def calibrate(
    measurements: Annotated[
        list[Path],
        Argument(
            help="A CSV file with a model and its cycles, time, power or log on each row; or MODEL LOG, repeated."
        ),
    ],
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
    outputs: Outputs = None,
) -> None:
    """Fit a config to your own measurements."""
    from npuperf.explore.logs.reading import is_log
    from npuperf.report.calibration import calibrated_ini, calibration_text

    if output.resolve() in {Path(file).resolve() for file in (*measurements, *(hardware.files or ()))}:
        raise NpuperfError(f"{output} is one of the inputs: choose another --output")
    names = [name for text in fit or () for name in text.split(",")]
    models, logs = measurements[::2], measurements[1::2]
    if logs and (len(models) != len(logs) or any(map(is_log, models))):
        raise NpuperfError("name one CSV file; or each model and then its log, as in a.tflite a.log b.tflite b.log")
    runs = list(zip(models, logs, strict=True)) if logs else measurements[0]
    result = api.calibrate(runs, hardware.load(), fit=names, precision=precision, outputs=outputs or ())
    for remark in result.notes:
        note(remark)
    write_files({output: calibrated_ini(result)})
    sys.stdout.write(calibration_text(result))
    if result.failure:
        fail(result.failure)
        note(f"wrote {output} with the best values found; it calls the board unchecked")
        raise Exit(REQUIREMENT_NOT_MET)
    note(f"wrote {output}; use it with --config")
