"""The choice of a plan, on ladders whose times are given outright."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

import npuperf
from npuperf.cost.demand import Demand
from npuperf.estimation.footprint import arena_bytes_for, excess_bytes
from npuperf.estimation.selection import RungSearch
from npuperf.estimation.tables import Tables
from npuperf.hardware import Points
from npuperf.schedule import Footprint, Job

CONFIG = npuperf.load_config("ethos-u85.ini", start_stop_cycles=0, issue_cycles=0)


class Ladder:
    def __init__(self, cycles, gaps=None, step_bytes=100):
        self.cycles, self.gaps, self.made = cycles, gaps or {}, set()
        self.budgets = [step_bytes * rung for rung in range(len(cycles))]
        self.unconstrained = range(len(cycles) - 1, len(cycles))

    def jobs(self, rung):
        self.made.add(rung)
        return (Job(Demand(mac_cycles=self.cycles[rung]), 0),)

    def sram_bytes(self, rung):
        return self.budgets[rung] + self.gaps.get(rung, 0)


def chosen(ladder, *budgets):
    choice = RungSearch(
        Tables(ladder), Points(CONFIG, len(budgets), {"arena_cache_size": np.array(budgets, float)})
    ).choice()
    return list(zip(choice.rungs.tolist(), choice.least_cycles.tolist(), strict=True))


def test_the_roomiest_plan_that_fits_is_taken():
    assert chosen(Ladder([90, 80, 70, 60, 50]), 0, 199, 200, 350, 400) == [(0, 90), (1, 80), (2, 70), (3, 60), (4, 50)]


def test_a_lucky_plan_is_padded_and_an_unlucky_one_gives_way():
    assert chosen(Ladder([90, 65, 70, 75, 50]), 100, 300) == [(1, 70), (2, 70)]


def test_a_plan_whose_gaps_overflow_the_budget_is_passed_over():
    assert chosen(Ladder([90, 80, 70, 60, 50], gaps={2: 30}), 229, 230) == [(1, 80), (2, 70)]


def test_one_budget_needs_only_the_ends_and_a_bisection():
    ladder = Ladder(list(range(1000, 967, -1)))
    assert chosen(ladder, 2100) == [(21, 979)]
    assert ladder.made == {0, 32, 16, 24, 20, 22, 21}


def test_a_usual_size_is_not_padded_by_a_slower_roomier_plan():
    ladder = Ladder([90, 85, 80, 75, 70, 65, 60, 88, 88, 88, 88, 88, 88, 50], step_bytes=64 * 1024)
    assert chosen(ladder, 384 * 1024) == [(6, 60)]
    assert ladder.made == {0, 13, 2, 4, 6}


@pytest.mark.parametrize("seed", range(20))
def test_more_sram_is_never_slower_whatever_the_plans(seed):
    random = np.random.default_rng(seed)
    step = 32 * 1024
    ladder = Ladder(random.integers(50, 100, 20).tolist(), dict(enumerate(random.integers(0, 2 * step, 20))), step)
    budgets = range(0, 23 * step, step // 4)
    found = chosen(ladder, *budgets)
    assert all(more[1] <= less[1] for less, more in pairwise(found))
    for budget, (rung, cycles) in zip(budgets, found, strict=True):
        assert ladder.cycles[rung] <= cycles
        assert rung == 0 or ladder.sram_bytes(rung) <= budget


def test_the_roomiest_plan_that_fits_is_known_even_where_a_tighter_one_is_taken():
    points = Points(CONFIG, 2, {"arena_cache_size": np.array([200.0, 300.0])})
    choice = RungSearch(Tables(Ladder([900, 800, 500, 700, 100])), points).choice()
    assert (choice.rungs.tolist(), choice.roomiest.tolist()) == ([2, 2], [2, 3])


def test_with_a_cache_the_arena_holds_what_the_roomiest_plan_spills():
    class Spilling:
        def schedule(self, rung):
            return SimpleNamespace(footprint=Footprint({}, 0, 0, 0, 0, 0, tensor_arena_bytes=[300, 100, 500][rung]))

    config = npuperf.load_config("ethos-u65.ini", Dram_capacity=400)
    sizes = arena_bytes_for(Spilling(), 0, np.arange(3), config)
    assert sizes.tolist() == [300, 300, 500]
    assert excess_bytes(Spilling().schedule(0).footprint, Points(config, 3), sizes).tolist() == [0, 0, 100]
