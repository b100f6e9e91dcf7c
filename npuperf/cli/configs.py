"""`npuperf configs`."""

from typing import Annotated

from typer import Argument, Option

from npuperf.cli import hardware_options as hardware
from npuperf.cli.console import note
from npuperf.hardware import Config
from npuperf.hardware.dump import resolved_ini
from npuperf.report.catalogue import catalogue_text
from npuperf.report.plain import printable
from npuperf.report.tables import json_text


def configs(
    file: Annotated[str | None, Argument(help="A config to print with every key resolved.")] = None,
    config: hardware.Configs = None,
    accelerator_config: hardware.AcceleratorConfig = None,
    system_config: hardware.SystemConfig = None,
    memory_mode: hardware.MemoryMode = None,
    optimise: hardware.Optimise = None,
    arena_cache_size: hardware.ArenaCacheSize = None,
    host: hardware.Host = None,
    settings: hardware.Settings = None,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of the hardware description.")] = False,
) -> None:
    """List the shipped configs, or print one fully resolved."""
    files = [*filter(None, [file]), *(config or ())]
    asked = hardware.overrides(
        settings,
        accelerator_config=accelerator_config,
        system_config=system_config,
        memory_mode=memory_mode,
        optimise=optimise,
        arena_cache_size=arena_cache_size,
        host=host,
    )
    if schema:
        print(json_text(Config.model_json_schema()), end="")
    elif files or asked:
        resolved = hardware.config_from(files, asked)
        print("\n".join(map(printable, resolved_ini(resolved).splitlines())))
        for remark in resolved.notes:
            note(remark)
    else:
        print(catalogue_text())
