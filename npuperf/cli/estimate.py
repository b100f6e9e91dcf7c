"""`npuperf estimate`."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli import hardware_options as hardware
from npuperf.cli import shapes
from npuperf.cli.attribution import naming
from npuperf.cli.console import BAD_INPUT, complain, note
from npuperf.cli.model_options import CpuOnly, PrecisionOption, network_names
from npuperf.errors import ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.advice import Advice
from npuperf.graph import Graph
from npuperf.readers.example import example_network
from npuperf.report.advice_text import advice_lines
from npuperf.report.files import write_files
from npuperf.report.pass_table import pass_table_text
from npuperf.report.plain import printable
from npuperf.report.tables import as_document, json_text, per_pass_csv, summary_csv
from npuperf.report.text import summary_text
from npuperf.report.trace import trace_document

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
    advise: Annotated[
        bool, Option("--advise", help="Search all kinds of change for those that help.", rich_help_panel=_PANEL)
    ] = False,
    html: Annotated[bool, Option("--html", help="Write a report that works offline.", rich_help_panel=_PANEL)] = False,
    xlsx: Annotated[bool, Option("--xlsx", help="Write an Excel workbook.", rich_help_panel=_PANEL)] = False,
    trace: Annotated[bool, Option("--trace", help="Write a trace for Perfetto.", rich_help_panel=_PANEL)] = False,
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
    extras = [name for name, asked in {"html": html, "xlsx": xlsx, "trace": trace}.items() if asked]
    if output_format == "text":
        output_dir = output_dir or Path("output")
    elif extras and not output_dir:
        raise NpuperfError(f"--format {output_format} writes no files by itself: add --output-dir for --{extras[0]}")

    def load(path: Path | None, name: str) -> Graph:
        if path is None:
            return replace(example_network(), notes=("no model was named, so this is the built-in example network",))
        return replace(shapes.load(path, dims, input_shapes), name=name)

    names: dict[Path, str] | dict[None, str] = network_names(models) if models else {None: "example"}
    results: list[Estimate] = []
    documents = []
    for path, name in names.items():
        try:
            with naming(path):
                result = api.estimate(load(path, name), resolved, precision=precision, cpu_only=cpu_only)
                is_full = advise or html
                advice = api.advise(result, full=is_full) if is_full or output_format != "csv" else None
        except ModelError as error:
            complain(error)
            continue
        results.append(result)
        text = summary_text(result, advice, cpu_operations=show_cpu_operations)
        if output_format == "text":
            print((pass_table_text(result) + "\n" if verbose_performance else "") + text)
        else:
            for remark in result.notes:
                note(f"{name}: {remark}")
        if output_format == "csv" and advice and advise:
            sys.stderr.writelines(f"{printable(f'{name}: {line}')}\n" for line in advice_lines(result, advice))
        if output_format == "json":
            documents.append(as_document(result, advice))
        if output_dir:
            files = _extra_files(result, advice, extras)
            written = [str(output_dir / f"{name}{ending}") for ending in files]
            files |= {"_summary.csv": summary_csv([result]), "_per_pass.csv": per_pass_csv(result)}
            files |= {"_summary.txt": text} | ({".json": json_text(documents[-1])} if documents else {})
            write_files({output_dir / f"{name}{ending}": content for ending, content in files.items()})
            if written:
                note(f"wrote {', '.join(written)}")

    if results and output_format == "csv":
        sys.stdout.write(summary_csv(results))
    if documents:
        sys.stdout.write(json_text(documents if len(names) > 1 else documents[0]))
    if len(results) < len(names):
        raise Exit(BAD_INPUT)


def _extra_files(result: Estimate, advice: Advice | None, extras: Collection[str]) -> dict[str, str | bytes]:
    """By the ending of their names. The libraries behind them are slow to load."""
    files: dict[str, str | bytes] = {}
    if "html" in extras and advice:
        from npuperf.report.estimate_page import estimate_html

        files[".html"] = estimate_html(result, advice)
    if "xlsx" in extras:
        from npuperf.report.workbook import workbook_bytes

        files[".xlsx"] = workbook_bytes(result)
    if "trace" in extras:
        files["_trace.json"] = json_text(trace_document(result))
    return files
