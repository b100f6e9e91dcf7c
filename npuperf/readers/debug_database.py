"""The file that `vela --enable-debug-db` writes: XML, with a CSV table in each element."""

import csv
from collections import defaultdict
from dataclasses import replace
from itertools import count
from math import prod
from pathlib import Path
from xml.etree import ElementTree

from npuperf.errors import ModelError
from npuperf.graph import Graph, Operator
from npuperf.graph.compiled import NPU_RUN, SOURCE_LAYERS, SourceLayer, SourceLayers

_Tables = dict[str | None, list[dict[str, str]]]
_HOW_TO_MAKE = "Pass the NAME_debug.xml that `vela --enable-debug-db` wrote beside it"
_UNNAMED = "<unnamed>"
_NO_NAMES = (
    "the debug database lacks some layers' names, as it does from older Velas, or for a model with several subgraphs "
    "or no names: those passes are named for the source operator's type and its index in the source file"
)


def with_source_names(graph: Graph, path: str | Path) -> Graph:
    """Whether the database is this file's shows only when its commands are decoded."""
    if not graph.is_compiled:
        raise ModelError("it is not compiled, so its layers have their names already. Leave out --debug-db")
    notes: list[str] = []
    try:
        root = ElementTree.parse(path).getroot()
        tables = {table.get("name"): _rows(table.text or "") for table in root.iter("table")}
        streams = _streams(tables, notes)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, csv.Error, LookupError, TypeError, ValueError):
        raise ModelError(f"{path} is not a whole debug database. {_HOW_TO_MAKE}") from None
    positions = count()

    def named(operator: Operator) -> Operator:
        if operator.builtin != NPU_RUN:
            return replace(operator, bodies=tuple(map(with_names, operator.bodies)))
        # Streams are listed in the order of the runs, unless subgraphs come between them.
        at = next(positions)
        layers = SourceLayers(str(path), (*streams[at:], *streams[:at]))
        return replace(operator, attributes={**operator.attributes, SOURCE_LAYERS: layers})

    def with_names(body: Graph) -> Graph:
        return replace(body, operators=tuple(map(named, body.operators)))

    result = replace(with_names(graph), notes=(*graph.notes, *dict.fromkeys(notes)))
    if streams and not next(positions):
        raise ModelError(f"{path} is the debug database of another file: this one never uses the NPU. {_HOW_TO_MAKE}")
    return result


def _rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(filter(None, map(str.strip, text.split("\n")))))


def _elements(row: dict[str, str], shape: str) -> int:
    return prod(int(row.get(f"{shape}_{axis}") or 0) for axis in "nhwc")


def _streams(tables: _Tables, notes: list[str]) -> list[dict[int, SourceLayer]]:
    sources = {row["id"]: row for row in tables["source"]}
    source_of = {row["id"]: row["source_id"] for row in tables["optimised"]}
    # Each step of a layer is listed under the tensor that it writes, so the last has the layer's own name.
    names = {
        row["source_id"]: row["name"]
        for row in tables.get("perf", ())
        if not (row.get("name") or _UNNAMED).startswith(_UNNAMED)
    }
    sizes = {
        row["id"]: _elements(row, "ofm_slice") or _elements(row, "ofm_shape") or None
        for row in tables.get("perf_debug", ())
        # A step with strides writes only some of what its shape spans.
        if _elements(row, "ofm_strides") <= 1
    }
    streams: dict[str, dict[int, SourceLayer]] = defaultdict(dict)
    for row in tables.get("queue", ()):
        source = source_of.get(row["optimised_id"], "")
        if not (name := names.get(source, "")) and source in sources:
            name = f"{sources[source]['operator']}_{sources[source].get('ext_key', source)}"
            notes.append(_NO_NAMES)
        step = row.get("scheduled_id", "")
        streams[row["cmdstream_id"]][int(row["offset"])] = SourceLayer(name, step, sizes.get(step))
    return list(streams.values())
