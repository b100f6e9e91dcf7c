"""Plans one model for any number of configs, and keeps each stage for the configs that share it."""

from functools import lru_cache, partial

from npuperf.backends.backend import Placed
from npuperf.backends.blocks.abilities import Abilities, abilities_of
from npuperf.backends.blocks.costing.jobs import ArrayCosts, Costing, buses_of
from npuperf.backends.blocks.costing.sharing import with_one_gang
from npuperf.backends.blocks.planned import Planned
from npuperf.backends.blocks.planning.description import Describer
from npuperf.backends.blocks.planning.emission import CommandEmitter
from npuperf.backends.blocks.planning.ladder import Ladder
from npuperf.backends.blocks.planning.layers import AnyArray, OnArray, arrangement_of
from npuperf.backends.blocks.planning.program import Storage, compile_program
from npuperf.graph import Graph
from npuperf.hardware import Config
from npuperf.hardware.sizing import without_ram_size

# A sweep goes through its arrays in turn, and what is kept for one is large.
_KEPT_FOR_ARRAYS = 3
_KEPT = 16


class BlockPlanner:
    def __init__(self, graph: Graph, cpu_only: bool) -> None:
        self._any_array = lru_cache(_KEPT)(partial(_any_array, graph, cpu_only))
        self._on_array = lru_cache(_KEPT_FOR_ARRAYS)(OnArray)
        self._emitter = lru_cache(_KEPT_FOR_ARRAYS)(CommandEmitter)
        self._describer = lru_cache(_KEPT_FOR_ARRAYS)(Describer)
        self._array_costs = lru_cache(_KEPT_FOR_ARRAYS)(ArrayCosts)
        self._costing = lru_cache(_KEPT)(Costing)
        self._ladder = lru_cache(_KEPT)(Ladder)
        self._planned = lru_cache(_KEPT)(Planned)

    def _lowered_for(self, config: Config) -> AnyArray:
        storage = Storage(config.mode.in_place, config.mode.cpu_tensor_alignment)
        return self._any_array(abilities_of(config.npu), storage)

    def placement(self, config: Config) -> Placed:
        program = self._lowered_for(config).program
        return Placed(program.graph, {step.operators[0]: step.objection for step in program.passes if step.objection})

    def candidates(self, config: Config) -> Planned:
        gang, gangs = with_one_gang(config), config.npu.array.gangs
        npu = gang.npu.datapath
        any_ram = without_ram_size(npu)
        array = self._on_array(self._lowered_for(gang), any_ram, arrangement_of(gang))
        return self._planned(
            self._ladder(array, npu),
            self._emitter(array),
            self._describer(array, gangs),
            self._costing(self._array_costs(any_ram, buses_of(gang), gangs), npu),
            config.arena.area,
            (config.value("L2_capacity") or 0) if config.has_cache else 0,
        )


def _any_array(graph: Graph, cpu_only: bool, abilities: Abilities, storage: Storage) -> AnyArray:
    return AnyArray(compile_program(graph, abilities, cpu_only, storage))
