"""The points of a sweep: a grid over some keys, or a seeded sample of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.errors import ConfigError, NpuperfError
from npuperf.hardware import BROADCAST_KEYS
from npuperf.hardware.keys import Key, find_key
from npuperf.hardware.units import BYTES, BYTES_PER_SECOND, CYCLES, HERTZ, SECONDS, Duration, quantity

MAX_POINTS = 100_000_000
MAX_AXIS_VALUES = 100_000
# Not a key: the axis along which whole configs vary.
CONFIG_AXIS = "config"
# Between the names of keys that vary as one.
TIE = "+"
_CHUNK_POINTS = 2048
_FEWEST_CHUNK_POINTS = 16
_MOST_RAM_SIZES = 64

Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Axis:
    key: str
    # In base units where they are valid, and else as they were written.
    values: tuple[Any, ...]
    # For each value, why it is invalid, or nothing.
    faults: tuple[str, ...]
    # Other keys that take the same value at each point.
    tied_keys: tuple[str, ...] = ()

    @cached_property
    def broadcasts(self) -> bool:
        """Whether its values can share one config. Whether no writes in flight is valid depends on the memory mode."""
        if any(isinstance(value, Duration) for value in self.values):
            return False
        is_alone = self.key in BROADCAST_KEYS and not self.tied_keys
        return is_alone and not (self.key.endswith("max_writes") and 0 in self.values)


def make_axis(name: str, values: str | Iterable[object]) -> Axis:
    """`values` are given one by one, or as `a,b,c`, `start:stop:step` or `start:stop:x2`."""
    key, *tied = map(find_key, name.split(TIE))
    written = _expand(key, values) if isinstance(values, str) else values
    checked: dict[Any, str] = {}
    for value in written:
        try:
            checked[key.parse(value.item() if isinstance(value, np.generic) else value)] = ""
        except ConfigError as error:
            checked[value if isinstance(value, int | float) else str(value)] = str(error)
        if len(checked) > MAX_AXIS_VALUES:
            raise NpuperfError(f"{key.name} has over {MAX_AXIS_VALUES:,} values: use a larger step")
    if all(checked.values()):
        raise ConfigError(next(iter(checked.values()), f"{key.name} has no values: give some, as in a,b,c"))
    return Axis(key.name, tuple(checked), tuple(checked.values()), tuple(one.name for one in tied))


def _expand(key: Key, text: str) -> list[object]:
    if ":" not in text:
        return [item.strip() for item in text.split(",") if item.strip()]
    parts = [part.strip() for part in text.split(":")]
    usage = f"{key.name}={text}: write a range as start:stop:step or start:stop:x2, rising"
    if len(parts) != 3:
        raise NpuperfError(usage)
    is_geometric = parts[2][:1] in ("x", "X")
    start, stop, step = (_number(key, part) for part in (*parts[:2], parts[2][is_geometric:]))
    times = {bool(key.area) and isinstance(_one(key, part), Duration) for part in parts[: 3 - is_geometric]}
    if len(times) > 1:
        raise NpuperfError(f"{key.name}={text}: give every part of the range a unit of time, or none")
    values = stepped(start, stop, step, is_geometric=is_geometric, usage=usage)
    return [Duration(value) if True in times else value for value in values]


def stepped(start: Decimal, stop: Decimal, step: Decimal, *, is_geometric: bool, usage: str) -> list[float]:
    if stop < start or step <= is_geometric or (is_geometric and start <= 0):
        raise NpuperfError(usage)
    values: list[float] = []
    # Decimal steps land on the stop exactly, where binary ones can overshoot it.
    while start <= stop and len(values) <= MAX_AXIS_VALUES:
        values.append(float(start))
        start = start * step if is_geometric else start + step
    return values


def _number(key: Key, text: str) -> Decimal:
    try:
        value = quantity(text, {**BYTES, **BYTES_PER_SECOND, **HERTZ, **SECONDS, **CYCLES})
    except ValueError:
        raise NpuperfError(f"{key.name}: {text!r} in the range is not a number, with or without a unit") from None
    _one(key, text)
    return Decimal(repr(value))


def _one(key: Key, text: str) -> object:
    """One of the unit that the text ends in. It is an error if the key has no such unit."""
    unit = re.search(r"([^\W\d]|/)+$", text)
    return key.parse(f"1{unit[0]}") if unit else None


@dataclass(frozen=True)
class Space:
    """Points are numbered with the axes that need a schedule of their own outermost, so that chunks share one."""

    axes: tuple[Axis, ...]
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        keys = [axis.key for axis in self.axes]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise NpuperfError(f"{twice} is varied twice: give all its values at once")
        if (self.sample is not None and self.sample < 1) or self.seed < 0:
            raise NpuperfError("a sample or a search needs at least one point, and a seed of 0 or more")
        if self.size > MAX_POINTS or self.grid_size >= 2**63:
            raise NpuperfError(
                f"the grid has {self.grid_size:,} points, and a sweep takes at most {MAX_POINTS:,} from one of "
                "under 2^63: use fewer values, --sample N or --search N"
            )

    @property
    def grid_size(self) -> int:
        return prod(len(axis.values) for axis in self.axes)

    @property
    def size(self) -> int:
        return min(self.sample or self.grid_size, self.grid_size)

    @cached_property
    def _sampled(self) -> Positions:
        return np.sort(np.random.default_rng(self.seed).choice(self.grid_size, self.size, replace=False))

    @cached_property
    def _chunk_points(self) -> int:
        """Fewer where few points share a schedule, so that a chunk never takes long."""
        sharing = prod(len(axis.values) for axis in self.axes if axis.broadcasts) * self.size // self.grid_size
        return min(_CHUNK_POINTS, self._chunk_designs * max(sharing, 1))

    @property
    def _chunk_designs(self) -> int:
        """One array's sizes of local RAM share much of their work, so a chunk takes them all if it can."""
        own = [axis for axis in self.axes if not axis.broadcasts]
        is_by_array = len(own) > 1 and own[-1].key == "local_ram_bytes" and self.size == self.grid_size
        if is_by_array and (sizes := len(own[-1].values)) <= _MOST_RAM_SIZES:
            return sizes * max(_FEWEST_CHUNK_POINTS // sizes, 1)
        return _FEWEST_CHUNK_POINTS

    @property
    def chunks(self) -> range:
        return range(-(-self.size // self._chunk_points))

    def rounds(self, scores_of: Callable[[int], Array]) -> Iterator[range]:
        """Chunks that can be estimated at once. The points of a round may depend on the scores of those before it."""
        yield self.chunks

    def numbers(self, chunk: int) -> range:
        """The points of a chunk, counted along the output."""
        return range(chunk * self._chunk_points, min((chunk + 1) * self._chunk_points, self.size))

    def positions(self, numbers: Sequence[int]) -> Positions:
        """Axes x points: which of each axis's values a point has."""
        in_grid = np.array(numbers, np.int64) if self.size == self.grid_size else self._sampled[numbers]
        positions = np.zeros((len(self.axes), len(numbers)), np.int64)
        outermost_first = sorted(range(len(self.axes)), key=lambda index: self.axes[index].broadcasts)
        for index in reversed(outermost_first):
            in_grid, positions[index] = np.divmod(in_grid, len(self.axes[index].values))
        return positions
