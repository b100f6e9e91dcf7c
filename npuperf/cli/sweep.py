"""`npuperf sweep`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from npuperf import api
from npuperf.cli.console import BAD_INPUT, INTERRUPTED, REQUIREMENT_NOT_MET, complain, note, note_stale
from npuperf.cli.gates import echo_limits
from npuperf.cli.hardware_options import DEFAULT_CONFIG, HardwareOptions
from npuperf.cli.model_options import CpuOnly, ModelOptions, Models
from npuperf.cli.together import TogetherOptions
from npuperf.errors import NpuperfError
from npuperf.explore.sweeping.run import Sweep
from npuperf.explore.sweeping.space import CONFIG_AXIS
from npuperf.explore.sweeping.spec import Spec, read_spec
from npuperf.hardware.ini import DEFAULTS, locate, read_document
from npuperf.report.sweep_text import sweep_text
from npuperf.rewrites import Precision

_option = partial(Option, rich_help_panel="Sweep")


def sweep(
    models: Models = None,
    vary: Annotated[
        list[str] | None, _option(metavar="KEY=VALUES", help="a,b,c or start:stop:step or start:stop:x2.")
    ] = None,
    output: Annotated[Path | None, _option(help="A .csv or .parquet file.")] = None,
    spec: Annotated[Path | None, _option(help="A TOML file; flags add to it.")] = None,
    require: Annotated[list[str] | None, _option(help="Such as 'area<=1mm2', or 'kws:inference_time<=5ms'.")] = None,
    minimise: Annotated[str | None, _option(help="What the best point has least of. Default: inference_time.")] = None,
    pareto: Annotated[list[str] | None, _option(help="The front's objectives. Default: inference_time,area.")] = None,
    sample: Annotated[int | None, _option(help="Take this many points at random.")] = None,
    search: Annotated[int | None, _option(help="Look for the front in this many estimates.")] = None,
    seed: Annotated[int | None, _option(help="The seed of a sample or a search. Default: 0.")] = None,
    resume: Annotated[bool, _option("--resume", help="Go on with an interrupted sweep.")] = False,
    jobs: Annotated[int | None, _option(min=1, help="Processes. Default: all cores.")] = None,
    scheduler: Annotated[str | None, _option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    html: Annotated[bool, _option("--html", help="Write a page beside the output.")] = False,
    *,
    hardware: HardwareOptions,
    reading: ModelOptions,
    sharing: TogetherOptions,
    precision: Annotated[Precision | None, Option(help="What the model runs in, as for `estimate`.")] = None,
    cpu_only: CpuOnly = False,
) -> None:
    """Estimate models over a grid of designs, and find the best ones."""
    migration_notes: list[str] = []
    written = read_spec(spec, migration_notes) if spec else Spec()
    if not (output := output or (Path(written.output) if written.output else None)):
        raise NpuperfError("a sweep needs a file for its rows: add --output FILE.csv")
    axes = _axes(written, vary or ())
    files = _alternatives(hardware.files or written.config or [DEFAULT_CONFIG])
    paths, in_file = [*map(Path, written.models), *(models or ())], TogetherOptions(rates=written.rate_flags)
    settings = written.set | in_file.settings | ({"battery": written.battery} if written.battery else {})
    settings |= hardware.settings | sharing.settings
    configs = {"+".join(group): api.load_config(group, **settings) for group in files}
    rates = in_file.rates_of(paths) | sharing.rates_of(paths)
    dims, shapes = [*written.dim, *(reading.dims or ())], [*written.input_shape, *(reading.input_shapes or ())]
    reading = reading._replace(dims=dims, input_shapes=shapes)
    loaded = list(reading.each_network(paths, lambda graph: graph))
    if None in loaded:
        # Requirements hold across all models, so a sweep of the rest would answer another question.
        raise Exit(BAD_INPUT)
    objectives = [name for names in pareto or written.pareto for name in names.split(",")]
    try:
        with _progress_bar() as progress:
            result = api.sweep(
                list(filter(None, loaded)),
                configs,
                axes,
                rates=rates,
                together=sharing.together or written.together,
                arenas=sharing.arenas or written.arenas or "separate",
                require=[*written.require, *(require or ())],
                minimise=minimise or written.minimise or "inference_time",
                pareto=objectives or api.DEFAULT_FRONT,
                sample=written.sample if sample is None else sample,
                search=written.search if search is None else search,
                seed=(written.seed or 0) if seed is None else seed,
                precision=precision or written.precision or "auto",
                cpu_only=cpu_only or written.cpu_only,
                output=output,
                resume=resume,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
            )
    except KeyboardInterrupt:
        complain(NpuperfError(f"interrupted: any finished rows are in {output}; run it again with --resume to go on"))
        raise Exit(INTERRUPTED) from None
    echo_limits(result.job.requirements)
    for remark in (*migration_notes, *result.notes):
        note(remark)
    sys.stdout.write(sweep_text(result))
    note(f"wrote {output}")
    if html:
        _write_page(result, output.with_suffix(".html"))
    else:
        note_stale([output.with_suffix(".html")])
    if result.job.requirements and not result.feasible_points:
        raise Exit(REQUIREMENT_NOT_MET)


def _axes(spec: Spec, flags: Sequence[str]) -> dict[str, str | list[object]]:
    axes: dict[str, str | list[object]] = {
        key: list(values) if isinstance(values, list) else str(values) for key, values in spec.vary.items()
    }
    given = set()
    for flag in flags:
        key, has_values, values = (part.strip() for part in flag.partition("="))
        if not has_values or key in given or key.lower() == CONFIG_AXIS:
            raise NpuperfError(
                f"--vary {flag}: name each key once, as in --vary macs=128,256; to vary the config, repeat --config"
            )
        given.add(key)
        axes[key] = values
    return axes


def _alternatives(files: Sequence[str]) -> list[list[str]]:
    """A file with its own [Defaults] is a whole design. Any other adds to the one before it, as in `estimate`."""
    groups: list[list[str]] = []
    for file in files:
        if not groups or (Path(file).name != "vela.ini" and read_document(locate(file)).get(DEFAULTS)):
            groups.append([])
        groups[-1].append(file)
    return groups


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    # No thread redraws it, because workers are forked while it shows.
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Points")
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)


def _write_page(result: Sweep, path: Path) -> None:
    from npuperf.report.sweep_page import save_sweep_page

    save_sweep_page(result, path)
    note(f"wrote {path}")
