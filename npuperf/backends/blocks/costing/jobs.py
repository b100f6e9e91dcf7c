"""Commands to jobs. Planned and decoded commands both pass through here."""

from typing import Final

from mypy_extensions import mypyc_attr

from npuperf.backends.blocks.commands import Dma, Kernel, Queue, Region, Stretch, Wait
from npuperf.backends.blocks.costing.blocking import Buffers
from npuperf.backends.blocks.costing.demands import Buffered, Bus, CommandCosts, Passage
from npuperf.backends.blocks.costing.order import Costed, in_order
from npuperf.backends.blocks.datapath.banks import Banks
from npuperf.backends.blocks.datapath.transfers import port_shape
from npuperf.hardware import Area, Config, Datapath, Home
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


class ArrayCosts:
    """For one network on one MAC array with any amount of local RAM, on buses of one shape."""

    def __init__(self, npu: Datapath, buses: Buses, gangs: int) -> None:
        """`npu` has the cores of one gang."""
        self.commands: Final = CommandCosts(npu, buses, gangs)
        self.gangs: Final = gangs
        self.stretches: Final[dict[Stretch, _Known]] = {}


class Costing:
    """The same with a given amount of local RAM."""

    def __init__(self, array: ArrayCosts, npu: Datapath) -> None:
        self.npu, self.gangs, self._banks = npu, array.gangs, Banks(npu.ram)
        self.commands, self._known = array.commands, array.stretches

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
                steps.append(Costed(demand, issue.pass_index, Queue.DMA, size_bytes))
            else:
                unread_bytes += issue.command_bytes or sequencer.command_bytes
                links.append((command, passages[kernels], buffers[kernels]))
                kernels += 1
                if command.ofm.region is not Region.CHAIN:
                    demand = costs.of_chain(links, issue.repeats, unread_bytes, batch)
                    steps.append(Costed(demand, issue.pass_index, Queue.KERNELS, unread_bytes))
                    links, unread_bytes = [], 0
        return steps


def buses_of(config: Config) -> Buses:
    """Equal for configs that differ only in speeds."""
    homes = {Region.CONSTANTS: config.constants, Region.ARENA: config.arena, Region.CACHE: Home(Area.SRAM, Area.SRAM)}
    if Area.L2 in config.memories:
        homes[Region.SECOND_LEVEL] = Home(Area.L2, Area.L2)
    return tuple(
        (region, Bus(home, port_shape(config.memories[home.memory], config.npu.sequencer, home.memory)))
        for region, home in homes.items()
    )
