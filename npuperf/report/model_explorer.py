"""Node data for Google's Model Explorer, which colours each operator of a .tflite file by it."""

from collections.abc import Mapping, Sequence

from npuperf.errors import ModelError
from npuperf.estimation import Estimate
from npuperf.estimation.rows import PassRow
from npuperf.graph import Graph, Operator, Tensor

_PALE, _RED, _BLUE = "#fff7e6", "#d7301f", "#2b6cb0"
_PLACES = {"NPU": "#9ecae1", "CPU": "#f4a3d8", "no pass": "#e5e5e5"}


def require_source_tflite(source: Graph) -> None:
    if source.is_compiled or source.file_bytes is None:
        raise ModelError("--model-explorer colours the operators of a source .tflite file: pass one, or use --html")
    names = [operator.outputs[0].name for operator in source.operators if operator.outputs]
    if len(set(names)) < len(names) or "" in names:
        raise ModelError("Model Explorer finds operators by their outputs' names, and these are not unique: use --html")


def node_data(estimate: Estimate, operators: Sequence[Operator]) -> dict[str, dict[str, object]]:
    """By what they show. The viewer finds each of the file's `operators` by the name of its first output."""
    named = [operator for operator in operators if operator.outputs]
    own: dict[str, list[PassRow]] = {operator.name: [] for operator in named}
    for row in estimate.pass_rows:
        # The passes of one operator are numbered after its name.
        own.get(row["name"], own.get(row["name"].rpartition("#")[0], [])).append(row)
    held_in = _holding_passes(named, own)
    microseconds = {one.name: round(1e6 * sum(row["time"] for row in own[one.name]), 2) for one in named}
    kib = {name: round(max(row["sram_used"] for row in rows) / 1024, 2) for name, rows in held_in.items()}
    places = {one.name: held_in[one.name][0]["placement"] if one.name in held_in else "no pass" for one in named}
    return {
        "time": _shaded("Time (us)", microseconds, _RED),
        "sram": _shaded("SRAM (KiB)", kib, _BLUE),
        "placement": {
            "name": "Placement",
            "results": {name: {"value": place, "bgColor": _PLACES[place]} for name, place in places.items()},
        },
    }


def _holding_passes(operators: Sequence[Operator], own: Mapping[str, list[PassRow]]) -> dict[str, list[PassRow]]:
    """An operator that is fused is in the pass that makes one of its inputs."""
    holding: dict[str, list[PassRow]] = {}
    making: dict[Tensor | None, list[PassRow]] = {}
    for operator in operators:
        before = (row for tensor in operator.inputs for row in making.get(tensor, ()))
        fused = [row for row in before if operator.type_name in row["operators"].split()[1:]]
        if passes := own.get(operator.name) or fused:
            holding[operator.name] = passes
            making.update(dict.fromkeys(operator.outputs, passes))
    return holding


def _shaded(name: str, values: Mapping[str, float], darkest: str) -> dict[str, object]:
    return {
        "name": name,
        "results": {tensor: {"value": value} for tensor, value in values.items()},
        "gradient": [{"stop": 0, "bgColor": _PALE}, {"stop": 1, "bgColor": darkest}],
    }
