"""Fits each host's costs to measured operators and networks, and reports the error with each family left out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from fitting import (
    Misses,
    checks_of,
    errors_at,
    find_model,
    fit,
    fits_without,
    left_out_errors,
    options,
    rows,
    write_table,
    write_values,
)
from markdown_table import table

import npuperf
from npuperf.cost.cpu import COST_KEYS, CpuWork, cpu_cycles, total_work
from npuperf.graph import Constant, DType, Operator, Tensor
from npuperf.hardware import Points
from npuperf.runtimes import cpu_work

T = TypeVar("T")

# Round first guesses, in cycles, for the costs that each host's measurements can show.
_LAYERS = ("conv_mac", "depthwise_mac", "dense_mac", "requantise")
STARTS = {
    "cortex-m33": dict(zip(_LAYERS, (3, 4, 3, 30), strict=True))
    | {"patch": 60, "pool": 7, "sigmoid": 600, "softmax": 600, "reduce": 100, "convert": 30, "dequantise": 60}
    | {"pad": 25, "copy_byte": 4, "dispatch": 600},
    "cortex-m55": dict(zip(_LAYERS, (0.25, 1, 0.5, 15), strict=True))
    | {"patch": 30, "pool": 2, "add": 15, "multiply": 5, "softmax": 200, "dispatch": 500},
    "cortex-m85": dict(zip(_LAYERS, (0.2, 1, 0.5, 15), strict=True)),
    "cortex-a55": dict(zip(_LAYERS, (0.12, 0.5, 0.5, 3), strict=True))
    | {"patch": 20, "add": 3, "prelu": 40, "interpolate": 60, "convert": 2},
    "cortex-a53": {"conv_mac": 0.25, "depthwise_mac": 1, "requantise": 4, "patch": 20, "interpolate": 60},
    "cortex-m7-st": dict(zip(_LAYERS, (1, 4, 2, 15), strict=True)) | {"patch": 30},
}
# Too few networks were run on these to fit each cost. They take those of the same library on another core, times this.
SLOWER_CORES = {"cortex-m7-st": {"cortex-m33-st": 1.5, "cortex-m4-st": 1.7}}
ST_BOARDS = "stm32-mcu.ini"
# A CPU does the same work in the same cycles, but for its compiler and its flash.
SCATTER = 0.05
_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


class Run(NamedTuple):
    name: str
    # Empty for a single operator.
    family: str
    work: CpuWork
    cycles: float
    config: npuperf.Config
    # The invoke's own, and the waits for external memory.
    fixed_cycles: float = 0


def config_of(row: Mapping[str, str]) -> npuperf.Config:
    """A run that names no board had its weights on the chip, or in DRAM under Linux. The SRAM stands in for both."""
    if system := row.get("system_config"):
        return npuperf.load_config(ST_BOARDS, system_config=system)
    return npuperf.load_config(
        "ethos-u55.ini", memory_mode="Sram_Only", host=row["host"], cpu_clock=row.get("clock_hz")
    )


def operator_run(row: Mapping[str, str]) -> Run:
    kind = row["operator"]

    def tensor(shape: str, is_float: bool, is_constant: bool = False) -> Tensor:
        sizes, dtype = tuple(map(int, shape.split("x"))), DType.FLOAT32 if is_float else DType.INT8
        return Tensor(shape, sizes, dtype, constant=Constant(None) if is_constant else None)

    first, *others = row["input_shapes"].split()
    inputs = (tensor(first, kind == "QUANTIZE"), *(tensor(shape, False, kind in _WITH_WEIGHTS) for shape in others))
    window = map(int, (row["window"] or "1x1").split("x"))
    attributes = dict(zip(("filter_height", "filter_width"), window, strict=True))
    operator = Operator(kind, inputs, (tensor(row["output_shape"], kind == "DEQUANTIZE"),), attributes)
    return Run(f"{kind} {first}", "", cpu_work(operator), float(row["cycles"]), config_of(row))


def network_run(row: Mapping[str, str], models: Sequence[Path]) -> Run:
    config, clock_hz = config_of(row), float(row["clock_hz"])
    result = npuperf.estimate(find_model(models, row["model"]), config, cpu_only=config.has_npu)
    work = total_work(map(cpu_work, result.graph.operators))
    fixed_cycles = result.inference_time * clock_hz - cpu_cycles([work], Points(config)).item()
    return Run(row["id"], row["family"], work, float(row["invoke_ms"]) / 1000 * clock_hz, config, fixed_cycles)


def costs_of(host: str, values: Mapping[str, T]) -> dict[str, T]:
    """By key. `values` has the library's costs, and the factor for each slower core."""
    return {
        f"cpu_{kind}_cycles": cost * values.get(host, 1) for kind, cost in values.items() if kind in CpuWork._fields
    }


def misses_of(runs: Sequence[Run]) -> Misses:
    def miss(run: Run, values: Mapping[str, np.ndarray]) -> np.ndarray:
        costs = costs_of(run.config.names.host, values)
        loops = zip(run.work, COST_KEYS, strict=True)
        cycles = sum(trips * costs.get(key, run.config.value(key)) for trips, key in loops if trips or key in costs)
        return np.log((cycles + run.fixed_cycles) / run.cycles)

    return lambda values: np.array([miss(run, values) for run in runs])


def main() -> None:
    asked, report, everything = options(__doc__), [], []
    for library, costs in STARTS.items():
        factors = SLOWER_CORES.get(library, {})
        hosts, start = (library, *factors), costs | factors
        runs = [operator_run(row) for row in rows("cpu_operator_measurements.csv") if row["host"] in hosts]
        runs += [network_run(row, asked.models) for row in rows("host_measurements.csv") if row["host"] in hosts]
        misses, families = misses_of(runs), [run.family for run in runs]
        values = fit(misses, start, np.ones(len(runs), bool), SCATTER)
        fitted = errors_at(misses, values)
        left_out = left_out_errors(misses, fits_without(misses, start, families, SCATTER), families)
        print(f"[Host.{library}]", *(f"{kind}={value:.3g}" for kind, value in values.items()))
        for run, error, unseen in zip(runs, fitted, left_out, strict=True):
            print(f"  {run.name:48} {error:+5.0%}" + (f"   left out {unseen:+5.0%}" if run.family else ""))
        errors = np.abs([pair for run, *pair in zip(runs, fitted, left_out, strict=True) if run.family])
        everything.append(errors)
        report.append((", ".join(hosts), len(runs) - len(errors), errors))
        file = ST_BOARDS if factors else "parts.ini"
        for host in hosts if asked.write else ():
            write_values(file, f"Host.{host}", {key: f"{one:.3g}" for key, one in costs_of(host, values).items()})
        if asked.write and factors:
            write_values(file, f"Host.{library}", checks_of(left_out))
    report.append(("All", sum(operators for _, operators, _ in report), np.vstack(everything)))
    header = ("Host", "Operators", "Networks", "Mean error, fitted", "Mean error, family left out", "Worst, left out")
    lines = [
        (*counts, len(one), *(f"{x:.1%}" for x in (*one.mean(axis=0), one[:, 1].max()))) for *counts, one in report
    ]
    print(table(header, lines))
    if asked.write:
        write_table("reports/checks.md", table(header, lines))


if __name__ == "__main__":
    main()
