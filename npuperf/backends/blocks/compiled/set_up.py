"""A compiled file may name, or show, the system and the memory mode that it is for. They are then the defaults."""

from npuperf.backends.blocks.compiled.program import Decoded
from npuperf.errors import ConfigError
from npuperf.graph import Graph
from npuperf.graph.compiled import operands_of
from npuperf.hardware import Area, Config, with_settings
from npuperf.hardware.library import ETHOS_FILES

_WITHOUT_CACHE = "Shared_Sram"


def with_its_set_up(program: Decoded, config: Config) -> Config:
    if "memory_mode" not in program.graph.compiled_for and _has_no_cache(program):
        config = _without_default_cache(config)
    return _as_named(program.graph, config)


def _has_no_cache(program: Decoded) -> bool:
    """Where Vela was given a cache and found no use for it, the file has an empty one beside the arena."""
    memories = list(map(operands_of, program.runs))
    is_one_memory = all(one.cache.size_bytes == one.arena.size_bytes for one in memories)
    return bool(memories) and is_one_memory and not program.cache_bytes


def _without_default_cache(config: Config) -> Config:
    """A mode that the user names stands, and so does the only one in the user's file."""
    modes = config.source.document.names("Memory_Mode")
    is_a_default = config.source.origins.get("memory_mode", "").startswith(ETHOS_FILES) and len(modes) != 1
    if config.arena.area is Area.SRAM or not is_a_default:
        return config
    own = with_settings(config, {"memory_mode": _WITHOUT_CACHE})
    note = f"the file is compiled with its arena in SRAM, so the memory mode is {_WITHOUT_CACHE}; see --memory-mode"
    return own.model_copy(update={"notes": (*own.notes, note)})


def _as_named(graph: Graph, config: Config) -> Config:
    """What the user chose stands, whether by a flag or by a config other than Arm's reference systems."""
    if not config.source.origins.get("core_clock", "").startswith(ETHOS_FILES):
        return config
    for key, name in graph.compiled_for.items():
        if key in config.source.overrides or getattr(config.names, key) == name:
            continue
        try:
            config = with_settings(config, {key: name})
        except ConfigError:
            note = f"the file is compiled for the {key} {name}, which no config has: pass its .ini with --config"
            config = config.model_copy(update={"notes": (*config.notes, note)})
    return config
