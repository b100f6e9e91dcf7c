"""The public functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from npuperf.backends.countable import countable
from npuperf.errors import ModelError
from npuperf.estimation import Estimate
from npuperf.explore.advice.search import Advice, advise_on
from npuperf.graph import Graph, Shape
from npuperf.graph.what_if import WhatIf
from npuperf.graph.whole_numbers import whole_number
from npuperf.hardware import Config, read_config, with_settings
from npuperf.pipeline import Estimator
from npuperf.readers import opened, read_model
from npuperf.readers.binding import Binding
from npuperf.readers.in_memory import is_in_memory, is_module
from npuperf.rewrites.precision import Precision
from npuperf.rewrites.what_if import countable_with_changes, deployed

# What an estimate does not need is imported where it is used, to keep start-up short.
if TYPE_CHECKING:
    import pandas as pd

    from npuperf.analysis import Analysis
    from npuperf.explore.boards.choice import Boards
    from npuperf.explore.calibration.fit import Calibration
    from npuperf.explore.comparison import Comparison
    from npuperf.explore.deployment.run import Deployment
    from npuperf.explore.generation.result import Generation
    from npuperf.explore.sweeping.run import Sweep
    from npuperf.explore.together import Arenas, Together

# Besides a Graph or a path: bytes, a binary file, an onnx.ModelProto, an ExportedProgram or an nn.Module.
ModelLike = Graph | str | Path | object
ConfigLike = Config | str | Path

DEFAULT_FRONT = ("inference_time", "area")


def load_model(
    path: ModelLike,
    *,
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, Shape] | None = None,
    signature: str | None = None,
    outputs: Sequence[str] = (),
    debug_db: str | Path | None = None,
    example_inputs: object = None,
) -> Graph:
    """Reads a model's file, or a model in memory. `dims` and `input_shapes` bind the dimensions that it leaves open.

    `signature` chooses one of a .tflite file's entry points, or a .pte file's methods.
    `outputs` names the tensors at which to end a source model. Vela's `debug_db` names a compiled file's passes.
    An `nn.Module` needs `example_inputs`: a tensor, a tuple of them, or a dict of keyword arguments.
    """
    return read_model(
        path,
        dims=dims,
        input_shapes=input_shapes,
        signature=signature,
        outputs=outputs,
        debug_db=debug_db,
        example_inputs=example_inputs,
    )


def load_config(files: str | Path | Sequence[str | Path], /, **settings: object) -> Config:
    """Reads `.ini` files, given as paths or shipped names. Each keyword overrides the key of that name.

    For example: `load_config("ethos-u55.ini", accelerator_config="ethos-u55-128", core_clock="400MHz")`.
    """
    given = {key: value for key, value in settings.items() if value is not None}
    return read_config([files] if isinstance(files, str | Path) else files, given)


def estimate(
    model: ModelLike,
    config: ConfigLike,
    *,
    precision: Precision = "auto",
    cpu_only: bool = False,
    example_inputs: object = None,
    batch: int | None = None,
    weight_bits: int | None = None,
    sparsity: str | float | None = None,
    rate: float | str | None = None,
    battery: float | str | None = None,
) -> Estimate:
    """Schedules a model on an accelerator.

    docs/what-if.md describes `precision`, `batch`, `weight_bits` and `sparsity`; docs/power.md the last two.
    """
    graph, config = _as_graph(model, example_inputs), _as_config(config, rate=rate, battery=battery)
    what_if = WhatIf.of(batch=batch, weight_bits=weight_bits, sparsity=sparsity) or None
    graph = deployed(graph, precision, config.npu.support.precisions, what_if)
    return Estimator(graph, cpu_only=cpu_only).estimate(config)


def estimate_many(
    models: Iterable[ModelLike],
    config: ConfigLike,
    *,
    precision: Precision = "auto",
    cpu_only: bool = False,
    jobs: int | None = None,
    example_inputs: object = None,
) -> "pd.DataFrame":
    """The summary of each model in order, from all cores. One that cannot be estimated has only a `reason`."""
    from npuperf.explore.many import summaries

    def read(model: ModelLike) -> ModelLike | ModelError:
        """A model in memory is read here, since sending a module to a worker would pickle it."""
        try:
            return _as_graph(model, example_inputs) if is_in_memory(model) else model
        except ModelError as error:
            return error

    listed = map(read, _listed(models))
    return summaries(partial(estimate, config=_as_config(config), precision=precision, cpu_only=cpu_only), listed, jobs)


def estimate_together(
    models: Sequence[ModelLike],
    config: ConfigLike,
    *,
    rates: Mapping[str, float | str] | None = None,
    arenas: "Arenas" = "separate",
    precision: Precision = "auto",
    cpu_only: bool = False,
    battery: float | str | None = None,
    npus: Mapping[str, str] | None = None,
) -> "Together":
    """The models on one board. `rates` gives inferences a second by network name; `arenas` may be "shared".

    On a chip with several NPUs, `npus` names those of some models. The rest go where they hold each other up least.
    """
    from npuperf.explore.together import together_on
    from npuperf.explore.together.mix import npus_to_choose

    config = _as_config(config, battery=battery)
    graphs = _all_deployed(models, precision, config.npu.support.precisions)
    on_npus = npus_to_choose(config, npus)
    return together_on([Estimator(graph, cpu_only=cpu_only) for graph in graphs], config, rates or {}, arenas, on_npus)


def boards(
    models: ModelLike | Sequence[ModelLike],
    configs: Sequence[str | Path] = (),
    *,
    settings: Mapping[str, object] | None = None,
    precision: Precision = "auto",
    together: bool = False,
    rates: Mapping[str, float | str] | None = None,
    arenas: "Arenas" = "separate",
    require: Iterable[str] = (),
) -> "Boards":
    """Each model, or all `together`, on every shipped board or those of `configs`. `settings` apply to all boards."""
    from npuperf.explore.boards.choice import compare_boards
    from npuperf.explore.requirements import parse_requirement
    from npuperf.explore.together import WHOLE_COLUMNS

    asked = [parse_requirement(text, WHOLE_COLUMNS if together else ()) for text in require]
    files = [configs] if isinstance(configs, str | Path) else configs
    graphs = _all_deployed(models, precision)
    return compare_boards(
        graphs, files, settings or {}, together=together, rates=rates or {}, arenas=arenas, requirements=asked
    )


def deploy(
    models: ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike],
    config: ConfigLike,
    *,
    output_dir: str | Path | None = None,
    vela: str | Path | None = None,
    together: bool = False,
    rates: Mapping[str, float | str] | None = None,
    arenas: "Arenas" = "separate",
) -> "Deployment":
    """Compiles .tflite models with Vela. Only if the result `fits` are the firmware's files written to `output_dir`.

    A mapping gives the models their names.
    """
    from npuperf.explore.deployment.run import deploy_on
    from npuperf.report.files import write_files
    from npuperf.report.firmware import firmware_files

    named = models.items() if isinstance(models, Mapping) else [(None, model) for model in _listed(models)]
    deployment = deploy_on(named, _as_config(config), vela, together, rates or {}, arenas)
    if output_dir is None or not deployment.fits:
        return deployment
    write_files(files := firmware_files(deployment, Path(output_dir)))
    return replace(deployment, files=tuple(files))


def generate(
    model: ModelLike,
    config: ConfigLike,
    *,
    prompt_tokens: int,
    new_tokens: int,
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, Shape] | None = None,
    signature: str | None = None,
    outputs: Sequence[str] = (),
    precision: Precision = "auto",
    cpu_only: bool = False,
    weight_bits: int | None = None,
    sparsity: str | float | None = None,
) -> "Generation":
    """A language model's prefill and decode. It is read anew for each length, so pass the model and not its Graph."""
    from npuperf.explore.generation.run import estimate_generation

    if isinstance(model, Graph) or is_module(model):
        raise ModelError("generate needs a model whose lengths are still open: pass its file, or an ExportedProgram")
    binding, hardware = Binding.of(dims, input_shapes, signature, outputs), _as_config(config)
    with opened(model) as (data, path):
        return estimate_generation(
            data,
            path,
            binding,
            hardware,
            prompt_tokens=whole_number(prompt_tokens, "prompt_tokens"),
            new_tokens=whole_number(new_tokens, "new_tokens"),
            precision=precision,
            cpu_only=cpu_only,
            what_if=WhatIf.of(weight_bits=weight_bits, sparsity=sparsity),
        )


