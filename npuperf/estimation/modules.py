"""Adds passes up by the part of the network that their names place them in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TypedDict

from npuperf.errors import NpuperfError
from npuperf.estimation.rows import PassRow


class ModuleRow(TypedDict):
    module: str
    passes: int
    cycles_total: int
    nn_macs: int
    time: float
    cpu_time: float


def module_of(name: str, depth: int) -> str:
    """PyTorch joins a path with dots, and TensorFlow and ONNX with slashes. After the last slash comes the operator."""
    path = name.lstrip("/").rpartition("/")[0] or name
    ends = [match.start() for match in re.finditer("[./]", path)]
    return path[: ends[depth - 1]] if depth <= len(ends) else path


def module_rows(passes: Iterable[PassRow], depth: int) -> list[ModuleRow]:
    """In the order in which the modules start."""
    if depth < 1:
        raise NpuperfError(f"modules are added up to a depth of 1 or more, not {depth}")
    groups = defaultdict(list)
    for row in passes:
        groups[module_of(row["name"], depth)].append(row)
    return [
        ModuleRow(
            module=module,
            passes=len(rows),
            cycles_total=sum(row["cycles_total"] for row in rows),
            nn_macs=sum(row["nn_macs"] for row in rows),
            time=sum(row["time"] for row in rows),
            cpu_time=sum((row["time"] for row in rows if row["placement"] == "CPU"), 0.0),
        )
        for module, rows in groups.items()
    ]
