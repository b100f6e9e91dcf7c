"""Commands to jobs. Planned and decoded commands both pass through here."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

from npuperf.backends.blocks.blocking import Buffers, input_buffers
from npuperf.backends.blocks.command_costs import Buffered, Bus, CommandCosts, Passage
from npuperf.backends.blocks.commands import Dma, Kernel, Region, Stretch, Unit, Wait
from npuperf.backends.blocks.datapath.transfers import port_shape
from npuperf.backends.blocks.order import Costed, in_order
from npuperf.hardware import Area, Config, Datapath, Home
from npuperf.hardware.sizing import without_ram_size
from npuperf.schedule import Job

Buses = tuple[tuple[Region, Bus], ...]


class _Known(NamedTuple):
    """A stretch's kernels, and what the stretch came to with each set of buffers for them."""

    passages: list[Passage]
    steps: dict[tuple[Buffers, ...], list[Costed | Wait]]


@lru_cache(maxsize=8)
def _for_any_ram(npu: Datapath, buses: Buses, gangs: int) -> tuple[CommandCosts, WeakKeyDictionary[Stretch, _Known]]:
    return CommandCosts(npu, buses, gangs), WeakKeyDictionary()


class Costing:
    """For one NPU on buses of one shape."""

    def __init__(self, npu: Datapath, buses: Buses, gangs: int = 1) -> None:
        """`npu` has the cores of one gang."""
        self.npu, self.gangs = npu, gangs
        self.commands, self._known = _for_any_ram(without_ram_size(npu), buses, gangs)

    def jobs(self, stretches: Iterable[Stretch]) -> list[Job]:
        """For one run of the NPU. The lists of several runs can be joined end to end."""
        return in_order(chain.from_iterable(map(self._steps, stretches)), self.npu.sequencer)

    def _steps(self, stretch: Stretch) -> list[Costed | Wait]:
        if (known := self._known.get(stretch)) is None:
            kernels = (issue.command for issue in stretch.issues if isinstance(issue.command, Kernel))
            known = self._known[stretch] = _Known(list(map(self.commands.passage, kernels)), {})
        buffers = tuple([input_buffers(passage.holding, self.npu.ram) for passage in known.passages])
        if (steps := known.steps.get(buffers)) is None:
            steps = known.steps[buffers] = list(self._costed(stretch, zip(known.passages, buffers, strict=True)))
        return steps

    def _costed(self, stretch: Stretch, kernels: Iterator[tuple[Passage, Buffers]]) -> Iterator[Costed | Wait]:
        sequencer, costs = self.npu.sequencer, self.commands
        batch = stretch.batch if self.gangs > 1 else 1
        links: tuple[Buffered, ...] = ()
        unread_bytes = 0
        for command, pass_index, repeats, stated_bytes in stretch.issues:
            if isinstance(command, Wait):
                unread_bytes += stated_bytes
                yield command
            elif isinstance(command, Dma):
                size_bytes, unread_bytes = unread_bytes + (stated_bytes or sequencer.dma_command_bytes), 0
                yield Costed(costs.of_dma(command, repeats, size_bytes), pass_index, Unit.DMA, size_bytes)
            else:
                unread_bytes += stated_bytes or sequencer.command_bytes
                links += ((command, *next(kernels)),)
                if command.ofm.region is not Region.CHAIN:
                    demand = costs.of_chain(links, repeats, unread_bytes, batch)
                    yield Costed(demand, pass_index, Unit.KERNELS, unread_bytes)
                    links, unread_bytes = (), 0


_costing = lru_cache(maxsize=64)(Costing)


def costing_for(config: Config, gangs: int = 1) -> Costing:
    """Configs that differ only in speeds get the same object."""
    homes = {Region.CONSTANTS: config.constants, Region.ARENA: config.arena, Region.CACHE: Home(Area.SRAM, Area.SRAM)}
    if Area.L2 in config.memories:
        homes[Region.SECOND_LEVEL] = Home(Area.L2, Area.L2)
    buses = tuple(
        (region, Bus(home, port_shape(config.memories[home.memory], config.npu.sequencer, home.memory)))
        for region, home in homes.items()
    )
    return _costing(config.npu.datapath, buses, gangs)
