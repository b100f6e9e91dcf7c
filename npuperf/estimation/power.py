"""Energy, power and battery life. On a board they come from readings, and on other designs from first-order prices."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from npuperf.cost.area import Silicon
from npuperf.cost.arrays import Array
from npuperf.cost.cpu import cpu_clock_hz
from npuperf.cost.energy import Usage, energy_joules, static_watts
from npuperf.cost.memory import peak_bytes_per_cycle
from npuperf.estimation.ledger import MOVES
from npuperf.estimation.run import Run
from npuperf.hardware import Area, Points

# A part that works for less of the time than this does not show in a reading, so its power need not be known.
VISIBLE_SHARE = 0.1
POWER_COLUMNS = ("energy", "average_power", "waiting_", "battery_life")
_PARTS = {"npu_power": "mac", "cpu_power": "cpu", "idle_power": "static"} | {f"{one}_power": one.column for one in Area}
_NO_SLEEP_POWER = "what the board draws between invokes is not known: set sleep_power"
_KINDS = ("mac", "local_ram", *(area.column for area in Area), "cpu", "static")


def usage_of(run: Run, seconds: Array) -> Usage:
    """`seconds` has a row for each pass, or else is their sum."""

    def like_seconds(by_pass: Array) -> Array:
        return by_pass if seconds.ndim > 1 else by_pass.sum(axis=0)

    counts = run.cycles, run.cpu_cycles, run.integer_macs, run.float_macs, run.local_ram_bytes
    cycles, cpu_cycles, integer_macs, float_macs, local_ram_bytes = map(like_seconds, counts)
    moved = {area: like_seconds(by_pass) for area, by_pass in by_area(run.moved_bytes).items()}
    return Usage(seconds, cycles, cpu_cycles, integer_macs, float_macs, local_ram_bytes, moved)


def by_area(moved_bytes: Array) -> dict[Area, Array]:
    """The totals among the rows of `MOVES`."""
    return {area: moved_bytes[MOVES.index((area, "total", "total"))] for area in Area}


def working_seconds(
    points: Points, npu_seconds: Array, cpu_seconds: Array, moved_bytes: Mapping[Area, Array]
) -> dict[str, Array]:
    """For how long each part of a board adds its power, by the key that states it."""
    memories = {
        f"{area}_power": moved_bytes[area] / peak_bytes_per_cycle(points, area) / points["core_clock"]
        for area in points.config.memories
    }
    return {"npu_power": npu_seconds, "cpu_power": cpu_seconds, **memories}


def _working_seconds(usage: Usage, points: Points) -> dict[str, Array]:
    npu_seconds, cpu_seconds = usage.cycles / points["core_clock"], usage.cpu_cycles / cpu_clock_hz(points)
    return working_seconds(points, npu_seconds, cpu_seconds, usage.moved_bytes)


def energy_by_kind(points: Points, usage: Usage, silicon: Silicon) -> dict[str, Array]:
    """On a board, a part whose power is not stated adds nothing here. `unknown_power` says where that matters."""
    if not points.config.is_metered:
        return energy_joules(points, usage, silicon)
    seconds = _working_seconds(usage, points) | {"idle_power": usage.seconds}
    joules = {_PARTS[key]: np.nan_to_num(points[key]) * time for key, time in seconds.items()}
    return dict.fromkeys(_KINDS, np.zeros(1)) | joules


def total_energy(points: Points, usage: Usage, silicon: Silicon) -> Array:
    return reduce(np.add, energy_by_kind(points, usage, silicon).values())


def unknown_power(usage: Usage, points: Points) -> Any:
    """For each point, why its energy is not known; empty text where it is."""
    reasons = np.full(points.size, "", object)
    if not points.config.is_metered:
        return reasons
    working = _working_seconds(usage, points)
    longer = np.maximum(working["npu_power"], working["cpu_power"])
    for key in ("npu_power", "cpu_power", *(f"{area}_power" for area in points.config.memories if area.is_external)):
        is_needed = (working[key] > VISIBLE_SHARE * usage.seconds) | (working[key] == longer)
        reasons[is_needed & np.isnan(points[key])] += f", {key}"
    idle = ", idle_power" if points.config.power.idle_watts is None else ""
    unset = [keys and f"no reading gives this board's power: set {(idle + keys)[2:]}" for keys in reasons]
    is_other_clock = np.isfinite(points["power_clock"]) & (points["power_clock"] != points["core_clock"])
    other_clock = "this board's power was read at another clock: set its power keys, and power_clock"
    return np.where(is_other_clock, other_clock, np.array(unset, object))


def power_columns(run: Run, seconds: Array) -> dict[str, Any]:
    points, usage = run.points, usage_of(run, seconds)
    reason = unknown_power(usage, points)
    known = np.where(reason == "", 1, np.nan)
    parts = {f"energy_{kind}": joules * known for kind, joules in energy_by_kind(points, usage, run.silicon).items()}
    energy = reduce(np.add, parts.values())
    awake = points["idle_power"]
    if not points.config.is_metered:
        awake = np.where(np.isnan(awake), static_watts(points, run.silicon.total_mm2), awake)
    waiting = np.where(np.isnan(points["sleep_power"]), awake, points["sleep_power"])
    rate = np.where(np.isnan(points["rate"]), 1 / np.where(seconds > 0, seconds, np.inf), points["rate"])
    duty_cycle = np.where(np.isnan(points["rate"]), 1, rate * seconds)
    return {"energy": energy, **parts, **over_time(energy * rate, duty_cycle, waiting, points["battery"], reason)}


def over_time(inference_watts: Any, duty_cycle: Any, waiting_watts: Any, battery_joules: Any, reason: Any) -> Any:
    """For one model or several. `inference_watts` is their energy in a second, and `reason` why that is not known."""
    asleep = np.where(duty_cycle < 1, (1 - duty_cycle) * waiting_watts, 0)
    average = np.where(duty_cycle > 1, np.nan, inference_watts + asleep)
    reason = np.where((reason == "") & np.isnan(asleep), _NO_SLEEP_POWER, reason)
    reason = np.where(duty_cycle > 1, "it cannot keep the rate", reason).astype(object)
    divisor = np.where(average > 0, average, np.nan)
    return {
        "average_power": average,
        "duty_cycle": duty_cycle,
        "waiting_power": waiting_watts,
        "waiting_share": asleep / divisor,
        "battery_life": battery_joules / divisor,
        "power_reason": reason,
    }
