"""Derives a whole accelerator from its size, by scaling the one that it starts from."""

from collections.abc import Collection, Mapping, Sequence
from math import isqrt, prod
from typing import Any, NamedTuple

from npuperf.errors import ConfigError
from npuperf.hardware.ini import Setting, Settings
from npuperf.hardware.keys import KEYS
from npuperf.hardware.npu import Datapath
from npuperf.hardware.physical import superseded

# From U85-128 to U85-2048, 16 times the MACs come with 10 times the local RAM.
RAM_GROWTH_EXPONENT = 0.83
_KIB = 1024
_OUTPUT_RATES = ("output_cycles", "table_cycles", "add_cycles", "mul_cycles", "max_pool_cycles", "wide_cycles")
_DECODE_RATES = ("weight_decode_rate", "fast_weight_decode_rate")
_RAM_PARTS = ("reserved_ram_bytes", "ifm_granule_bytes", "accumulator_granule_bytes")
_SIZING_KEYS = ("macs", "array_rows", "array_columns")


class _Array(NamedTuple):
    lanes: int
    block: tuple[int, int, int]

    @property
    def macs(self) -> int:
        return self.lanes * prod(self.block)


def with_layer(below: Settings, layer: Mapping[str, Setting]) -> Settings:
    """`layer` on top of `below`. What its sizing keys imply goes between the two, so that explicit keys win."""
    replaced = superseded(layer)
    below = {key: setting for key, setting in below.items() if key not in replaced} if replaced else below
    above = below | dict(layer)
    if "local_ram_bytes" in layer and "local_ram_bytes" in below:
        granules = _scaled_ram(below, _value(above, "local_ram_bytes"))
        above |= _derived(granules, ["local_ram_bytes"]) | dict(layer)
    asked = [key for key in _SIZING_KEYS if key in layer]
    if not asked:
        return above

    old = _Array(_value(below, "ifm_lanes"), _value(below, "micro_blocks")[0])
    new = _array_asked_for(old, above, layer)
    if "macs" in layer and _value(above, "macs") != (built := _value(above, "cores") * new.macs):
        raise ConfigError(f"macs={_value(above, 'macs')}, but the array described has {built}; leave macs out")
    if new == old or (new.macs == old.macs and asked == ["macs"]):
        return above
    derived = _scaled_datapath(old, new, below, above)
    if "local_ram_bytes" not in layer:
        grown_kib = _value(below, "local_ram_bytes") * (new.macs / old.macs) ** RAM_GROWTH_EXPONENT / _KIB
        size_bytes = max(4, round(grown_kib)) * _KIB
        derived |= {"local_ram_bytes": size_bytes, **_scaled_ram(below, size_bytes)}
    return above | _derived(derived, asked) | dict(layer)


def without_ram_size(npu: Datapath) -> Datapath:
    """Equal for NPUs that differ only in how much local RAM they have."""
    ram = npu.ram.model_copy(update=dict.fromkeys(("local_ram_bytes", *_RAM_PARTS), 0))
    return npu.model_copy(update={"ram": ram})


def _value(settings: Settings, key: str) -> Any:
    try:
        return KEYS[key].parse(settings[key].value)
    except ConfigError as error:
        raise ConfigError(f"{settings[key].origin}: {error}") from None


def _derived(values: Mapping[str, object], sources: Sequence[str]) -> Settings:
    return {key: Setting(value, f"derived from {' and '.join(sources)}") for key, value in values.items()}


def _array_asked_for(old: _Array, above: Settings, stated: Collection[str]) -> _Array:
    lanes = _value(above, "array_rows" if "array_rows" in stated else "ifm_lanes")
    if "array_rows" in stated or "array_columns" in stated:
        return _Array(lanes, (1, 1, _value(above, "array_columns") if "array_columns" in stated else prod(old.block)))
    if "micro_blocks" in stated:
        return _Array(lanes, _value(above, "micro_blocks")[0])
    macs, cores = _value(above, "macs"), _value(above, "cores")
    is_grid = old.block[:2] == (1, 1) and lanes >= old.block[2] and lanes > 8
    if is_grid or _value(above, "dataflow") != "block":
        return _Array(*_plain_array(macs, cores))
    return _Array(lanes, _micro_block(macs, cores, lanes))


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


def _micro_block(macs: int, cores: int, lanes: int) -> tuple[int, int, int]:
    outputs, left_over = divmod(macs, cores * lanes)
    if left_over:
        raise ConfigError(f"macs={macs} is not a multiple of cores x ifm_lanes = {cores * lanes}; round it to one")
    # Like the Ethos-U: deep first, then across the plane once there are 8 channels to each position.
    height, width = next(
        (h, w) for h, w in ((2, 2), (1, 2), (1, 1)) if h * w == 1 or (outputs % (h * w) == 0 and outputs >= 8 * h * w)
    )
    return height, width, outputs // (height * width)


def _plain_array(macs: int, cores: int) -> tuple[int, tuple[int, int, int]]:
    """Rows and columns, as near to a square as the number allows."""
    if macs % cores:
        raise ConfigError(f"macs={macs} is not a multiple of cores={cores}; round it to one")
    per_core = macs // cores
    columns = next(size for size in range(isqrt(per_core), 0, -1) if per_core % size == 0)
    return per_core // columns, (1, 1, columns)
