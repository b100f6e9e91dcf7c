"""A compiled file has made its own plan. It is decoded once, and costed for each shape of bus."""

from functools import lru_cache, partial

from npuperf.backends.backend import Placed
from npuperf.backends.blocks.compiled.npu import npu_mismatch, with_its_npu
from npuperf.backends.blocks.compiled.program import decoded
from npuperf.backends.blocks.compiled.schedule import cpu_objection, settled
from npuperf.backends.blocks.compiled.set_up import with_its_set_up
from npuperf.backends.blocks.costing.jobs import buses_of
from npuperf.errors import ModelError
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.schedule import Settled


class CompiledPlanner:
    def __init__(self, graph: Graph, cpu_only: bool) -> None:
        self._program, self._cpu_only = decoded(graph), cpu_only
        self._settled = lru_cache(maxsize=16)(partial(settled, self._program))

    @property
    def npu_name(self) -> str | None:
        """None if the compiler left everything to the CPU."""
        return self._program.target.name if self._program.target else None

    def mismatch(self, config: Config) -> str:
        return npu_mismatch(self._program.target, config)

    def config_for(self, config: Config) -> Config:
        return with_its_set_up(self._program, with_its_npu(self._program.target, config))

    def placement(self, config: Config) -> Placed:
        on_cpu = (operator for operator in self._program.steps if operator not in self._program.runs)
        return Placed(self._program.graph, {operator: cpu_objection(operator, config.npu) for operator in on_cpu})

    def candidates(self, config: Config) -> Settled:
        if self._cpu_only and self._program.runs:
            raise ModelError("it is compiled, so it cannot run on the CPU alone. Pass the model that it was made from")
        return self._settled(config.npu.datapath, buses_of(config), config.arena.area, config.uses_sram)
