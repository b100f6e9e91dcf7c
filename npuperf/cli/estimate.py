"""`npuperf estimate`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from typer import Exit, Option

from npuperf import api
from npuperf.cli.console import BAD_INPUT, REQUIREMENT_NOT_MET, note, note_stale
from npuperf.cli.gates import gate
from npuperf.cli.generation import GENERATION_COLUMNS, TokenOptions, report_generations
from npuperf.cli.hardware_options import HardwareOptions
from npuperf.cli.model_options import CpuOnly, ModelOptions, Models, PrecisionOption
from npuperf.cli.together import TogetherOptions, all_networks, by_network, report_together
from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.advice.search import Advice, advise_on
from npuperf.explore.requirements import Requirement, requirements_for
from npuperf.graph import Graph
from npuperf.pipeline import Estimator
from npuperf.report.advice_text import advice_lines
from npuperf.report.files import write_files
from npuperf.report.model_explorer import node_data, require_source_tflite
from npuperf.report.module_table import module_table_text, per_module_csv
from npuperf.report.pass_table import pass_table_text
from npuperf.report.plain import json_text
from npuperf.report.tables import as_document, per_pass_csv, summary_csv
from npuperf.report.text import summary_text
from npuperf.report.vela_layers import per_layer_csv
from npuperf.report.verdict import caveats_on_fit
from npuperf.rewrites.what_if import deployed

_option = partial(Option, rich_help_panel="Output")
_EXTRA_ENDINGS = (".html", ".xlsx", "_trace.json", ".json", "_per_module.csv", "_nodes_time.json")


class OutputOptions(NamedTuple):
    form: Annotated[Literal["text", "csv", "json"], _option("--format", help="What to print.")] = "text"
    output_dir: Annotated[Path | None, _option(help="Where files go. Default: output/, for text only.")] = None
    show_cpu_operations: Annotated[bool, _option("--show-cpu-operations", help="List CPU operators, and why.")] = False
    verbose_performance: Annotated[bool, _option("--verbose-performance", help="Print a table of passes.")] = False
    by_module: Annotated[
        int | None, _option(metavar="DEPTH", min=1, help="Add time up by module: 2 gives features.0, features.1...")
    ] = None
    advise: Annotated[bool, _option("--advise", help="Search all kinds of change for those that help.")] = False
    html: Annotated[bool, _option("--html", help="Write a report that works offline.")] = False
    xlsx: Annotated[bool, _option("--xlsx", help="Write an Excel workbook.")] = False
    trace: Annotated[bool, _option("--trace", help="Write a trace for Perfetto.")] = False
    model_explorer: Annotated[bool, _option("--model-explorer", help="Write node data for Model Explorer.")] = False

    @property
    def asks_for_details(self) -> bool:
        tables = self.show_cpu_operations, self.verbose_performance, self.by_module
        return any((*tables, self.advise, self.html, self.xlsx, self.trace))

    @property
    def folder(self) -> Path | None:
        return self.output_dir or (Path("output") if self.form == "text" else None)


def estimate(
    models: Models = None,
    *,
    hardware: HardwareOptions,
    reading: ModelOptions,
    precision: PrecisionOption = "auto",
    cpu_only: CpuOnly = False,
    require: Annotated[
        list[str] | None,
        Option(help="Exit with 1 unless this holds: 'inference_time<=5ms', fits or no-cpu-fallback; repeatable."),
    ] = None,
    sharing: TogetherOptions,
    npus: Annotated[
        list[str] | None,
        Option("--npu", metavar="MODEL=NPU", help="Which of a chip's NPUs runs it.", rich_help_panel="Several models"),
    ] = None,
    tokens: TokenOptions,
    output: OutputOptions,
) -> None:
    """Estimate a model's memory and time on an accelerator."""
    sharing.check()
    if npus and not sharing.together:
        raise NpuperfError("--npu is for models that share a board: add --together, or use --system-config")
    config = hardware.load(**sharing.settings)
    more_columns = sharing.columns or (GENERATION_COLUMNS if tokens.are_given else ())
    requirements = requirements_for(config, require or (), more_columns)
    if (output.html or output.xlsx or output.trace or output.by_module or output.model_explorer) and not output.folder:
        raise NpuperfError(f"--format {output.form} writes no files by itself: add --output-dir")

    if output.model_explorer and (tokens.are_given or sharing.together):
        raise NpuperfError("--model-explorer is for one call of one model: estimate each alone")
    if tokens.are_given:
        if sharing.together:
            raise NpuperfError("--together times one call of each model: leave it out, or --prompt-tokens")
        generations = tokens.generate(models, reading, config, precision, cpu_only)
        for step in (step for one in generations if one and output.asks_for_details for step in one.steps):
            _report(step, api.advise(step, full=True) if output.advise or output.html else None, output)
        report_generations(generations, requirements, output.form, output.folder)
    elif sharing.together:
        graphs, rates, arenas = all_networks(reading, models), sharing.rates_of(models), sharing.arenas or "separate"
        on_npus = by_network("--npu", "ethos-u55-128", npus or (), models)
        whole = api.estimate_together(
            graphs, config, rates=rates, arenas=arenas, precision=precision, cpu_only=cpu_only, npus=on_npus
        )
        for model in whole.models if output.asks_for_details else ():
            _report(model.estimate, api.advise(model.estimate, full=output.advise or output.html), output)
        report_together(whole, requirements, output.form, output.folder)
    else:

        def run(graph: Graph) -> tuple[Estimate, Advice | None]:
            if output.model_explorer:
                require_source_tflite(graph)
            # The advice goes on from the same plans.
            estimator = Estimator(deployed(graph, precision, config.npu.support.precisions), cpu_only=cpu_only)
            result = estimator.estimate(config)
            is_full = output.advise or output.html
            advice = advise_on(result, full=is_full, made_by=estimator) if is_full or output.form != "csv" else None
            _report(result, advice, output, graph)
            return result, advice

        _report_all(list(reading.each_network(models, run)), requirements, output)


