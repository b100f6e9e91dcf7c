"""The public functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from npuperf.estimation import Estimate, estimate_graph
from npuperf.explore.advice import Advice, advise_on
from npuperf.graph import Graph, Shape
from npuperf.hardware import Config, read_config
from npuperf.readers import read_model
from npuperf.rewrites import Precision, deployable

# What an estimate does not need is imported where it is used, to keep start-up short.
if TYPE_CHECKING:
    from npuperf.analysis import Analysis
    from npuperf.explore.calibration import Calibration
    from npuperf.explore.comparison import Comparison
    from npuperf.explore.sweeping.run import Sweep

ModelLike = Graph | str | Path
ConfigLike = Config | str | Path

DEFAULT_FRONT = ("inference_time", "area")


def load_model(
    path: str | Path, *, dims: Mapping[str, int] | None = None, input_shapes: Mapping[str, Shape] | None = None
) -> Graph:
    """Reads a .tflite or .onnx file. `dims` and `input_shapes` bind the dimensions that it leaves open."""
    return read_model(path, dims=dims, input_shapes=input_shapes)


def load_config(files: str | Path | Sequence[str | Path], /, **settings: object) -> Config:
    """Reads `.ini` files, given as paths or shipped names. Each keyword overrides the key of that name.

    For example: `load_config("ethos-u55.ini", accelerator_config="ethos-u55-128", core_clock="400MHz")`.
    """
    given = {key: value for key, value in settings.items() if value is not None}
    return read_config([files] if isinstance(files, str | Path) else files, given)


def estimate(
    model: ModelLike, config: ConfigLike, *, precision: Precision = "int8", cpu_only: bool = False
) -> Estimate:
    """Schedules a model on an accelerator. A float model is taken as if quantised to `precision`."""
    return estimate_graph(_deployed(_as_graph(model), precision), _as_config(config), cpu_only=cpu_only)


def analyze(model: ModelLike, *, op_costs: str | Path = "default") -> "Analysis":
    """Counts a model's parameters, operations and bytes. `op_costs` is a shipped cost table's name, or a TOML file."""
    from npuperf.analysis import analyze as analyze_graph

    return analyze_graph(_as_graph(model), op_costs=op_costs)


def sweep(
    models: ModelLike | Sequence[ModelLike],
    config: ConfigLike | Sequence[str | Path] | Mapping[str, ConfigLike],
    vary: Mapping[str, str | Iterable[object]],
    *,
    require: Iterable[str] = (),
    minimise: str = "inference_time",
    pareto: Sequence[str] = DEFAULT_FRONT,
    sample: int | None = None,
    seed: int = 0,
    precision: Precision = "int8",
    cpu_only: bool = False,
    output: str | Path | None = None,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> "Sweep":
    """Estimates every model at every point of a grid. docs/sweeps.md describes the arguments.

    Several configs are alternatives. With `output`, rows stream to that file; without it they stay in memory.
    """
    from npuperf.explore.sweeping.request import make_job
    from npuperf.explore.sweeping.run import MemoryStore, run_sweep
    from npuperf.explore.sweeping.space import Space
    from npuperf.report.sweep_files import FileStore

    listed = [models] if isinstance(models, Graph | str | Path) else models
    graphs = [_deployed(_as_graph(model), precision) for model in listed]
    if isinstance(config, Config | str | Path):
        config = {"": config}
    named = config if isinstance(config, Mapping) else {str(file): file for file in config}
    configs = {name: _as_config(one) for name, one in named.items()}
    job = make_job(graphs, configs, vary.items(), require=require, minimise=minimise, pareto=pareto, cpu_only=cpu_only)
    space = Space(job.axes, sample, seed)
    store = FileStore(Path(output), job, space, resume=resume) if output else MemoryStore()
    return run_sweep(job, space, store, jobs, scheduler, progress)


def calibrate(
    measurements: str | Path, config: ConfigLike, *, fit: Sequence[str] = (), precision: Precision = "int8"
) -> "Calibration":
    """Fits a config to a CSV file of measurements: the parameters in `fit`, or those that the rows call for."""
    from npuperf.explore.calibration import calibrate_config
    from npuperf.explore.measurements import read_measurements

    rows = read_measurements(Path(measurements))
    graphs = {path: deployable(load_model(path), precision) for path in dict.fromkeys(row.model for row in rows)}
    return calibrate_config(_as_config(config), rows, graphs, fit)


def advise(result: Estimate, *, full: bool = True) -> Advice:
    """The changes that would help most, each estimated again. `full=False` tries only the cheap, likely ones."""
    return advise_on(result, full=full)


def compare(before: Estimate | str | Path, after: Estimate | str | Path) -> "Comparison":
    """What changed, and in which passes. A path names a result saved by `npuperf estimate --format json`."""
    from npuperf.explore.comparison import compare_results
    from npuperf.explore.saved import as_saved, read_saved

    sides = ([as_saved(side)] if isinstance(side, Estimate) else read_saved(side) for side in (before, after))
    return compare_results(*sides)


def _as_graph(model: ModelLike) -> Graph:
    return model if isinstance(model, Graph) else load_model(model)


def _as_config(config: ConfigLike) -> Config:
    return config if isinstance(config, Config) else load_config(config)


# Later stages are cached on the graph's identity, so the same model must give the same graph.
_deployed = lru_cache(maxsize=8)(deployable)
