"""Derives a whole accelerator from its size, by scaling the one that it starts from."""

from collections.abc import Collection, Mapping, Sequence
from math import isqrt, prod
from typing import Any, NamedTuple

from npuperf.errors import ConfigError
from npuperf.hardware.ini import Setting, Settings
from npuperf.hardware.keys import KEYS
from npuperf.hardware.library import library
from npuperf.hardware.npu import Datapath
from npuperf.hardware.physical import superseded

# From U85-128 to U85-2048, 16 times the MACs come with 10 times the local RAM.
RAM_GROWTH_EXPONENT = 0.83
_KIB = 1024
_OUTPUT_RATES = ("output_cycles", "table_cycles", "add_cycles", "mul_cycles", "max_pool_cycles", "wide_cycles")
_DECODE_RATES = ("weight_decode_rate", "fast_weight_decode_rate")
_RAM_PARTS = ("reserved_ram_bytes", "ifm_granule_bytes", "accumulator_granule_bytes")
_SIZING_KEYS = ("macs", "array_rows", "array_columns")
# These say in other words what the sizing keys do, so the later layer's win whoever stated them.
_SHAPE = ("micro_blocks", "depthwise_micro_blocks", "ifm_lanes")
_DERIVED = "derived from"


class _Array(NamedTuple):
    lanes: int
    block: tuple[int, int, int]

    @property
    def macs(self) -> int:
        return self.lanes * prod(self.block)


def with_layer(below: Settings, layer: Mapping[str, Setting]) -> Settings:
    """`layer` on top of `below`, with what its sizes imply for the keys that neither it nor the user has stated."""
    replaced = superseded(layer)
    below = {key: setting for key, setting in below.items() if key not in replaced} if replaced else below
    above = below | dict(layer)
    sources = [key for key in _SIZING_KEYS if key in layer]
    derived = _resized(below, above, layer) if sources else {}
    if "local_ram_bytes" in layer and "local_ram_bytes" in below:
        above |= _derived(_scaled_ram(below, _value(above, "local_ram_bytes")), ["local_ram_bytes"], below)
    elif derived and not _stated_by_user(["local_ram_bytes"], below):
        derived |= _scaled_ram(below, derived["local_ram_bytes"])
    return above | _derived(derived, sources, below) | dict(layer)


def _resized(below: Settings, above: Settings, layer: Collection[str]) -> dict[str, Any]:
    # Cores in lockstep are one deeper array, and the sizes are those of it all.
    gang = min(_value(above, "cores"), _value(above, "lockstep_cores")) if "lockstep_cores" in above else 1
    old = _Array(_value(below, "ifm_lanes"), _value(below, "micro_blocks")[0])
    new = _array_asked_for(old, above, layer, gang)
    if "macs" in layer and _value(above, "macs") != (built := gang * new.macs):
        raise ConfigError(f"macs={_value(above, 'macs')}, but the array described has {built}; leave macs out")
    if new == old or (new.macs == old.macs and "array_rows" not in layer and "array_columns" not in layer):
        return {}
    growth = (new.macs / old.macs) ** RAM_GROWTH_EXPONENT
    sizes = {key: _value(below, key) for key in ("local_ram_bytes", "accumulator_ram_bytes") if key in below}
    rams = {key: max(4, round(size * growth / _KIB)) * _KIB for key, size in sizes.items() if size}
    return _scaled_datapath(old, new, below, above) | rams


def without_ram_size(npu: Datapath) -> Datapath:
    """Equal for NPUs that differ only in how much local RAM they have."""
    ram = npu.ram.model_copy(update=dict.fromkeys(("local_ram_bytes", *_RAM_PARTS), 0))
    return npu.model_copy(update={"ram": ram})


def _value(settings: Settings, key: str) -> Any:
    try:
        return KEYS[key].parse(settings[key].value)
    except ConfigError as error:
        raise ConfigError(f"{settings[key].origin}: {error}") from None


