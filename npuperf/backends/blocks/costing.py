"""Commands to jobs. Planned and decoded commands both pass through here."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.blocking import Buffers
from npuperf.backends.blocks.command_costs import Buffered, Bus, CommandCosts, Passage
from npuperf.backends.blocks.commands import Dma, Kernel, Region, Stretch, Unit, Wait
from npuperf.backends.blocks.datapath.banks import Banks
from npuperf.backends.blocks.datapath.transfers import port_shape
from npuperf.backends.blocks.order import Costed, in_order
from npuperf.hardware import Area, Config, Datapath, Home
from npuperf.hardware.sizing import without_ram_size
from npuperf.schedule import Job

Buses = tuple[tuple[Region, Bus], ...]


@mypyc_attr(acyclic=True)
class _Known:
    """A stretch's kernels, and what the stretch came to in the local RAM that it was last costed for."""

    def __init__(self, stretch: Stretch, costs: CommandCosts) -> None:
        commands = [issue.command for issue in stretch.issues]
        self.passages: Final = [costs.passage(command) for command in commands if isinstance(command, Kernel)]
        self.banks: Banks | None = None
        self.buffers: list[Buffers] | None = None
        self.steps: list[Costed | Wait] = []


@lru_cache(maxsize=2)
def _for_any_ram(
    npu: Datapath, buses: Buses, gangs: int, network: Hashable
) -> tuple[CommandCosts, dict[Stretch, _Known]]:
    return CommandCosts(npu, buses, gangs), {}


class Costing:
    """For one network, and one NPU on buses of one shape."""

    def __init__(self, npu: Datapath, buses: Buses, gangs: int, network: Hashable) -> None:
        """`npu` has the cores of one gang. `network` only keeps the remembered costs of networks apart."""
        self.npu, self.gangs, self._banks = npu, gangs, Banks(npu.ram)
        self.commands, self._known = _for_any_ram(without_ram_size(npu), buses, gangs, network)

    def jobs(self, stretches: list[Stretch]) -> list[Job]:
        """For one run of the NPU. The lists of several runs can be joined end to end."""
        return in_order([step for stretch in stretches for step in self._steps(stretch)], self.npu.sequencer)

    def _steps(self, stretch: Stretch) -> list[Costed | Wait]:
        if (known := self._known.get(stretch)) is None:
            known = self._known[stretch] = _Known(stretch, self.commands)
        if known.banks is not self._banks:
            buffers = [passage.holding.buffers_in(self._banks) for passage in known.passages]
            if buffers != known.buffers:
                known.steps = self._costed(stretch, known.passages, buffers)
            known.banks, known.buffers = self._banks, buffers
        return known.steps

    def _costed(self, stretch: Stretch, passages: list[Passage], buffers: list[Buffers]) -> list[Costed | Wait]:
        sequencer, costs = self.npu.sequencer, self.commands
        batch = stretch.batch if self.gangs > 1 else 1
        steps: list[Costed | Wait] = []
        links: list[Buffered] = []
        unread_bytes = kernels = 0
        for issue in stretch.issues:
            command = issue.command
            if isinstance(command, Wait):
                unread_bytes += issue.command_bytes
                steps.append(command)
            elif isinstance(command, Dma):
                size_bytes, unread_bytes = unread_bytes + (issue.command_bytes or sequencer.dma_command_bytes), 0
                demand = costs.of_dma(command, issue.repeats, size_bytes)
                steps.append(Costed(demand, issue.pass_index, Unit.DMA, size_bytes))
            else:
                unread_bytes += issue.command_bytes or sequencer.command_bytes
                links.append((command, passages[kernels], buffers[kernels]))
                kernels += 1
                if command.ofm.region is not Region.CHAIN:
                    demand = costs.of_chain(links, issue.repeats, unread_bytes, batch)
                    steps.append(Costed(demand, issue.pass_index, Unit.KERNELS, unread_bytes))
                    links, unread_bytes = [], 0
        return steps


_costing = lru_cache(maxsize=16)(Costing)


def costing_for(config: Config, network: Hashable, gangs: int = 1) -> Costing:
    """Configs that differ only in speeds get the same object."""
    homes = {Region.CONSTANTS: config.constants, Region.ARENA: config.arena, Region.CACHE: Home(Area.SRAM, Area.SRAM)}
    if Area.L2 in config.memories:
        homes[Region.SECOND_LEVEL] = Home(Area.L2, Area.L2)
    buses = tuple(
        (region, Bus(home, port_shape(config.memories[home.memory], config.npu.sequencer, home.memory)))
        for region, home in homes.items()
    )
    return _costing(config.npu.datapath, buses, gangs, network)
