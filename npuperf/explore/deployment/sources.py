"""The models that Vela can take, and what to do with the others."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import tflite

from npuperf.errors import ModelError
from npuperf.estimation import Estimate
from npuperf.explore.deployment.budgets import first_budgets
from npuperf.explore.deployment.settings import INI_NAME, VelaSettings
from npuperf.graph import Graph
from npuperf.pipeline import Estimator
from npuperf.readers import opened, parsed
from npuperf.readers.binding import Binding
from npuperf.readers.c_array import model_in
from npuperf.readers.identify import HEAD_BYTES, format_of
from npuperf.rewrites import deployable
from npuperf.rewrites.quantisation import is_quantised

_QUANTISE = "with full integer quantisation (int8, or int16 with 8-bit weights)"
_WRITE_INI = f"the same command with --ini-only writes that {INI_NAME}"


class SourceModel(NamedTuple):
    graph: Graph
    # The .tflite file.
    data: bytes
    # None if that is no file of its own: it came from memory, or from a C array.
    path: Path | None


def read_source(model: object, name: str | None, settings: VelaSettings) -> SourceModel:
    if isinstance(model, Graph):
        raise ModelError("Vela needs the model's file, and a Graph does not keep it: pass the path, or the bytes")
    with opened(model) as (data, path):
        file_format = format_of(path, data[:HEAD_BYTES])
        if file_format == "onnx":
            raise ModelError(f"Vela takes no ONNX. Convert it to .tflite {_QUANTISE}, for example with onnx2tf")
        contents = model_in(data) if file_format == "c" else data
        graph = parsed(contents, path, Binding())
        if graph.is_compiled:
            raise ModelError("it is compiled already. Deploy its source, or check it with `npuperf estimate`")
        if file_format in ("pt2", "tosa"):
            estimate = Estimator(deployable(graph)).estimate(settings.config)
            raise ModelError(_without_tflite_micro(estimate, settings, is_export=file_format == "pt2"))
        graph = deployable(replace(graph, name=name or graph.name), "as-is")
        if not is_quantised(graph):
            raise ModelError(f"it computes in floats, which Vela leaves to the CPU. Convert it again {_QUANTISE}")
        contents = bytes(contents)
        if tflite.Model.GetRootAs(contents).SignatureDefsLength() > 1:
            raise ModelError(
                "it has several signatures, which Vela would put in one arena, and TFLite Micro runs only the first. "
                "Convert each to a file of its own, and deploy those with --together"
            )
        return SourceModel(
            graph, contents, path if file_format == "tflite" and isinstance(model, str | PathLike) else None
        )


def _without_tflite_micro(estimate: Estimate, settings: VelaSettings, *, is_export: bool) -> str:
    (budget_bytes,) = first_budgets([estimate], settings, "separate")
    flags = settings.schedule_flags(settings.config.mode.optimise, budget_bytes)
    if is_export:
        return (
            f'a PyTorch model is deployed by ExecuTorch. Give it EthosUCompileSpec("{settings.npu}", system_config='
            f'"{settings.system_name}", memory_mode="{settings.mode_name}", extra_flags={json.dumps(flags)}, '
            f'config_ini="{INI_NAME}"); {_WRITE_INI}. Then check the .pte file with `npuperf estimate --require fits`'
        )
    return (
        "TFLite Micro cannot run what Vela makes of a TOSA graph. For a runtime of your own, run vela on it with "
        f"--config={INI_NAME} {' '.join((*settings.hardware_flags, *flags))}; {_WRITE_INI}"
    )
