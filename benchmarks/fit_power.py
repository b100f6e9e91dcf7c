"""Fits what the parts of each board draw to power_measurements.csv, and writes the table in docs/power.md."""

from itertools import groupby

import numpy as np
from fitting import find_model, options, rows, write_table, write_values
from markdown_table import table

import npuperf
from npuperf.explore.calibration.power import IDLE, Reading, fitted_watts, watts_of, working_shares

# First guesses. A board that has none starts from nothing.
STARTS = {"himax-we2.ini": {"npu_power": 0.02, "cpu_power": 0.01, "OffChipFlash_power": 0.02}}
HEADER = ("Board", "Readings", "The meter included", "Power's error, left out", "Energy's error, left out")


def main() -> None:
    asked, report = options(__doc__), []
    for (file, system), group in groupby(rows("power_measurements.csv"), lambda row: (row["config"], row["system"])):
        config, runs = npuperf.load_config(file, system_config=system), list(group)
        results = [npuperf.estimate(find_model(asked.models, row["model"]), config) for row in runs]
        joules = np.array([float(row["energy_mj"]) / 1000 for row in runs])
        watts = joules / [float(row["invoke_ms"]) / 1000 for row in runs]
        readings = [Reading(working_shares(result), one) for result, one in zip(results, watts, strict=True)]
        start = STARTS.get(file, {}) | ({IDLE: config.power.idle_watts} if config.power.idle_watts else {})
        # Each reading is of another family of networks.
        others = ([other for other in readings if other is not one] for one in readings)
        unseen = np.array(
            [watts_of(one.shares, fitted_watts(rest, start)) for one, rest in zip(readings, others, strict=True)]
        )
        errors = unseen / watts - 1, unseen * [result.inference_time for result in results] / joules - 1
        means = (f"{np.abs(one).mean():.0%}" for one in errors)
        report.append((config.system.board, len(runs), config.power.power_measured_at, *means))
        values = {key: f"{one * 1000:.3g}mW" for key, one in fitted_watts(readings, start).items() if key != IDLE}
        print(config.system.board, values)
        if asked.write:
            write_values(file, f"System_Config.{system}", values | {"power_readings": str(len(runs))})
    print(table(HEADER, report))
    if asked.write:
        write_table("docs/power.md", table(HEADER, report))


if __name__ == "__main__":
    main()
