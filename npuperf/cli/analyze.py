"""`npuperf analyze`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from npuperf.analysis import analyze as analyze_graph
from npuperf.backends.countable import countable
from npuperf.cli.console import note
from npuperf.cli.model_options import ModelOptions, naming
from npuperf.report.analysis import Grouping, analysis_csv, analysis_document, analysis_text, uncounted_notes
from npuperf.report.plain import json_text


def analyze(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model, in any format that `estimate` takes.")],
    reading: ModelOptions,
    op_costs: Annotated[
        str, Option(metavar="NAME|FILE", help="The table behind the weighted cost: default, x86 or a TOML file.")
    ] = "default",
    by: Annotated[Grouping, Option(help="What a row of the text or CSV table is.")] = "operator",
    output_format: Annotated[Literal["text", "csv", "json"], Option("--format", help="What to print.")] = "text",
) -> None:
    """Count a model's parameters, operations and bytes, whatever the hardware."""
    # Not by way of `api`, whose hardware description and scheduler take longer to import than most models to count.
    with naming(model):
        graph = reading.load(model)
        if graph.what_if:
            from npuperf.rewrites.what_if import countable_with_changes

            graph = countable_with_changes(graph)
        graph = countable(graph)
    analysis = analyze_graph(graph, op_costs=op_costs)
    if output_format == "text":
        sys.stdout.write(analysis_text(analysis, by))
        return
    for remark in (*analysis.notes, *uncounted_notes(analysis)):
        note(remark)
    sys.stdout.write(analysis_csv(analysis, by) if output_format == "csv" else json_text(analysis_document(analysis)))
