"""`npuperf configs`."""

from typing import Annotated

from typer import Argument, Option

from npuperf.cli.console import note
from npuperf.cli.hardware_options import HardwareOptions
from npuperf.hardware import Config
from npuperf.hardware.dump import resolved_ini
from npuperf.report.catalogue import catalogue_text
from npuperf.report.plain import json_text, printable


def configs(
    file: Annotated[str | None, Argument(help="A config to print with every key resolved.")] = None,
    *,
    hardware: HardwareOptions,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of the hardware description.")] = False,
) -> None:
    """List the shipped configs, or print one fully resolved."""
    files = [*filter(None, [file]), *(hardware.files or ())]
    if schema:
        print(json_text(Config.model_json_schema()), end="")
    elif files or hardware.settings:
        resolved = hardware._replace(files=files).load()
        print("\n".join(map(printable, resolved_ini(resolved).splitlines())))
        for remark in resolved.notes:
            note(remark)
    else:
        print(catalogue_text())
