"""The options that choose hardware, which several commands share."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, NamedTuple

from typer import Option

from npuperf.api import load_config
from npuperf.errors import ConfigError
from npuperf.hardware import Area, Config
from npuperf.hardware.resolve import VELA_DEFAULT

DEFAULT_CONFIG = VELA_DEFAULT

_option = partial(Option, rich_help_panel="Hardware")
_FILES_HELP = "An .ini file, or the name of a shipped one; repeatable. Default: Arm's systems, as in Vela."
Reserves = Annotated[
    list[str] | None,
    _option("--reserve", metavar="MEMORY=SIZE", help="Keep memory for the application: sram=200KiB; repeatable."),
]
OwnKernels = Annotated[
    list[str] | None,
    _option(metavar="OP,...", help="Operators for which your firmware has its own kernels; repeatable."),
]
Battery = Annotated[str | None, _option(metavar="2Wh|500mAh@3.7V", help="Gives the battery's life.")]


class HardwareOptions(NamedTuple):
    """Apart from the lists, each field is the `.ini` key of that name."""

    files: Annotated[list[str] | None, _option("--config", metavar="FILE", help=_FILES_HELP)] = None
    accelerator_config: Annotated[str | None, _option(help="The NPU, such as ethos-u55-128.")] = None
    system_config: Annotated[str | None, _option(help="The System_Config section to use.")] = None
    memory_mode: Annotated[str | None, _option(help="The Memory_Mode section to use.")] = None
    optimise: Annotated[
        str | None, _option(metavar="Performance|Size|Energy", help="What the plan saves: time, SRAM or energy.")
    ] = None
    arena_cache_size: Annotated[str | None, _option(metavar="SIZE", help="The SRAM budget, such as 256KiB.")] = None
    host: Annotated[str | None, _option(help="The host CPU, such as cortex-m85.")] = None
    tensor_allocator: Annotated[str | None, _option(metavar="HillClimb|LinearAlloc", help="As in Vela.")] = None
    cpu_tensor_alignment: Annotated[str | None, _option(metavar="BYTES", help="As in Vela. Default: 16.")] = None
    ignore_ops: Annotated[
        list[str] | None, _option(metavar="OP,...", help="TFLite operators to leave on the CPU; repeatable.")
    ] = None
    own_kernels: OwnKernels = None
    battery: Battery = None
    reserves: Reserves = None
    assignments: Annotated[
        list[str] | None, _option("--set", metavar="KEY=VALUE", help="Override any .ini key; repeatable.")
    ] = None

    @property
    def settings(self) -> dict[str, object]:
        """What the flags and `--set` ask for; a later `--set` wins."""
        flags = {key: value for key, value in self._asdict().items() if isinstance(value, str)}
        flags |= {"ignore_ops": ",".join(self.ignore_ops)} if self.ignore_ops else {}
        flags |= {"own_kernels": ",".join(self.own_kernels)} if self.own_kernels else {}
        return {**flags, **parse_reserves(self.reserves), **parse_assignments(self.assignments)}

    def load(self, **more: object) -> Config:
        return load_config(self.files or DEFAULT_CONFIG, **self.settings | more)


def parse_assignments(assignments: Sequence[str] | None) -> dict[str, object]:
    settings: dict[str, object] = {}
    for assignment in assignments or ():
        key, has_value, value = assignment.partition("=")
        if not has_value:
            raise ConfigError(f"--set {assignment}: write KEY=VALUE, as in --set core_clock=400MHz")
        settings[key.strip()] = value
    return settings


def parse_reserves(reserves: Sequence[str] | None) -> dict[str, object]:
    """As `.ini` keys. `flash` stands for whichever kind the board has."""
    areas = {area.lower(): [area] for area in Area} | {"flash": [Area.ON_CHIP_FLASH, Area.OFF_CHIP_FLASH]}
    settings: dict[str, object] = {}
    for reserve in reserves or ():
        name, _, size = reserve.partition("=")
        if not size or not (chosen := areas.get("".join(filter(str.isalpha, name.lower())))):
            raise ConfigError(f"--reserve {reserve}: write MEMORY=SIZE, as in sram=200KiB, with {', '.join(areas)}")
        settings |= {f"{area}_reserved": size for area in chosen}
    return settings
