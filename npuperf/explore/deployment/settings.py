"""A config as Vela takes it: an `.ini` file and flags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from npuperf.errors import ConfigError
from npuperf.hardware import Area, Config, read_config
from npuperf.hardware.dump import value_text
from npuperf.hardware.library import library

INI_NAME = "vela.ini"
WRITTEN_BY = "Written by `npuperf deploy`."
_VELA_NPU = re.compile(r"(ethos-u(?:55|65|85))-\d+")
_WHOLE_NUMBER_KEYS = ("ports_used", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes")
_OFF_SWITCHES = {
    "cascading": "--disable-cascading",
    "weight_buffering": "--disable-buffering",
    "in_place": "--disable-ifm-reuse",
    "chained_operators": "--disable-chaining",
    "fast_weight_format": "--disable-fwd",
}
_FLAGS_WITH_VALUES = ("tensor_allocator", "cpu_tensor_alignment", "ignore_ops")
_LARGEST_BUDGET_BYTES = 2**32


@dataclass(frozen=True)
class VelaSettings:
    config: Config
    # Vela's name for the NPU, and the flags by which the config departs from Vela's defaults.
    npu: str
    choices: tuple[str, ...]

    @classmethod
    def of(cls, config: Config) -> "VelaSettings":
        shipped = _shipped_npu(config)
        switches = (flag for key, flag in _OFF_SWITCHES.items() if shipped.value(key) and not config.value(key))
        values = (
            f"--{key.replace('_', '-')}={value_text(config.value(key)).replace(' ', '')}"
            for key in _FLAGS_WITH_VALUES
            if config.value(key) != shipped.value(key)
        )
        return cls(config, shipped.names.accelerator_config, (*switches, *values))

    @property
    def system_name(self) -> str:
        return _plain(self.config.names.system_config)

    @property
    def mode_name(self) -> str:
        return _plain(self.config.names.memory_mode)

    @property
    def has_cache(self) -> bool:
        return self.config.has_cache and self.config.uses_sram

    @property
    def budgeted_area(self) -> Area:
        """The memory that Vela knows as its SRAM: that of the cache, or else of the arena."""
        return Area.SRAM if self.has_cache else self.config.arena.area

    @property
    def config_for_compiled(self) -> Config:
        """Without the overrides that Vela has acted on, which are an error beside a compiled file."""
        source, acted_on = self.config.source, {"optimise", *_OFF_SWITCHES, *_FLAGS_WITH_VALUES}
        overrides = {key: value for key, value in source.overrides.items() if key not in acted_on}
        return self.config.model_copy(update={"source": replace(source, overrides=overrides)})

    @property
    def hardware_flags(self) -> tuple[str, ...]:
        return (
            f"--accelerator-config={self.npu}",
            f"--system-config={self.system_name}",
            f"--memory-mode={self.mode_name}",
        )

    def schedule_flags(self, optimise: str, budget_bytes: int | None) -> tuple[str, ...]:
        flags = (*self.choices, f"--optimise={optimise}")
        # `Size` heeds only the size of a cache.
        if budget_bytes is None or (optimise == "Size" and not self.has_cache):
            return flags
        return (*flags, f"--arena-cache-size={min(budget_bytes, _LARGEST_BUDGET_BYTES)}")

    @property
    def ini(self) -> str:
        return "\n".join(self._ini_lines()) + "\n"

    def _ini_lines(self) -> Iterator[str]:
        """Vela knows two ports and three ways to use them, so each placement is stated as the nearest of those."""
        config = self.config
        is_staged = config.stages_weights and config.constants.memory is not self.budgeted_area
        # By Vela's name for it, the memory whose speeds it gets. Unstaged constants are its on-chip flash.
        memories = {Area.SRAM: self.budgeted_area}
        if self.has_cache:
            second = memories[config.arena.area] = config.arena.area
        else:
            second = config.constants.memory if is_staged else Area.ON_CHIP_FLASH
            memories[second] = config.constants.memory
        yield f"; {WRITTEN_BY}"
        if not config.uses_sram:
            yield "; Vela has no mode for an external arena with no cache, so Sram stands for the arena's memory."
        yield f"[System_Config.{self.system_name}]"
        yield f"core_clock={config.system.core_clock_hz:.0f}"
        yield f"axi0_port={Area.SRAM}"
        yield f"axi1_port={second}"
        for role, area in memories.items():
            yield f"{role}_clock_scale={config.memories[area].clock_scale:.6g}"
            yield from (f"{role}_{key}={round(config.value(f'{area}_{key}'))}" for key in _WHOLE_NUMBER_KEYS)
        yield f"\n[Memory_Mode.{self.mode_name}]"
        yield f"const_mem_area={'Axi1' if is_staged else 'Axi0'}"
        yield f"arena_mem_area={'Axi1' if self.has_cache else 'Axi0'}"
        yield "cache_mem_area=Axi0"


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _shipped_npu(config: Config) -> Config:
    """The Ethos-U that the config's NPU is, or inherits from, with Vela's defaults."""
    name, document = config.names.accelerator_config, config.source.document
    section = document.get("Accelerator", name)
    lineage = [one.name for one in document.lineage(section, library())] if section else [name]
    for match in filter(None, (_VELA_NPU.fullmatch(one.lower()) for one in reversed(lineage))):
        if library().get("Accelerator", match[0]):
            shipped = read_config([f"{match[1]}.ini"], {"accelerator_config": match[0]})
            for key in ("macs", "cores", "local_ram_bytes", "operator_rules"):
                if config.value(key) != shipped.value(key):
                    raise ConfigError(
                        f"Vela compiles only for the NPUs that Arm makes, and an {match[0]} has {key}="
                        f"{shipped.value(key)}, not {config.value(key)}: choose one with --accelerator-config"
                    )
            return shipped
    raise ConfigError(
        f"deploy runs Vela, which compiles only for an Ethos-U, and {config.system.board or 'the config'} has {name}. "
        "Use its vendor's compiler, such as ST Edge AI Core for an STM32 or edgetpu_compiler for a Coral"
    )
