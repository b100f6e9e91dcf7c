"""A compiled file may name the system and the memory mode that it was compiled for. They are then the defaults."""

from npuperf.errors import ConfigError
from npuperf.graph import Graph
from npuperf.hardware import Config, with_settings
from npuperf.hardware.library import ETHOS_FILES


def with_its_set_up(graph: Graph, config: Config) -> Config:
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