def _derived(values: Mapping[str, object], sources: Sequence[str], below: Settings) -> Settings:
    origin, stated = f"{_DERIVED} {' and '.join(sources)}", _stated_by_user(values.keys() - _SHAPE, below)
    return {key: Setting(value, origin) for key, value in values.items() if key not in stated}


def _stated_by_user(keys: Collection[str], settings: Settings) -> set[str]:
    origins = {key: settings[key].origin for key in keys if key in settings}
    own = {one for one in set(origins.values()) if not one.startswith(_DERIVED) and not _is_shipped(one, settings)}
    return {key for key, origin in origins.items() if origin in own}


def _is_shipped(origin: str, settings: Settings) -> bool:
    """An edited copy of a shipped section is the user's own, even in a file of the same name."""
    section = library().sections.get(origin.rpartition("[")[2].removesuffix("]").lower())
    return section is not None and all(
        setting == section.settings.get(key) for key, setting in settings.items() if setting.origin == origin
    )


def _array_asked_for(old: _Array, above: Settings, stated: Collection[str], gang: int) -> _Array:
    lanes = _value(above, "array_rows" if "array_rows" in stated else "ifm_lanes")
    if "array_rows" in stated or "array_columns" in stated:
        columns = _shared(above, "array_columns", gang) if "array_columns" in stated else prod(old.block)
        return _Array(lanes, (1, 1, columns))
    if "micro_blocks" in stated:
        return _Array(lanes, _value(above, "micro_blocks")[0])
    is_grid = old.block[:2] == (1, 1) and lanes >= old.block[2] and lanes > 8
    if is_grid or _value(above, "dataflow") != "block":
        return _squarest(_shared(above, "macs", gang))
    return _Array(lanes, _micro_block(_shared(above, "macs", gang * lanes)))


def _shared(settings: Settings, key: str, parts: int) -> int:
    size: int = _value(settings, key)
    if size % parts:
        raise ConfigError(f"{key}={size} is not a multiple of {parts}, as this array needs; round it to one")
    return size // parts


def _scaled_datapath(old: _Array, new: _Array, below: Settings, above: Settings) -> dict[str, object]:
    derived: dict[str, object] = {"micro_blocks": (new.block,), "depthwise_micro_blocks": (), "ifm_lanes": new.lanes}
    if new.lanes != old.lanes:
        block_channels = max(new.lanes, _value(above, "ifm_block_channels"))
        derived |= {"depth_first_channels": new.lanes, "ifm_block_channels": block_channels}
    # Outputs leave a grid at the foot of each column, however many rows it has; a systolic one's in every cycle.
    output_growth = new.macs / old.macs
    if new.block[:2] == old.block[:2] == (1, 1):
        output_growth = new.block[2] / old.block[2]
    elif _value(above, "dataflow") != "block":
        output_growth = new.block[2] * _value(below, "output_cycles")
    derived |= {key: _value(below, key) / output_growth for key in _OUTPUT_RATES}
    # An array needs one weight for each lane and output channel, however many positions it covers.
    weight_growth = new.lanes * new.block[2] / (old.lanes * old.block[2])
    return derived | {key: _value(below, key) * weight_growth for key in _DECODE_RATES}


def _scaled_ram(below: Settings, size_bytes: int) -> dict[str, int]:
    growth, parts = size_bytes / _value(below, "local_ram_bytes"), {key: _value(below, key) for key in _RAM_PARTS}
    return {key: max(int(size * growth), min(size, 1)) for key, size in parts.items()}


def _micro_block(outputs: int) -> tuple[int, int, int]:
    # Like the Ethos-U: deep first, then across the plane once there are 8 channels to each position.
    height, width = next(
        (h, w) for h, w in ((2, 2), (1, 2), (1, 1)) if h * w == 1 or (outputs % (h * w) == 0 and outputs >= 8 * h * w)
    )
    return height, width, outputs // (height * width)


def _squarest(macs: int) -> _Array:
    columns = next(size for size in range(isqrt(macs), 0, -1) if macs % size == 0)
    return _Array(macs // columns, (1, 1, columns))
