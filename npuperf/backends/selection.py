"""Hands a graph to the back end that its config calls for."""

from collections.abc import Iterable

from npuperf.backends.blocks.planned import planned_candidates
from npuperf.backends.blocks.planning.ladder import program_for
from npuperf.backends.support import Objection
from npuperf.errors import ModelError
from npuperf.graph import Graph, Operator
from npuperf.hardware import Config
from npuperf.schedule import Candidates


def config_for(graph: Graph, config: Config) -> Config:
    """The config on which the graph runs: a compiled one brings its own NPU."""
    if not graph.is_compiled:
        return config
    from npuperf.backends.blocks.compiled.npu import with_its_npu
    from npuperf.backends.blocks.compiled.set_up import with_its_set_up

    return with_its_set_up(graph, with_its_npu(graph, config))


def config_for_all(graphs: Iterable[Graph], config: Config) -> Config:
    """For graphs that run on one board, where a compiled one settles the NPU for the others too."""
    own = {graph.name: config_for(graph, config) for graph in graphs if graph.is_compiled}
    if len({one.names.accelerator_config for one in own.values()}) > 1:
        found = ", ".join(f"{name} for the {one.names.accelerator_config}" for name, one in own.items())
        raise ModelError(f"one board has one NPU, but the files are compiled for several ({found}): compile them alike")
    return next(iter(own.values()), config)


def candidates_for(graph: Graph, config: Config, cpu_only: bool) -> Candidates:
    if graph.is_compiled:
        from npuperf.backends.blocks.compiled.schedule import compiled_candidates

        return compiled_candidates(graph, config, cpu_only)
    if config.npu.design.backend == "streaming":
        from npuperf.backends.streaming.planned import streaming_candidates

        return streaming_candidates(graph, config, cpu_only)
    if config.npu.design.backend == "coprocessor":
        from npuperf.backends.coprocessor.planned import coprocessor_candidates

        return coprocessor_candidates(graph, config, cpu_only)
    return planned_candidates(graph, config, cpu_only)


def placement_for(graph: Graph, config: Config, cpu_only: bool) -> tuple[Graph, dict[Operator, Objection]]:
    """A source graph as its back end takes it, and its CPU operators in the order in which they run."""
    if config.npu.design.backend == "blocks":
        program = program_for(graph, config, cpu_only)
        return program.graph, {step.operators[0]: step.objection for step in program.passes if step.objection}
    from npuperf.backends.coprocessor.planned import layers_of
    from npuperf.backends.streaming.epochs import epochs_of

    steps_of = epochs_of if config.npu.design.backend == "streaming" else layers_of
    layered = steps_of(graph, config.npu.datapath, cpu_only)
    return layered.graph, {step.operators[0]: step.objection for step in layered.steps if step.objection}
