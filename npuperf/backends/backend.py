"""What every back end provides."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from npuperf.backends.support import Objection
from npuperf.graph import Graph, Operator
from npuperf.hardware import Config
from npuperf.schedule import Candidates, Words

# A line of the summary: its label, its value, and what follows that.
Fact = tuple[str, object, str]


class Placed(NamedTuple):
    # As the back end takes it.
    graph: Graph
    # In the order in which they run.
    cpu_operators: Mapping[Operator, Objection]


class Planner(Protocol):
    """Belongs to one model, and keeps all that it has worked out for it. Only one thread ever uses it."""

    def placement(self, config: Config) -> Placed: ...

    def candidates(self, config: Config) -> Candidates:
        """Configs that differ only in speeds or budgets should get the same object, which is then tabled once."""


class AllOnChip(NamedTuple):
    """Advice on the SRAM in which all of something stays. The texts may use `needed`, `short` (KiB) and `sram`."""

    action: str
    instead: str


class Levers(NamedTuple):
    """The changes of hardware and of layers that advice tries, beside those that suit every NPU."""

    has_memory_modes: bool = False
    # Whether the next size up has a larger array, and not more cores.
    grows_its_array: bool = False
    # Channel counts that waste nothing are multiples of these.
    channel_multiples: tuple[int, ...] = ()
    all_on_chip: AllOnChip | None = None


class Backend(Protocol):
    """A kind of NPU. A class that inherits from this needs only `open`."""

    words: Words = Words()
    # Its vendor's runtime runs the model, and not TFLite Micro or ExecuTorch.
    has_own_runtime: bool = True
    # A model's data stays in the SRAM from one inference to the next, so models that take turns cannot reuse it.
    keeps_sram: bool = False

    def open(self, graph: Graph, *, cpu_only: bool) -> Planner:
        """The graph is in TFLite's operators, and quantised as it will run."""

    def levers(self, config: Config) -> Levers:
        return Levers()

    def facts(self, config: Config) -> Iterator[Fact]:
        """What the summary says of the NPU."""
        array = config.npu.array
        yield self.words.cores.capitalize(), array.cores, f"of {array.macs // array.cores} MACs each"
