"""The options that choose hardware, which several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated

from typer import Option

from npuperf.api import load_config
from npuperf.errors import ConfigError
from npuperf.hardware import Config

DEFAULT_CONFIG = "ethos-u55.ini"

_option = partial(Option, rich_help_panel="Hardware")
_FILES_HELP = f"An .ini file, or the name of a shipped one; repeatable. Default: {DEFAULT_CONFIG}."


@dataclass(frozen=True)
class HardwareOptions:
    """Apart from `files` and `assignments`, each field is the `.ini` key of that name."""

    files: Annotated[list[str] | None, _option("--config", metavar="FILE", help=_FILES_HELP)] = None
    accelerator_config: Annotated[str | None, _option(help="The NPU, such as ethos-u55-128.")] = None
    system_config: Annotated[str | None, _option(help="The System_Config section to use.")] = None
    memory_mode: Annotated[str | None, _option(help="The Memory_Mode section to use.")] = None
    optimise: Annotated[str | None, _option(metavar="Size|Performance", help="Save SRAM, or spend the budget.")] = None
    arena_cache_size: Annotated[str | None, _option(metavar="SIZE", help="The SRAM budget, such as 256KiB.")] = None
    host: Annotated[str | None, _option(help="The host CPU, such as cortex-m85.")] = None
    assignments: Annotated[
        list[str] | None, _option("--set", metavar="KEY=VALUE", help="Override any .ini key; repeatable.")
    ] = None

    @property
    def settings(self) -> dict[str, object]:
        """What the flags and `--set` ask for; a later `--set` wins."""
        flags = {key: value for key, value in asdict(self).items() if isinstance(value, str)}
        return {**flags, **parse_assignments(self.assignments)}

    def load(self) -> Config:
        return load_config(self.files or DEFAULT_CONFIG, **self.settings)


def parse_assignments(assignments: Sequence[str] | None) -> dict[str, object]:
    settings: dict[str, object] = {}
    for assignment in assignments or ():
        key, has_value, value = assignment.partition("=")
        if not has_value:
            raise ConfigError(f"--set {assignment}: write KEY=VALUE, as in --set core_clock=400MHz")
        settings[key.strip()] = value
    return settings
