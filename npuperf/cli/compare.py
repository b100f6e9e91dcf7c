"""`npuperf compare`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from npuperf import api
from npuperf.cli import hardware_options as hardware
from npuperf.cli import shapes
from npuperf.cli.attribution import naming
from npuperf.cli.console import note
from npuperf.cli.model_options import PrecisionOption, network_names
from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.hardware import Config
from npuperf.report.tables import json_text

_PANEL = "Hardware of the second side"


def _is_saved(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def compare(
    before: Annotated[Path, Argument(help="A model, or a result saved with `estimate --format json`.")],
    after: Annotated[Path | None, Argument(help="Another of either. Default: the same model.")] = None,
    config: hardware.Configs = None,
    accelerator_config: hardware.AcceleratorConfig = None,
    system_config: hardware.SystemConfig = None,
    memory_mode: hardware.MemoryMode = None,
    optimise: hardware.Optimise = None,
    arena_cache_size: hardware.ArenaCacheSize = None,
    host: hardware.Host = None,
    settings: hardware.Settings = None,
    vs_config: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Its config; the first side's flags then do not apply.", rich_help_panel=_PANEL),
    ] = None,
    vs_set: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Override a key for it alone.", rich_help_panel=_PANEL)
    ] = None,
    dims: shapes.Dims = None,
    input_shapes: shapes.InputShapes = None,
    plugins: shapes.Plugins = None,
    precision: PrecisionOption = "int8",
    output_format: Annotated[Literal["text", "csv", "json"], Option("--format", help="What to print.")] = "text",
) -> None:
    """Show what changed between two models, two configs, or a saved result and a new run."""
    from npuperf.report.comparison_text import comparison_csv, comparison_document, comparison_text

    if after is None and not (vs_config or vs_set):
        raise NpuperfError(
            "nothing to compare with: name a second file, or other hardware with --vs-config or --vs-set"
        )
    after = after or before
    asked = hardware.overrides(
        settings,
        accelerator_config=accelerator_config,
        system_config=system_config,
        memory_mode=memory_mode,
        optimise=optimise,
        arena_cache_size=arena_cache_size,
        host=host,
    )
    if _is_saved(after) and (vs_config or vs_set or (_is_saved(before) and (config or asked))):
        raise NpuperfError(f"{after} is a saved result, so its hardware cannot be changed; name the model instead")
    first = hardware.config_from(config, asked)
    second = hardware.config_from(vs_config or config, ({} if vs_config else asked) | hardware.overrides(vs_set))
    names = network_names([path for path in (before, after) if not _is_saved(path)])

    def side(path: Path, resolved: Config) -> Estimate | Path:
        if _is_saved(path):
            return path
        with naming(path):
            graph = replace(shapes.load(path, dims, input_shapes), name=names.get(path, path.stem))
            return api.estimate(graph, resolved, precision=precision)

    comparison = api.compare(side(before, first), side(after, second))
    if output_format == "text":
        sys.stdout.write(comparison_text(comparison))
        return
    for remark in comparison.notes:
        note(remark)
    sys.stdout.write(
        comparison_csv(comparison) if output_format == "csv" else json_text(comparison_document(comparison))
    )
