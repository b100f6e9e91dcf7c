"""Memory speeds in bytes a second and in seconds, which stay put when the NPU's clock moves.

Timing counts in NPU cycles, so these are turned into `clock_scale` and cycles at each design's own clock.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from npuperf.errors import ConfigError
from npuperf.hardware.ini import Setting, Settings
from npuperf.hardware.keys import KEYS
from npuperf.hardware.system import Area
from npuperf.hardware.units import Duration

_LATENCIES = [f"{area}_{way}_latency" for area in Area for way in ("read", "write")]
_BANDWIDTH_OF = {f"{area}_clock_scale": f"{area}_bandwidth" for area in Area}


def superseded(layer: Collection[str]) -> set[str]:
    """A `clock_scale` replaces a bandwidth from an earlier layer. Within one layer the bandwidth wins."""
    return {bandwidth for scale, bandwidth in _BANDWIDTH_OF.items() if scale in layer} - set(layer)


def stated_durations(settings: Settings) -> dict[str, Duration]:
    values = {key: _parsed(key, settings) for key in _LATENCIES if key in settings}
    return {key: value for key, value in values.items() if isinstance(value, Duration)}


def in_cycles(
    value: Callable[[str], Any], with_bandwidth: Collection[Area], durations: Mapping[str, Duration]
) -> Iterator[tuple[str, Any]]:
    """The keys that follow from physical ones. `value` gives a key's number, or an array of them."""
    for area in with_bandwidth:
        beats_per_second = value(f"{area}_bandwidth") / (value(f"{area}_port_width") * value(f"{area}_ports_used"))
        yield f"{area}_clock_scale", beats_per_second / value("core_clock")
    for key, duration in durations.items():
        yield key, duration.seconds * value("core_clock")


def settings_in_cycles(settings: Settings, durations: Mapping[str, Duration]) -> Settings:
    if "core_clock" not in settings:
        return settings
    stated = [area for area in Area if f"{area}_bandwidth" in settings and _parsed(f"{area}_bandwidth", settings)]
    derived = in_cycles(lambda key: _parsed(key, settings), stated, durations)
    sources = {f"{area}_clock_scale": f"{area}_bandwidth" for area in stated}
    return settings | {key: Setting(number, settings[sources.get(key, key)].origin) for key, number in derived}


def _parsed(key: str, settings: Settings) -> Any:
    try:
        return KEYS[key].parse(settings[key].value)
    except ConfigError as error:
        raise ConfigError(f"{settings[key].origin}: {error}") from None
