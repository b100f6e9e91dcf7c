"""`npuperf estimate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli import hardware_options as hardware
from npuperf.cli import shapes
from npuperf.cli.console import BAD_INPUT, complain, note
from npuperf.cli.model_options import CpuOnly, PrecisionOption, network_names
from npuperf.errors import ModelError
from npuperf.estimation import Estimate
from npuperf.graph import Graph
from npuperf.readers.example import example_network
from npuperf.report.files import write_files
from npuperf.report.pass_table import pass_table_text
from npuperf.report.tables import as_document, json_text, per_pass_csv, summary_csv
from npuperf.report.text import summary_text

_PANEL = "Output"


def estimate(
    models: Annotated[
        list[Path] | None, Argument(metavar="[MODEL]...", help=".tflite or .onnx files. Default: a built-in example.")
    ] = None,
    config: hardware.Configs = None,
    accelerator_config: hardware.AcceleratorConfig = None,
    system_config: hardware.SystemConfig = None,
    memory_mode: hardware.MemoryMode = None,
    optimise: hardware.Optimise = None,
    arena_cache_size: hardware.ArenaCacheSize = None,
    host: hardware.Host = None,
    settings: hardware.Settings = None,
    dims: shapes.Dims = None,
    input_shapes: shapes.InputShapes = None,
    plugins: shapes.Plugins = None,
    precision: PrecisionOption = "int8",
    cpu_only: CpuOnly = False,
    output_format: Annotated[
        Literal["text", "csv", "json"], Option("--format", help="What to print.", rich_help_panel=_PANEL)
    ] = "text",
    output_dir: Annotated[
        Path | None, Option(help="Where files go. Default: output/, for text only.", rich_help_panel=_PANEL)
    ] = None,
    show_cpu_operations: Annotated[
        bool, Option("--show-cpu-operations", help="List CPU operators, with reasons.", rich_help_panel=_PANEL)
    ] = False,
    verbose_performance: Annotated[
        bool, Option("--verbose-performance", help="Print a table of passes.", rich_help_panel=_PANEL)
    ] = False,
) -> None:
    """Estimate a model's memory and time on an accelerator."""
    resolved = hardware.chosen_config(
        config,
        settings,
        accelerator_config=accelerator_config,
        system_config=system_config,
        memory_mode=memory_mode,
        optimise=optimise,
        arena_cache_size=arena_cache_size,
        host=host,
    )
    if output_format == "text":
        output_dir = output_dir or Path("output")

    def load(path: Path | None, name: str) -> Graph:
        if path is None:
            return replace(example_network(), notes=("no model was named, so this is the built-in example network",))
        return replace(shapes.load(path, dims, input_shapes), name=name)

    names: dict[Path, str] | dict[None, str] = network_names(models) if models else {None: "example"}
    results: list[Estimate] = []
    for path, name in names.items():
        try:
            result = api.estimate(load(path, name), resolved, precision=precision, cpu_only=cpu_only)
        except ModelError as error:
            complain(error if path is None or path.name in str(error) else ModelError(f"{path}: {error}"))
            continue
        results.append(result)
        text = summary_text(result, cpu_operations=show_cpu_operations)
        if output_format == "text":
            print((pass_table_text(result) + "\n" if verbose_performance else "") + text)
        else:
            for remark in result.notes:
                note(f"{name}: {remark}")
        if output_dir:
            files = {"_summary.csv": summary_csv([result]), "_per_pass.csv": per_pass_csv(result), "_summary.txt": text}
            if output_format == "json":
                files[".json"] = json_text(as_document(result))
            write_files({output_dir / f"{name}{ending}": content for ending, content in files.items()})

    if results and output_format == "csv":
        sys.stdout.write(summary_csv(results))
    if results and output_format == "json":
        documents = [as_document(result) for result in results]
        sys.stdout.write(json_text(documents if len(names) > 1 else documents[0]))
    if len(results) < len(names):
        raise Exit(BAD_INPUT)
