"""The options that choose hardware, which several commands share."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from typer import Option

from npuperf.api import load_config
from npuperf.errors import ConfigError
from npuperf.hardware import Config

_PANEL = "Hardware"
DEFAULT_CONFIG = "ethos-u55.ini"

Configs = Annotated[
    list[str] | None,
    Option(
        "--config",
        metavar="FILE",
        help=f"An .ini file, or the name of a shipped one; repeatable. Default: {DEFAULT_CONFIG}.",
        rich_help_panel=_PANEL,
    ),
]
AcceleratorConfig = Annotated[str | None, Option(help="The NPU, such as ethos-u55-128.", rich_help_panel=_PANEL)]
SystemConfig = Annotated[str | None, Option(help="The System_Config section to use.", rich_help_panel=_PANEL)]
MemoryMode = Annotated[str | None, Option(help="The Memory_Mode section to use.", rich_help_panel=_PANEL)]
Optimise = Annotated[
    str | None, Option(metavar="Size|Performance", help="Save SRAM, or spend the budget.", rich_help_panel=_PANEL)
]
ArenaCacheSize = Annotated[
    str | None, Option(metavar="SIZE", help="The SRAM budget, such as 262144 or 256KiB.", rich_help_panel=_PANEL)
]
Host = Annotated[str | None, Option(help="The host CPU, such as cortex-m85.", rich_help_panel=_PANEL)]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override any .ini key; repeatable.", rich_help_panel=_PANEL),
]


def overrides(assignments: Sequence[str] | None, **flags: str | None) -> dict[str, object]:
    """What `--set` and the named flags ask for; a later `--set` wins."""
    settings: dict[str, object] = {key: value for key, value in flags.items() if value is not None}
    for assignment in assignments or ():
        key, has_value, value = assignment.partition("=")
        if not has_value:
            raise ConfigError(f"--set {assignment}: write KEY=VALUE, as in --set core_clock=400MHz")
        settings[key.strip()] = value
    return settings


def config_from(files: Sequence[str] | None, settings: Mapping[str, object]) -> Config:
    return load_config(files or DEFAULT_CONFIG, **settings)


def chosen_config(files: Sequence[str] | None, assignments: Sequence[str] | None, **flags: str | None) -> Config:
    return config_from(files, overrides(assignments, **flags))
