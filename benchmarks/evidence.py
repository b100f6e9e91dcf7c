"""Works out what a set of measured runs covers, and writes that into the Ethos-U's configs.

The other devices' fits call this too, so that one rule stands behind every range.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from fitting import checks_of, find_model, options, rows, write_values
from measured import measured_runs

import npuperf
from npuperf.hardware import with_settings
from npuperf.hardware.validation import WorkKind
from npuperf.pipeline import Estimator

# Work that took less of every run than this could be far out without the runs showing it.
REAL_SHARE = 0.2
# The U65 has the U55's engine, and inherits what is written there.
SECTIONS = {"ethos-u55": "Accelerator.ethos-u55-256", "ethos-u85": "Accelerator.ethos-u85-512"}
RANGE_HEADINGS = ("Given a range", "Range holds", "Median width")


def _shares(estimate: npuperf.Estimate) -> Counter[str]:
    seconds = Counter({WorkKind.HOST_OVERHEAD.value: estimate.summary["host_overhead_time"]})
    for row in estimate.pass_rows:
        seconds.update(dict.fromkeys(row["work_kinds"].split(), row["time"]))
    return Counter({kind: time / estimate.inference_time for kind, time in seconds.items()})


def _largest(estimate: npuperf.Estimate, column: str) -> int:
    """The size that passes which took a real share of the run all reach."""
    passes = sorted((row[column], row["time"]) for row in estimate.pass_rows if row["placement"] == "NPU")[::-1]
    reached = np.cumsum([time for _, time in passes]) >= REAL_SHARE * estimate.inference_time
    return passes[reached.argmax()][0] if reached.any() else 0


def coverage_of(estimates: Sequence[npuperf.Estimate]) -> dict[str, str]:
    shares = list(map(_shares, estimates))
    return {
        "unmeasured_work": ", ".join(kind for kind in WorkKind if max(one[kind] for one in shares) < REAL_SHARE),
        "most_map_bytes": str(max(_largest(one, "largest_map_bytes") for one in estimates)),
        "most_layer_weight_bytes": str(max(_largest(one, "encoded_weight_bytes") for one in estimates)),
    }


def range_cells(
    estimates: Sequence[npuperf.Estimate], families: Sequence[str], left_out: np.ndarray, counted: np.ndarray
) -> tuple[str, ...]:
    """For `RANGE_HEADINGS`. Each run's range comes from the other families alone: their errors, and what they cover."""
    percents, names = np.full(len(estimates), np.nan), np.array(families)
    for family in dict.fromkeys(names[counted]):
        others = [one for one, name in zip(estimates, families, strict=True) if name != family]
        settings = coverage_of(others) | checks_of(left_out[names != family])
        for at in np.flatnonzero((names == family) & counted):
            result = Estimator(estimates[at].graph).estimate(with_settings(estimates[at].config, settings))
            percents[at] = result.summary["expected_error_percent"] or np.nan
    given = ~np.isnan(percents)
    holding = (100 * np.abs(left_out[given]) <= percents[given]).sum()
    width = f"{np.median(percents[given]):.0f}%" if given.any() else ""
    return f"{given.sum()} of {counted.sum()}", f"{holding} of {given.sum()}", width


def _on_board(row: Mapping[str, str], find: Callable[[str], object]) -> npuperf.Estimate:
    flags = ("accelerator_config", "system_config", "memory_mode", "optimise", "arena_cache_size")
    return npuperf.estimate(
        find(row["model"]), npuperf.load_config(row["config"], **{one: row[one] or None for one in flags})
    )


def main() -> None:
    asked = options(__doc__)
    estimates = [npuperf.estimate(run.graph, run.config) for run in measured_runs(asked.models)]
    on_boards = (row for row in rows("board_measurements.csv") if not row["unexplained"])
    estimates += [_on_board(row, lambda name: find_model(asked.models, name)) for row in on_boards]
    for rules, section in SECTIONS.items():
        coverage = coverage_of([one for one in estimates if one.config.npu.support.operator_rules == rules])
        print(rules, *(f"{key}={value}" for key, value in coverage.items()), sep="\n  ")
        if asked.write:
            write_values(f"{rules}.ini", section, coverage)


if __name__ == "__main__":
    main()
