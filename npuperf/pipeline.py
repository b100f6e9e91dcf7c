"""From a graph to its figures: a back end decides, and the estimation times what it decided."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial, reduce
from typing import TYPE_CHECKING

from npuperf.backends.backend import Backend, Placed, Planner
from npuperf.backends.support import place
from npuperf.backends.table import backend_of
from npuperf.batching import aim_of, best_of, has_a_choice, invoked, is_better, ways_through
from npuperf.errors import ModelError
from npuperf.estimation import Columns, Estimate, RungSearch, Tables, estimate_one, summarise_points
from npuperf.graph import Graph, Operator, Toolchain
from npuperf.graph.compiled import NPU_RUN, all_operators
from npuperf.hardware import Area, Config, Points
from npuperf.ops import rule_for
from npuperf.runtimes.check import KernelCheck, runtime_of
from npuperf.runtimes.executorch.costs import copied_bytes, under_executorch
from npuperf.runtimes.firmware import Firmware
from npuperf.runtimes.tflite_micro.kernels import MicroBuild
from npuperf.schedule import Amended, Candidates, Schedule, Verdict, Words

if TYPE_CHECKING:
    from npuperf.backends.blocks.compiled.planner import CompiledPlanner


class Estimator:
    """Estimates one model on any number of configs, and owns all that is kept from one to the next.

    Each call of a public function makes its own, so threads share none. No result refers to it.
    The graph must be deployable: in the back ends' vocabulary, and quantised as it will run.
    """

    def __init__(self, graph: Graph, *, cpu_only: bool = False) -> None:
        self.graph, self.cpu_only = graph, cpu_only
        self.compiled = _compiled_planner(graph, cpu_only) if graph.is_compiled else None
        self._planners: dict[str, Planner] = {}
        self._firmware, self._kernels = cache(partial(Firmware, graph)), KernelCheck(graph)
        self._tables = lru_cache(maxsize=16)(partial(_tables, graph.copies))
        self._other_ways = cache(partial(_other_ways, graph, cpu_only))

    def config_for(self, config: Config) -> Config:
        """The config on which the graph runs: a compiled one brings its own NPU."""
        return self.compiled.config_for(config) if self.compiled else config

    def mismatch(self, config: Config) -> str:
        """Why the config's own NPU cannot run a compiled graph, which is then estimated on the NPU that it names."""
        return self.compiled.mismatch(config) if self.compiled else ""

    def estimate(self, config: Config) -> Estimate:
        mismatch, config = self.mismatch(config), self.config_for(config)
        results = (
            estimate_one(way.tables(config, mismatch), config, graph=way.graph, cpu_only=self.cpu_only)
            for way in self._ways(config)
        )
        return reduce(lambda old, new: new if is_better(new.summary, old.summary, aim_of(config)) else old, results)

    def summarise(self, points: Points) -> Columns:
        """Every summary column, with one value for each point."""
        return summarise_searches(self.searches(points))

    def searches(self, points: Points) -> list[RungSearch]:
        """The plans to compare, for each way through the batch."""
        mismatch = self.mismatch(points.config)
        if self.compiled:
            points = replace(points, config=self.config_for(points.config))
        return [RungSearch(way.tables(points.config, mismatch), points) for way in self._ways(points.config)]

    def placement(self, config: Config) -> Placed:
        return self._planner(config, backend_of(config)).placement(config)

    def tables(self, config: Config, mismatch: str = "") -> Tables:
        """The plans for the graph's own batch, as they are deployed."""
        backend = backend_of(config)
        host = config.host
        is_vendors = backend.has_own_runtime and not self.cpu_only if config.has_npu else host.runtime == "other"
        candidates = self._planner(config, backend).candidates(config)
        runtime = runtime_of(self.graph, host.runtime, is_vendors=is_vendors)
        verdict = self._kernels.verdict(self._left_to_cpu(config), runtime, host.own_kernels)
        if mismatch:
            verdict = verdict._replace(obstacles=(mismatch, *verdict.obstacles))
        firmware = None if is_vendors else self._firmware(MicroBuild.of(host))
        copied = copied_bytes(*self.placement(config)) if runtime == Toolchain.EXECUTORCH else None
        return self._tables(candidates, backend.words, firmware, config.arena.area, verdict, copied)

    def _left_to_cpu(self, config: Config) -> list[Operator]:
        """Those inside branches and loops too."""
        if self.cpu_only or self.compiled:
            return [operator for operator in all_operators(_as_stored(self.graph)) if operator.builtin != NPU_RUN]
        return list(_with_bodies(self.placement(config).cpu_operators, config))

    def _planner(self, config: Config, backend: Backend) -> Planner:
        if self.compiled:
            return self.compiled
        if (name := config.npu.design.backend) not in self._planners:
            self._planners[name] = backend.open(self.graph, cpu_only=self.cpu_only)
        return self._planners[name]

    def _ways(self, config: Config) -> list["Estimator"]:
        return (
            [way or self for way in self._other_ways()] if has_a_choice(self.graph, config, self.cpu_only) else [self]
        )


def summarise_searches(searches: list[RungSearch]) -> Columns:
    return best_of(map(summarise_points, searches), aim_of(searches[0].points.config))


def config_for_all(estimators: Iterable[Estimator], config: Config) -> Config:
    """For graphs that run on one board, where a compiled one settles the NPU for the others too."""
    own = {one.graph.name: one.config_for(config) for one in estimators if one.compiled}
    if len({one.names.accelerator_config for one in own.values()}) > 1:
        found = ", ".join(f"{name} for the {one.names.accelerator_config}" for name, one in own.items())
        raise ModelError(f"one board has one NPU, but the files are compiled for several ({found}): compile them alike")
    # If one of them needs a cache, the board has one.
    return min(own.values(), key=lambda one: one.arena.area is Area.SRAM, default=config)


def _as_stored(graph: Graph) -> Graph:
    """With no compiler, the interpreter is handed the file as it is. A plugin's lowering stands for a change to it."""
    is_lowered = any(rule and rule.lower for rule in map(rule_for, graph.stored_operators))
    if graph.file_bytes is None or is_lowered or not graph.stored_operators:
        return graph
    return replace(graph, operators=graph.stored_operators)


def _with_bodies(on_cpu: Iterable[Operator], config: Config) -> Iterator[Operator]:
    """The compiler places what is inside a branch or a loop as it does the rest."""
    for operator in on_cpu:
        yield operator
        for body in operator.bodies:
            yield from _with_bodies(place(body, config.npu.support), config)


def _compiled_planner(graph: Graph, cpu_only: bool) -> "CompiledPlanner":
    from npuperf.backends.blocks.compiled.planner import CompiledPlanner

    return CompiledPlanner(graph, cpu_only)


def _other_ways(graph: Graph, cpu_only: bool) -> list[Estimator | None]:
    """None stands for the graph's own estimator, which would outlive its last user if it referred to itself."""
    return [None if way is graph else Estimator(way, cpu_only=cpu_only) for way in ways_through(graph)]


def _tables(
    invokes: int,
    candidates: Candidates,
    words: Words,
    firmware: Firmware | None,
    arena: Area,
    verdict: Verdict,
    executorch_copied_bytes: int | None,
) -> Tables:
    def deployed(schedule: Schedule) -> Schedule:
        if firmware:
            schedule = firmware.sized(schedule, arena)
        if executorch_copied_bytes is not None:
            schedule = under_executorch(schedule, executorch_copied_bytes)
        return invoked(invokes, replace(schedule, words=words, verdict=verdict))

    return Tables(Amended(candidates, deployed))
