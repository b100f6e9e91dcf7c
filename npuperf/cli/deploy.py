"""`npuperf deploy`."""

import shlex
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli.console import REQUIREMENT_NOT_MET, fail, note, note_stale
from npuperf.cli.gates import gate
from npuperf.cli.hardware_options import HardwareOptions
from npuperf.cli.model_options import Plugins, network_names
from npuperf.cli.together import TogetherOptions
from npuperf.errors import NpuperfError
from npuperf.explore.deployment.run import Deployment
from npuperf.explore.deployment.settings import INI_NAME, VelaSettings
from npuperf.explore.requirements import requirements_for
from npuperf.report.deployment import deployment_csv, deployment_document, deployment_text
from npuperf.report.files import write_files
from npuperf.report.firmware import ENDINGS, ini_path
from npuperf.report.plain import json_text


def deploy(
    models: Annotated[
        list[Path] | None, Argument(metavar="MODEL", help="Quantised .tflite files, or C arrays of them.")
    ] = None,
    *,
    output_dir: Annotated[Path, Option(help="Where the firmware's files go.")],
    vela: Annotated[str | None, Option(metavar="COMMAND", help="What runs Vela. Default: vela.")] = None,
    require: Annotated[
        list[str] | None, Option(help="Exit with 1 unless this holds of the compiled file; repeatable.")
    ] = None,
    form: Annotated[Literal["text", "csv", "json"], Option("--format", help="What to print.")] = "text",
    ini_only: Annotated[bool, Option("--ini-only", help=f"Write only {INI_NAME}, as ExecuTorch needs it.")] = False,
    plugins: Plugins = None,
    hardware: HardwareOptions,
    sharing: TogetherOptions,
) -> None:
    """Compile with Vela until the model fits the board, and write the files for its firmware."""
    sharing.check()
    config = hardware.load(**sharing.settings)
    requirements = requirements_for(config, require or (), sharing.columns)
    if ini_only:
        if requirements:
            raise NpuperfError("--ini-only compiles nothing for --require to check: leave one of them out")
        settings, path = VelaSettings.of(config), ini_path(output_dir)
        write_files({path: settings.ini})
        print(shlex.join([f"--config={path.absolute()}", *settings.hardware_flags]))
        return
    names = network_names(models or ())
    if sharing.together and len(names) < len(models or ()):
        raise NpuperfError("a model is named twice: name it once, with the sum of its rates")
    try:
        deployment = api.deploy(
            {name: path for path, name in names.items()},
            config,
            output_dir=output_dir,
            vela=vela,
            together=sharing.together,
            rates=sharing.rates_of(models),
            arenas=sharing.arenas or "separate",
        )
    except NpuperfError as error:
        if _firmware_in(output_dir):
            raise NpuperfError(f"{error}. The firmware in {output_dir} is from an earlier run") from None
        raise

    _report(deployment, form)
    note_stale(_firmware_in(output_dir, but=deployment.files))
    outcomes = deployment.outcomes
    are_met = gate((one, row) for outcome in outcomes for one in requirements for row in outcome.rows_with(one.column))
    if not (are_met and deployment.fits):
        raise Exit(REQUIREMENT_NOT_MET)


def _firmware_in(folder: Path, but: Collection[Path] = ()) -> list[Path]:
    return [path for ending in ENDINGS for path in sorted(folder.glob(f"*{ending}")) if path not in but]


def _report(deployment: Deployment, form: str) -> None:
    if form == "text":
        sys.stdout.write(deployment_text(deployment))
    else:
        sys.stdout.write(deployment_csv(deployment) if form == "csv" else json_text(deployment_document(deployment)))
    for outcome in deployment.outcomes:
        for remark in outcome.notes if form != "text" else ():
            note(f"{outcome.network}: {remark}")
        if outcome.runs is False:
            fail(f"{outcome.network}: it does not run, so no firmware is written: {outcome.reason}")
        for limit in (limit for limit in outcome.limits if limit.excess_bytes):
            fail(
                f"{outcome.network}: nothing that Vela made fits, so no firmware is written. The nearest misses by "
                f"{limit.excess_bytes:,} bytes of {outcome.config.part(limit.area)} ({limit.key}); "
                "`npuperf estimate --advise` and `npuperf boards` say what would fit"
            )
    if deployment.files:
        note("wrote " + ", ".join(map(str, deployment.files)))