def analyze(model: ModelLike, *, op_costs: str | Path = "default", example_inputs: object = None) -> "Analysis":
    """Counts a model's parameters, operations and bytes. `op_costs` is a shipped cost table's name, or a TOML file."""
    from npuperf.analysis import analyze as analyze_graph

    graph = _as_graph(model, example_inputs)
    return analyze_graph(countable(countable_with_changes(graph) if graph.what_if else graph), op_costs=op_costs)


def sweep(
    models: ModelLike | Sequence[ModelLike],
    config: ConfigLike | Sequence[str | Path] | Mapping[str, ConfigLike],
    vary: Mapping[str, str | Iterable[object]],
    *,
    rates: Mapping[str, float | str] | None = None,
    rate: float | str | None = None,
    battery: float | str | None = None,
    together: bool = False,
    arenas: "Arenas" = "separate",
    require: Iterable[str] = (),
    minimise: str = "inference_time",
    pareto: Sequence[str] = DEFAULT_FRONT,
    sample: int | None = None,
    search: int | None = None,
    seed: int = 0,
    precision: Precision = "auto",
    cpu_only: bool = False,
    output: str | Path | None = None,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    example_inputs: object = None,
) -> "Sweep":
    """Estimates every model at every point of a grid. docs/sweeps.md describes the arguments.

    With `rates` by network name, or one `rate` for the rest, the models share each design as in `estimate_together`.
    Several configs are alternatives. With `output`, rows stream to that file; without it they stay in memory.
    """
    from npuperf.explore.sweeping.request import make_job, make_space
    from npuperf.explore.sweeping.run import MemoryStore, run_sweep
    from npuperf.report.sweep_files import FileStore

    graphs = _named_apart(models, example_inputs)
    if isinstance(config, Config | str | Path):
        config = {"": config}
    named = config if isinstance(config, Mapping) else {str(file): file for file in config}
    configs = {name: _as_config(one, rate=rate, battery=battery) for name, one in named.items()}
    job = make_job(
        graphs,
        configs,
        vary.items(),
        require=require,
        minimise=minimise,
        pareto=pareto,
        cpu_only=cpu_only,
        precision=precision,
        together=together,
        rates=rates or {},
        arenas=arenas,
    )
    space = make_space(job.axes, sample=sample, search=search, seed=seed)
    store = FileStore(Path(output), job, space, resume=resume) if output else MemoryStore()
    return run_sweep(job, space, store, jobs, scheduler, progress)


