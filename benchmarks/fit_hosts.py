"""Fits each host's costs to measured operators and networks, and reports the error with each family left out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fitting import (
    Misses,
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
from npuperf.cost.cpu import COST_KEYS, CpuWork, total_work
from npuperf.graph import Constant, DType, Operator, Tensor
from npuperf.rewrites import deployable
from npuperf.runtimes import cpu_work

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
}
# A CPU does the same work in the same cycles, but for its compiler and its flash.
SCATTER = 0.05
_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


class Run(NamedTuple):
    name: str
    # Empty for a single operator.
    family: str
    work: CpuWork
    cycles: float
    fixed_cycles: float = 0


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
    return Run(f"{kind} {first}", "", cpu_work(operator), float(row["cycles"]))


def network_run(row: Mapping[str, str], models: Sequence[Path], config: npuperf.Config) -> Run:
    graph, clock_hz = deployable(npuperf.load_model(find_model(models, row["model"]))), float(row["clock_hz"])
    work, cycles = total_work(map(cpu_work, graph.operators)), float(row["invoke_ms"]) / 1000 * clock_hz
    return Run(row["id"], row["family"], work, cycles, config.host.invoke_seconds * clock_hz)


def misses_of(runs: Sequence[Run], config: npuperf.Config) -> Misses:
    trips = np.array([run.work for run in runs], np.float64)
    measured, fixed = (np.array([[getattr(run, field)] for run in runs]) for field in ("cycles", "fixed_cycles"))

    def misses(values: Mapping[str, np.ndarray]) -> np.ndarray:
        costs = (values.get(kind, config.value(key)) for kind, key in zip(CpuWork._fields, COST_KEYS, strict=True))
        return np.log((trips @ np.array(np.broadcast_arrays(*costs)) + fixed) / measured)

    return misses


def main() -> None:
    asked, report, everything = options(__doc__), [], []
    for host, start in STARTS.items():
        config = npuperf.load_config("ethos-u55.ini", host=host)
        runs = [operator_run(row) for row in rows("cpu_operator_measurements.csv") if row["host"] == host]
        runs += [network_run(row, asked.models, config) for row in rows("host_measurements.csv") if row["host"] == host]
        misses, families = misses_of(runs, config), [run.family for run in runs]
        values = fit(misses, start, np.ones(len(runs), bool), SCATTER)
        fitted = errors_at(misses, values)
        left_out = left_out_errors(misses, fits_without(misses, start, families, SCATTER), families)
        print(f"[Host.{host}]", *(f"{kind}={value:.3g}" for kind, value in values.items()))
        for run, error, unseen in zip(runs, fitted, left_out, strict=True):
            print(f"  {run.name:40} {error:+5.0%}" + f"   left out {unseen:+5.0%}" * bool(run.family))
        errors = np.abs([pair for run, *pair in zip(runs, fitted, left_out, strict=True) if run.family])
        everything.append(errors)
        report.append((host, len(runs) - len(errors), errors))
        if asked.write:
            write_values("parts.ini", f"Host.{host}", {f"cpu_{k}_cycles": f"{v:.3g}" for k, v in values.items()})
    report.append(("All", sum(operators for _, operators, _ in report), np.vstack(everything)))
    header = ("Host", "Operators", "Networks", "Mean error, fitted", "Mean error, family left out", "Worst, left out")
    lines = [
        (*counts, len(one), *(f"{x:.1%}" for x in (*one.mean(axis=0), one[:, 1].max()))) for *counts, one in report
    ]
    print(table(header, lines))
    if asked.write:
        write_table("cpu.md", table(header, lines))


if __name__ == "__main__":
    main()
