"""`npuperf compare`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from npuperf import api
from npuperf.cli.console import REQUIREMENT_NOT_MET, fail, note
from npuperf.cli.hardware_options import HardwareOptions, parse_assignments
from npuperf.cli.model_options import ModelOptions, PrecisionOption, naming, network_names
from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.hardware import Config, with_settings
from npuperf.report.plain import json_text

_PANEL = "Hardware of the second side"


def _is_saved(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def compare(
    before: Annotated[Path, Argument(help="A model, or a result saved with `estimate --format json`.")],
    after: Annotated[Path | None, Argument(help="Another of either. Default: the same model.")] = None,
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
    max_regression: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]LIMIT", help="Exit with 1 if the time, or a column, is worse by more, such as 5%."),
    ] = None,
    output_format: Annotated[Literal["text", "csv", "json"], Option("--format", help="What to print.")] = "text",
) -> None:
    """Show what changed between two models, two configs, or a saved result and a new run."""
    from npuperf.explore.regressions import parse_allowance
    from npuperf.report.comparison_text import comparison_csv, comparison_document, comparison_text

    if after is None and not (vs_config or vs_set):
        raise NpuperfError(
            "nothing to compare with: name a second file, or other hardware with --vs-config or --vs-set"
        )
    after, allowances = after or before, list(map(parse_allowance, max_regression or ()))
    if _is_saved(after) and (vs_config or vs_set or (_is_saved(before) and (hardware.files or hardware.settings))):
        raise NpuperfError(f"{after} is a saved result, so its hardware cannot be changed; name the model instead")
    first, changes = hardware.load(), parse_assignments(vs_set)
    second = api.load_config(vs_config, **changes) if vs_config else with_settings(first, changes)
    names = network_names([path for path in (before, after) if not _is_saved(path)])

    def side(path: Path, resolved: Config) -> Estimate | Path:
        if _is_saved(path):
            return path
        with naming(path):
            return api.estimate(reading.load(path, names.get(path)), resolved, precision=precision)

    comparison = api.compare(side(before, first), side(after, second))
    if output_format == "text":
        sys.stdout.write(comparison_text(comparison))
    else:
        for remark in comparison.notes:
            note(remark)
        is_csv = output_format == "csv"
        sys.stdout.write(comparison_csv(comparison) if is_csv else json_text(comparison_document(comparison)))
    breaches = list(filter(None, (allowance.breach(comparison) for allowance in allowances)))
    for breach in breaches:
        fail(breach)
    if breaches:
        raise Exit(REQUIREMENT_NOT_MET)
