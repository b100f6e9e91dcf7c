"""Derives a whole accelerator from its size, by scaling the one that it starts from."""

from collections.abc import Mapping
from math import isqrt, prod
from typing import Any

from npuperf.errors import ConfigError
from npuperf.hardware.ini import Layer, Setting
from npuperf.hardware.keys import KEYS

# From U85-128 to U85-2048, 16 times the MACs come with 10 times the local RAM.
RAM_GROWTH_EXPONENT = 0.83
_KIB = 1024
_OUTPUT_RATES = ("output_cycles", "table_cycles", "add_cycles", "mul_cycles", "max_pool_cycles", "wide_cycles")
_DECODE_RATES = ("weight_decode_rate", "fast_weight_decode_rate")


def with_layer(below: Layer, layer: Mapping[str, Setting]) -> Layer:
    """`layer` on top of `below`. What its sizing keys imply goes between the two, so that explicit keys win."""
    above = below | dict(layer)

    def value(key: str, settings: Mapping[str, Setting] = above) -> Any:
        try:
            return KEYS[key].parse(settings[key].value)
        except ConfigError as error:
            raise ConfigError(f"{settings[key].origin}: {error}") from None

    if "local_ram_bytes" in layer and "local_ram_bytes" in below:
        growth = value("local_ram_bytes") / value("local_ram_bytes", below)
        granules = _scaled_ram({key: value(key, below) for key in _RAM_PARTS}, growth)
        origin = "derived from local_ram_bytes"
        above = below | {key: Setting(size, origin) for key, size in granules.items()} | dict(layer)
    asked = [key for key in ("macs", "array_rows", "array_columns") if key in layer]
    if not asked:
        return above

    old_block, old_lanes = value("micro_blocks", below)[0], value("ifm_lanes", below)
    lanes, cores = value("ifm_lanes"), value("cores")
    if asked != ["macs"]:
        lanes = value("array_rows") if "array_rows" in layer else lanes
        block = (1, 1, value("array_columns") if "array_columns" in layer else prod(old_block))
    elif "micro_blocks" in layer:
        block = value("micro_blocks")[0]
    elif value("dataflow") != "block" or (old_block[:2] == (1, 1) and lanes >= old_block[2] and lanes > 8):
        lanes, block = _plain_array(value("macs"), cores)
    else:
        block = _micro_block(value("macs"), cores, lanes)
    if "macs" in layer and value("macs") != (built := cores * lanes * prod(block)):
        raise ConfigError(f"macs={value('macs')}, but the array described has {built}; leave macs out")

    growth = lanes * prod(block) / (old_lanes * prod(old_block))
    if (lanes, block) == (old_lanes, old_block) or (growth == 1 and asked == ["macs"]):
        return above
    derived: dict[str, object] = {"micro_blocks": (block,), "depthwise_micro_blocks": (), "ifm_lanes": lanes}
    if lanes != old_lanes:
        derived |= {"depth_first_channels": lanes, "ifm_block_channels": max(lanes, value("ifm_block_channels"))}
    derived |= {key: value(key, below) / growth for key in _OUTPUT_RATES}
    # An array needs one weight for each lane and output channel, however many positions it covers.
    weight_growth = lanes * block[2] / (old_lanes * old_block[2])
    derived |= {key: value(key, below) * weight_growth for key in _DECODE_RATES}
    if "local_ram_bytes" not in layer:
        sizes = {key: value(key, below) for key in ("local_ram_bytes", *_RAM_PARTS)}
        sizes["local_ram_bytes"] = max(4, round(sizes["local_ram_bytes"] * growth**RAM_GROWTH_EXPONENT / _KIB)) * _KIB
        ram_growth = sizes["local_ram_bytes"] / value("local_ram_bytes", below)
        derived |= sizes | _scaled_ram({key: sizes[key] for key in _RAM_PARTS}, ram_growth)
    origin = f"derived from {' and '.join(asked)}"
    return above | {key: Setting(setting, origin) for key, setting in derived.items()} | dict(layer)


_RAM_PARTS = ("reserved_ram_bytes", "ifm_granule_bytes", "accumulator_granule_bytes")


def _scaled_ram(parts: Mapping[str, int], growth: float) -> dict[str, int]:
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