def calibrate(
    measurements: str | Path | Iterable[tuple[str | Path, str | Path]],
    config: ConfigLike,
    *,
    fit: Sequence[str] = (),
    precision: Precision = "auto",
    outputs: Sequence[str] = (),
) -> "Calibration":
    """Fits a config to measurements: the parameters in `fit`, or those that the measurements call for.

    `measurements` is a CSV file, or pairs of a model and the log of its run. Every model ends at `outputs`, if given.
    """
    from npuperf.explore.calibration.fit import calibrate_config
    from npuperf.explore.calibration.logged import with_logs_read
    from npuperf.explore.calibration.measurements import IDLE_ROW, Logged, Measurement, read_measurements

    notes: list[str] = []
    rows: Sequence[Measurement | Logged]
    if isinstance(measurements, str | Path):
        rows = read_measurements(Path(measurements), notes)
    else:
        rows = [Logged(Path(model), Path(log)) for model, log in measurements]
    config, paths = _as_config(config), dict.fromkeys(row.model for row in rows if row.model is not IDLE_ROW)
    sources = [load_model(path, outputs=outputs) for path in paths]
    graphs = dict(zip(paths, _all_deployed(sources, precision, config.npu.support.precisions), strict=True))
    return calibrate_config(config, with_logs_read(rows, graphs, config, notes), graphs, fit, notes)


def advise(result: Estimate, *, full: bool = True) -> Advice:
    """The changes that would help most, each estimated again. `full=False` tries only the cheap, likely ones."""
    return advise_on(result, full=full)


def compare(before: Estimate | str | Path, after: Estimate | str | Path) -> "Comparison":
    """What changed, and in which passes. A path names a result saved by `npuperf estimate --format json`.

    `after` may also be the path of a board's log, which gives a `LogComparison`.
    """
    from npuperf.explore.comparison import compare_results
    from npuperf.explore.logs.comparison import compare_with_log
    from npuperf.explore.logs.reading import is_log
    from npuperf.explore.saved import Saved, as_saved, read_saved

    def results(side: Estimate | str | Path) -> list[Saved]:
        return [as_saved(side)] if isinstance(side, Estimate) else read_saved(side)

    if not isinstance(after, Estimate) and is_log(Path(after)):
        return compare_with_log(results(before), before.graph if isinstance(before, Estimate) else None, Path(after))
    return compare_results(results(before), results(after))


def _as_graph(model: ModelLike, example_inputs: object = None) -> Graph:
    return model if isinstance(model, Graph) else load_model(model, example_inputs=example_inputs)


def _named_apart(models: ModelLike | Iterable[ModelLike], example_inputs: object) -> list[Graph]:
    """Models in memory have no names of their own, so those that would share one are numbered."""
    graphs: list[Graph] = []
    for model in _listed(models):
        graph = _as_graph(model, example_inputs)
        is_taken = is_in_memory(model) and graph.name in {earlier.name for earlier in graphs}
        graphs.append(replace(graph, name=f"{graph.name}_{len(graphs) + 1}") if is_taken else graph)
    return graphs


def _listed(models: ModelLike | Iterable[ModelLike]) -> Iterable[ModelLike]:
    return (
        models if isinstance(models, Iterable) and not (isinstance(models, str) or is_in_memory(models)) else [models]
    )


def _all_deployed(
    models: ModelLike | Sequence[ModelLike], precision: Precision, precisions: tuple[str, ...] = ()
) -> list[Graph]:
    return [deployed(_as_graph(model), precision, precisions) for model in _listed(models)]


def _as_config(config: ConfigLike, **settings: object) -> Config:
    if not isinstance(config, Config):
        return load_config(config, **settings)
    given = {key: value for key, value in settings.items() if value is not None}
    return with_settings(config, given) if given else config