def _report_all(
    outcomes: Sequence[tuple[Estimate, Advice | None] | None],
    requirements: Sequence[Requirement],
    output: OutputOptions,
) -> None:
    """Prints what covers every model, and applies the gates. A model that could not be estimated is None."""
    done = list(filter(None, outcomes))
    results = [result for result, _ in done]
    if done and output.form == "csv":
        sys.stdout.write(summary_csv(results))
    if done and output.form == "json":
        documents = [as_document(result, advice) for result, advice in done]
        sys.stdout.write(json_text(documents if len(outcomes) > 1 else documents[0]))

    are_met = gate((requirement, result.summary) for result in results for requirement in requirements)
    if len(done) < len(outcomes):
        raise Exit(BAD_INPUT)
    if not are_met:
        raise Exit(REQUIREMENT_NOT_MET)


def _report(result: Estimate, advice: Advice | None, output: OutputOptions, source: Graph | None = None) -> None:
    """Prints and writes what concerns one model alone."""
    text = summary_text(result, advice, cpu_operations=output.show_cpu_operations, lists_advice=output.advise)
    if output.form == "text":
        passes = pass_table_text(result) + "\n" if output.verbose_performance else ""
        print(passes + (module_table_text(result, output.by_module) + "\n" if output.by_module else "") + text)
    else:
        advised = advice_lines(result, advice) if advice and output.form == "csv" and output.advise else ()
        obstacles = [f"it does not run: {result.reason}"] if result.reason else []
        for remark in (*obstacles, *result.notes, *caveats_on_fit(result), *advised):
            note(f"{result.network}: {remark}")
    if folder := output.folder:
        extras = _extra_files(result, advice, output)
        if output.model_explorer and source:
            extras |= {
                f"_nodes_{what}.json": json_text(data) for what, data in node_data(result, source.operators).items()
            }
        files = {"_summary.csv": summary_csv([result]), "_per_pass.csv": per_pass_csv(result), "_summary.txt": text}
        files["_per-layer.csv"] = per_layer_csv(result)
        write_files({folder / f"{result.network}{ending}": content for ending, content in (files | extras).items()})
        if extras:
            note("wrote " + ", ".join(str(folder / f"{result.network}{ending}") for ending in extras))
        note_stale(folder / f"{result.network}{ending}" for ending in _EXTRA_ENDINGS if ending not in extras)


def _extra_files(result: Estimate, advice: Advice | None, output: OutputOptions) -> dict[str, str | bytes]:
    """By the ending of their names. Each is imported only when it is asked for."""
    files: dict[str, str | bytes] = {}
    if output.html and advice:
        from npuperf.report.estimate_page import estimate_html

        files[".html"] = estimate_html(result, advice)
    if output.xlsx:
        from npuperf.report.workbook import workbook_bytes

        files[".xlsx"] = workbook_bytes(result)
    if output.by_module:
        files["_per_module.csv"] = per_module_csv(result, output.by_module)
    if output.trace:
        from npuperf.report.trace import trace_document

        files["_trace.json"] = json_text(trace_document(result))
    if output.form == "json":
        files[".json"] = json_text(as_document(result, advice))
    return files
