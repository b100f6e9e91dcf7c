"""The speed of the constants' memory that Vela stages weights for, on an Ethos-U85.

Vela knows that memory only from the vendor's keys in the files. So neither a fitted bandwidth nor a flag changes it,
and one plan still serves every point of a sweep.
"""

from npuperf.errors import ConfigError
from npuperf.hardware.ini import Setting, Settings
from npuperf.hardware.keys import KEYS
from npuperf.hardware.library import ETHOS_FILES
from npuperf.hardware.system import Area
from npuperf.hardware.units import Duration

_KEYS = ("port_width", "ports_used", "clock_scale", "max_reads", "burst_length", "read_latency")


def with_planned_speed(settings: Settings) -> Settings:
    """A memory that is slower than the reference system's is planned for as it is, unless a file says otherwise."""
    try:
        rules, area, share = (
            KEYS[key].parse(settings[key].value) for key in ("operator_rules", "axi1_port", "nominal_reads_share")
        )
        width, ports, scale, reads, burst, latency = (
            KEYS[key].parse(settings[key].value) for key in (f"{area}_{name}" for name in _KEYS)
        )
    except (ConfigError, KeyError):
        # A key that is missing or wrong is named when the config is assembled.
        return settings
    key = f"nominal_{'dram' if area is Area.DRAM else 'flash'}_bytes_per_cycle"
    is_reference = rules == "ethos-u85" and settings[key].origin.startswith(ETHOS_FILES)
    # Vela reads no latency that is stated as a time.
    if not is_reference or area is Area.SRAM or isinstance(latency, Duration):
        return settings
    rate = min(width * ports * scale, share * reads * burst / max(latency, 1))
    if rate >= KEYS[key].parse(settings[key].value):
        return settings
    return settings | {key: Setting(round(rate, 6), f"derived from the keys of {area}")}
