"""Writes a resolved config as an `.ini` file that loads to the same thing."""

from collections.abc import Iterator

from pydantic import BaseModel

from npuperf.hardware.assemble import OVERRIDE
from npuperf.hardware.config import Config
from npuperf.hardware.host import Host
from npuperf.hardware.ini import DEFAULTS, SECTION_KINDS
from npuperf.hardware.keys import KEYS, NPU_PARTS, Key, Selection, keys_of
from npuperf.hardware.power import Power
from npuperf.hardware.system import Memory, MemoryMode, System
from npuperf.hardware.technology import Technology
from npuperf.hardware.validation import Coverage, Validation
from npuperf.text_files import SHIPPED


def value_text(value: object) -> str:
    """A value as an `.ini` file spells it. Three whole numbers are always a box."""
    if isinstance(value, tuple):
        return ("x" if len(value) == 3 and isinstance(value[0], int) else ", ").join(map(value_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def _stated(config: Config, name: str) -> str | None:
    """Latencies keep their unit, and power and energy are not read without one."""
    if (value := config.durations.get(name) or config.value(name)) is None:
        return None
    return value_text(value) + ("W" if name.endswith("_power") else "J" if name == "battery" else "")


def resolved_values(config: Config) -> dict[str, str]:
    """Every key that has a value."""
    return {name: text for name in KEYS if (text := _stated(config, name)) is not None}


def own_keys(config: Config) -> list[str]:
    """Those set by the user's flags or files, which no release changes."""
    shipped = tuple(f"{path.name} [" for path in SHIPPED.glob("*.ini"))
    return [
        key
        for key, origin in config.source.origins.items()
        if key in KEYS and (origin == OVERRIDE or (origin.endswith("]") and not origin.startswith(shipped)))
    ]


def resolved_ini(config: Config) -> str:
    def keys(*parts: type[BaseModel]) -> list[Key]:
        return [key for part in parts for key in keys_of(part)]

    memory_keys = [key for area in config.memories for key in keys_of(Memory, area)]
    # What was measured on a board says nothing of the same NPU in another system.
    is_board = config.is_board
    contents = {
        "accelerator_config": keys(*NPU_PARTS.values(), Coverage) + ([] if is_board else keys(Validation)),
        "system_config": keys(System, Power) + memory_keys + (keys(Validation) if is_board else []),
        "memory_mode": keys(MemoryMode),
        "host": keys(Host),
        "technology": keys(Technology),
    }
    lines = [f"; {config.npu.array.macs} MACs a cycle", f"[{DEFAULTS}]"]
    lines += [f"{key.name}={config.value(key.name)}" for key in keys_of(Selection)]
    for selector, section_keys in contents.items():
        lines += ["", f"[{SECTION_KINDS[selector]}.{config.value(selector)}]", *_lines(config, section_keys)]
    return "\n".join(lines) + "\n"


def _lines(config: Config, keys: list[Key]) -> Iterator[str]:
    """Settings under a comment that says where they came from: Vela reads no comments at the ends of lines."""
    last_origin = None
    for key in keys:
        if (text := _stated(config, key.name)) is None:
            continue
        origin = config.source.origins.get(key.name, "default")
        if origin != last_origin:
            yield f"; {origin}"
        last_origin = origin
        yield f"{key.name}={text}"
