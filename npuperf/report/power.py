"""Energy, power and battery life in words, for one model or several."""

from collections.abc import Iterator

from npuperf.estimation.rows import Totals
from npuperf.hardware import Config
from npuperf.report.figures import figure

# With more of the energy than this spent between invokes, the network is not what empties the battery.
_MOSTLY_WAITING = 0.5


def origin_of_power(config: Config) -> str:
    power = config.power
    if not config.is_metered:
        return f"first-order, at {config.names.technology}"
    readings = (
        f"{power.power_readings} reading{'' if power.power_readings == 1 else 's'}" if power.power_readings else ""
    )
    return ", from ".join(filter(None, (power.power_measured_at, readings))) or "from the power keys"


def power_sentences(summary: Totals, config: Config, *, has_rate: bool, of: str = "an inference") -> Iterator[str]:
    if summary["energy"] is None:
        yield f"Energy is not known, since {summary['power_reason']}, or measure it for `npuperf calibrate`."
        return
    energy, average = (figure(column, summary.get(column)) for column in ("energy", "average_power"))
    life = f"The battery lasts {figure('battery_life', summary['battery_life'])}" if summary["battery_life"] else ""
    if not has_rate:
        yield f"Energy: {energy} for {of}, and {average} flat out ({origin_of_power(config)})."
        if life:
            yield f"{life} like that. Pass --rate if it runs less often."
        return
    yield f"Energy: {energy} for {of} ({origin_of_power(config)}). Duty cycle: {summary['duty_cycle']:.1%}."
    if (share := summary["waiting_share"]) is None:
        yield f"The average power is not known, since {summary['power_reason']}."
        return
    waiting = figure("waiting_power", summary["waiting_power"])
    yield f"Average power: {average}. Inference takes {1 - share:.0%} of it, and waiting at {waiting} {share:.0%}."
    if life:
        yield f"{life}."
    if share > _MOSTLY_WAITING:
        cure = "Lower sleep_power" if config.power.sleep_watts is not None else "Sleep between invokes (sleep_power)"
        yield f"Waiting takes most of the energy, so a faster network will help little. {cure} instead."
