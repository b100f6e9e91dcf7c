"""`npuperf compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli.console import REQUIREMENT_NOT_MET, fail, note
from npuperf.cli.hardware_options import HardwareOptions, parse_assignments
from npuperf.cli.model_options import CpuOnly, ModelOptions, PrecisionOption, naming, network_names
from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.graph import Graph
from npuperf.hardware import Config, with_settings
from npuperf.pipeline import Estimator
from npuperf.report.plain import json_text

if TYPE_CHECKING:
    from npuperf.explore.comparison import Comparison

_PANEL = "Hardware of the second side"


def _is_saved(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def compare(
    before: Annotated[Path, Argument(help="A model, or a result saved with `estimate --format json`.")],
    after: Annotated[
        Path | None, Argument(help="Another of either, or the log of a run on a board. Default: the same model.")
    ] = None,
    *,
    hardware: HardwareOptions,
    vs_config: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Its config; the first side's flags then do not apply.", rich_help_panel=_PANEL),
    ] = None,
    vs_set: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Override a key for it alone.", rich_help_panel=_PANEL)
    ] = None,
    reading: ModelOptions,
    precision: PrecisionOption = "auto",
    cpu_only: CpuOnly = False,
    max_regression: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]LIMIT", help="Exit with 1 if the time, or a column, is worse by more, such as 5%."),
    ] = None,
    output_format: Annotated[Literal["text", "csv", "json"], Option("--format", help="What to print.")] = "text",
) -> None:
    """Show what changed between two models or configs, or how a board's log differs from the estimate."""
    from npuperf.explore.logs.reading import is_log
    from npuperf.explore.regressions import check_like_with_like, parse_allowance

    if after is None and not (vs_config or vs_set):
        raise NpuperfError(
            "nothing to compare with: name a second file, or other hardware with --vs-config or --vs-set"
        )
    if is_log(before):
        raise NpuperfError(f"{before} is a log: name the model that ran first, and its log second")
    after, allowances = after or before, list(map(parse_allowance, max_regression or ()))
    models = [path for path in (before, after) if not (_is_saved(path) or is_log(path))]
    if after not in models and (vs_config or vs_set):
        kind = "a saved result" if _is_saved(after) else "a log"
        raise NpuperfError(f"{after} is {kind}, so its hardware cannot be changed; name the model instead")
    if not models and (hardware.files or hardware.settings):
        raise NpuperfError(f"{before} is a saved result, so its hardware cannot be changed; name the model instead")
    first, changes = hardware.load(), parse_assignments(vs_set)
    second = api.load_config(vs_config, **changes) if vs_config else with_settings(first, changes)
    graphs = _graphs(models, reading)

    def side(path: Path, resolved: Config) -> Estimate | Path:
        if path not in graphs:
            return path
        with naming(path):
            return api.estimate(graphs[path], resolved, precision=precision, cpu_only=cpu_only)

    comparison = api.compare(side(before, first), side(after, second))
    if allowances and not vs_config:
        check_like_with_like(comparison, first, second, changes)
    breaches = list(filter(None, (allowance.breach(comparison) for allowance in allowances)))
    _print(comparison, output_format)
    for breach in breaches:
        fail(breach)
    if breaches:
        raise Exit(REQUIREMENT_NOT_MET)


def _graphs(paths: list[Path], reading: ModelOptions) -> dict[Path, Graph]:
    """`--outputs` is for the source models among them, and `--debug-db` for the last compiled one."""
    from npuperf.graph.cutting import ended_at
    from npuperf.readers.debug_database import with_source_names

    whole, names = reading._replace(outputs=None, debug_db=None), network_names(paths)
    graphs = {path: whole.load(path, names.get(path)) for path in dict.fromkeys(paths)}
    for path in [path for path, graph in graphs.items() if not graph.is_compiled] or graphs:
        with naming(path):
            graphs[path] = ended_at(graphs[path], reading.outputs or ())
    if reading.debug_db and graphs:
        path = max(reversed(graphs), key=lambda path: graphs[path].is_compiled)
        with naming(path):
            named = with_source_names(graphs[path], reading.debug_db)
            if all(graph.is_compiled for graph in graphs.values()):
                graphs[path] = named
            else:
                # Decoding checks the database. The source beside it has every name, and pairs better in order.
                Estimator(named)
    return graphs


def _print(comparison: "Comparison", output_format: str) -> None:
    from npuperf.explore.logs.comparison import LogComparison
    from npuperf.report.comparison_text import comparison_csv, comparison_document, comparison_text
    from npuperf.report.log_comparison import log_csv, log_document, log_text

    logged = comparison if isinstance(comparison, LogComparison) else None
    if output_format == "text":
        sys.stdout.write(log_text(logged) if logged else comparison_text(comparison))
        return
    for remark in comparison.notes:
        note(remark)
    if output_format == "json":
        sys.stdout.write(json_text(log_document(logged) if logged else comparison_document(comparison)))
        return
    for finding in logged.findings if logged else ():
        note(finding)
    sys.stdout.write(log_csv(logged) if logged else comparison_csv(comparison))
