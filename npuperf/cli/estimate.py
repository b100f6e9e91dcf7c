"""`npuperf estimate`."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from npuperf import api
from npuperf.cli.console import BAD_INPUT, REQUIREMENT_NOT_MET, fail, note
from npuperf.cli.hardware_options import HardwareOptions
from npuperf.cli.model_options import CpuOnly, ModelOptions, Models, PrecisionOption
from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.advice import Advice
from npuperf.explore.requirements import requirements_for
from npuperf.graph import Graph
from npuperf.report.advice_text import advice_lines
from npuperf.report.files import write_files
from npuperf.report.pass_table import pass_table_text
from npuperf.report.plain import json_text
from npuperf.report.tables import as_document, per_pass_csv, summary_csv
from npuperf.report.text import summary_text
from npuperf.report.trace import trace_document

_option = partial(Option, rich_help_panel="Output")


@dataclass(frozen=True)
class OutputOptions:
    form: Annotated[Literal["text", "csv", "json"], _option("--format", help="What to print.")] = "text"
    output_dir: Annotated[Path | None, _option(help="Where files go. Default: output/, for text only.")] = None
    show_cpu_operations: Annotated[bool, _option("--show-cpu-operations", help="List CPU operators, and why.")] = False
    verbose_performance: Annotated[bool, _option("--verbose-performance", help="Print a table of passes.")] = False
    advise: Annotated[bool, _option("--advise", help="Search all kinds of change for those that help.")] = False
    html: Annotated[bool, _option("--html", help="Write a report that works offline.")] = False
    xlsx: Annotated[bool, _option("--xlsx", help="Write an Excel workbook.")] = False
    trace: Annotated[bool, _option("--trace", help="Write a trace for Perfetto.")] = False

    @property
    def folder(self) -> Path | None:
        return self.output_dir or (Path("output") if self.form == "text" else None)


def estimate(
    models: Models = None,
    *,
    hardware: HardwareOptions,
    reading: ModelOptions,
    precision: PrecisionOption = "int8",
    cpu_only: CpuOnly = False,
    require: Annotated[
        list[str] | None,
        Option(help="Exit with 1 unless this holds: 'inference_time<=5ms', fits or no-cpu-fallback; repeatable."),
    ] = None,
    output: OutputOptions,
) -> None:
    """Estimate a model's memory and time on an accelerator."""
    config = hardware.load()
    requirements = requirements_for(config, require or ())
    if (output.html or output.xlsx or output.trace) and not output.folder:
        raise NpuperfError(f"--format {output.form} writes no files by itself: add --output-dir")

    def run(graph: Graph) -> tuple[Estimate, Advice | None]:
        result = api.estimate(graph, config, precision=precision, cpu_only=cpu_only)
        is_full = output.advise or output.html
        advice = api.advise(result, full=is_full) if is_full or output.form != "csv" else None
        _report(result, advice, output)
        return result, advice

    outcomes = list(reading.each_network(models, run))
    done = list(filter(None, outcomes))
    results = [result for result, _ in done]
    if done and output.form == "csv":
        sys.stdout.write(summary_csv(results))
    if done and output.form == "json":
        documents = [as_document(result, advice) for result, advice in done]
        sys.stdout.write(json_text(documents if len(outcomes) > 1 else documents[0]))

    unmet = [(result, one) for result in results for one in requirements if not one.holds(result.summary)]
    for result, requirement in unmet:
        fail(f"{result.network}: {requirement.shortfall(result.summary)}")
    if len(done) < len(outcomes):
        raise Exit(BAD_INPUT)
    if unmet:
        raise Exit(REQUIREMENT_NOT_MET)


def _report(result: Estimate, advice: Advice | None, output: OutputOptions) -> None:
    """Prints and writes what concerns one model alone."""
    text = summary_text(result, advice, cpu_operations=output.show_cpu_operations)
    if output.form == "text":
        print((pass_table_text(result) + "\n" if output.verbose_performance else "") + text)
    else:
        shows_advice = output.form == "csv" and output.advise
        for remark in (*result.notes, *(advice_lines(result, advice) if advice and shows_advice else ())):
            note(f"{result.network}: {remark}")
    if folder := output.folder:
        extras = _extra_files(result, advice, output)
        files = {"_summary.csv": summary_csv([result]), "_per_pass.csv": per_pass_csv(result), "_summary.txt": text}
        write_files({folder / f"{result.network}{ending}": content for ending, content in (files | extras).items()})
        if extras:
            note("wrote " + ", ".join(str(folder / f"{result.network}{ending}") for ending in extras))


def _extra_files(result: Estimate, advice: Advice | None, output: OutputOptions) -> dict[str, str | bytes]:
    """By the ending of their names. The libraries behind the first two are slow to load."""
    files: dict[str, str | bytes] = {}
    if output.html and advice:
        from npuperf.report.estimate_page import estimate_html

        files[".html"] = estimate_html(result, advice)
    if output.xlsx:
        from npuperf.report.workbook import workbook_bytes

        files[".xlsx"] = workbook_bytes(result)
    if output.trace:
        files["_trace.json"] = json_text(trace_document(result))
    if output.form == "json":
        files[".json"] = json_text(as_document(result, advice))
    return files
