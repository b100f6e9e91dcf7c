"""Chooses the points of a grid that is too large to enumerate, with pymoo's NSGA-II."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.errors import NpuperfError
from npuperf.explore.sweeping.space import Positions, Space

Point = tuple[int, ...]

_CHUNK_POINTS = 4
# A generation has this many chunks at least and at most, and between those aims at the number of generations below.
_GENERATION_CHUNKS = (4, 32)
_GENERATIONS = 25
# How close children stay to their parents. pymoo advises this low value for whole numbers.
_DISTRIBUTION_INDEX = 3


def _optimiser_version() -> str:
    try:
        return version("pymoo")
    except PackageNotFoundError:
        raise NpuperfError("--search needs pymoo: install npuperf with its `search` extra") from None


@dataclass(frozen=True)
class Search(Space):
    """`sample` points, numbered in the order in which they are tried. The same seed and scores give the same ones."""

    # Another version may choose other points, so a search is resumed only with the same.
    optimiser: str = field(default_factory=_optimiser_version)
    _tried: list[Point] = field(default_factory=list, repr=False)

    @property
    def _chunk_points(self) -> int:
        return _CHUNK_POINTS

    def positions(self, numbers: Sequence[int]) -> Positions:
        return np.array([self._tried[number] for number in numbers], np.int64).reshape(-1, len(self.axes)).T

    def rounds(self, scores_of: Callable[[int], Array]) -> Iterator[range]:
        chunks = int(np.clip(len(self.chunks) // _GENERATIONS, *_GENERATION_CHUNKS))
        optimiser = _Optimiser([len(axis.values) for axis in self.axes], chunks * _CHUNK_POINTS, self.seed)
        for first in self.chunks[::chunks]:
            points = optimiser.ask(min(chunks * _CHUNK_POINTS, self.size - len(self._tried)))
            # Neighbours in a chunk share their schedule where they can.
            points.sort(
                key=lambda point: [at for at, axis in zip(point, self.axes, strict=True) if not axis.broadcasts]
            )
            self._tried.extend(points)
            yield (generation := self.chunks[first : first + chunks])
            optimiser.tell(points, np.vstack([scores_of(chunk) for chunk in generation]))


class _Optimiser:
    """Each variable is the place of a value on its axis. No point is offered twice."""

    def __init__(self, lengths: Sequence[int], population: int, seed: int) -> None:
        self._lengths, self._population, self._seed = np.array(lengths), population, seed
        self._random = np.random.default_rng(seed)
        self._seen: set[Point] = set()
        self._algorithm: Any = None

    def ask(self, count: int) -> list[Point]:
        points: list[Point] = []
        children = self._algorithm.ask() if self._algorithm else None
        proposed = [] if children is None else children.get("X").astype(int).tolist()
        # The first generation is random, as is whatever mating could not find.
        while len(points) < count:
            point = tuple(proposed.pop() if proposed else self._random.integers(self._lengths).tolist())
            if point not in self._seen:
                self._seen.add(point)
                points.append(point)
        return points

    def tell(self, points: Sequence[Point], scores: Array) -> None:
        """`scores` has a row for each point: its objectives, and last how far it is from being feasible."""
        from pymoo.core.evaluator import Evaluator
        from pymoo.core.population import Population
        from pymoo.problems.static import StaticProblem

        self._algorithm = self._algorithm or self._nsga2(objectives=scores.shape[1] - 1)
        population = Population.new(X=np.array(points))
        Evaluator().eval(StaticProblem(self._algorithm.problem, F=scores[:, :-1], G=scores[:, -1:]), population)
        self._algorithm.tell(infills=population)

    def _nsga2(self, objectives: int) -> Any:
        from pymoo.algorithms.moo.nsga2 import NSGA2
        from pymoo.core.problem import Problem
        from pymoo.core.termination import NoTermination
        from pymoo.operators.crossover.sbx import SBX
        from pymoo.operators.mutation.pm import PM
        from pymoo.operators.repair.rounding import RoundingRepair

        # The bounds reach nearly half a step beyond the ends, which rounding would otherwise choose half as often.
        bounds = {"xl": -0.499, "xu": self._lengths - 0.501}
        problem = Problem(n_var=len(self._lengths), n_obj=objectives, n_ieq_constr=1, **bounds)
        whole = {"eta": _DISTRIBUTION_INDEX, "vtype": float, "repair": RoundingRepair()}
        algorithm = NSGA2(
            self._population,
            crossover=SBX(**whole),
            mutation=PM(prob=1.0, **whole),
            eliminate_duplicates=_unseen(self._seen),
        )
        return algorithm.setup(problem, termination=NoTermination(), seed=self._seed)


def _unseen(seen: set[Point]) -> Any:
    """Makes mating try again for a child that was estimated in any earlier generation."""
    from pymoo.core.duplicate import DuplicateElimination

    class Unseen(DuplicateElimination):  # type: ignore[misc]
        def do(self, children: Any, *others: Any, **_: object) -> Any:
            taken = {tuple(map(int, one.X)) for other in others for one in other}
            fresh = {tuple(map(int, one.X)): index for index, one in enumerate(children)}
            return children[[index for point, index in fresh.items() if point not in seen and point not in taken]]

    return Unseen()
