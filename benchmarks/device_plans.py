"""Sets the plans for the STM32N6 and the Edge TPU beside what their vendors' compilers made."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from fitting import find_model, options, rows, write_table
from markdown_table import table

import npuperf

_KIB = 1024


def _memory_rows(find: Callable[[str], Path]) -> Iterator[tuple[str, ...]]:
    for row in rows("device_measurements.csv"):
        if row["flash_kib"]:
            result = npuperf.estimate(find(row["model"]), "stm32n6.ini")
            inside = result.summary["sram_memory_used"] + result.summary["l2_memory_used"]
            ours = inside, result.summary["dram_memory_used"], result.footprint.stored_bytes / _KIB
            theirs = (float(row[f"{name}_kib"]) for name in ("internal_ram", "external_ram", "flash"))
            pairs = (f"{one:,.0f} / {other:,.0f}" for one, other in zip(ours, theirs, strict=True))
            yield row["id"].removeprefix("n6_"), *pairs


def _program_rows(find: Callable[[str], Path]) -> Iterator[tuple[object, ...]]:
    """Of whole networks: the test layers of each kind would count one finding many times."""
    tests = {row["model"] for row in rows("device_measurements.csv") if row["kind"] == "layers"}
    for row in rows("edge_tpu_programs.csv"):
        result = npuperf.estimate(find(row["model"]), "coral-edge-tpu.ini")
        summary = result.summary
        if sorted(summary["cpu_operator_types"].split()) != sorted(row["host_operator_types"].split()):
            print(f"{row['model']}: the host has {summary['cpu_operator_types']}, not {row['host_operator_types']}")
        if row["model"] not in tests:
            weight_bytes = int(row["cached_parameter_bytes"]) + int(row["streamed_parameter_bytes"])
            yield (
                result.footprint.npu_constant_bytes / weight_bytes,
                summary["command_stream_bytes"] / int(row["instruction_bytes"]),
                summary["dram_feature_map_read_bytes"] / int(row["input_bytes"]),
                summary["dram_feature_map_write_bytes"] / int(row["output_bytes"]),
            )


def main() -> None:
    asked = options(__doc__)
    find = partial(find_model, asked.models)
    ratios = np.array(list(_program_rows(find))).T
    sizes = zip(("Weights", "Instructions", "Inputs", "Outputs"), ratios, strict=True)
    tables = (
        table(("KiB, ours / ST's", "RAM on chip", "PSRAM", "Flash"), _memory_rows(find)),
        table(
            ("Bytes, ours / Coral's", "Least", "Median", "Most"),
            ((name, *(f"{one:.2f}" for one in np.quantile(each, (0, 0.5, 1)))) for name, each in sizes),
        ),
    )
    for text in tables:
        print(text, end="\n\n")
        if asked.write:
            write_table("reports/devices.md", text)


if __name__ == "__main__":
    main()
