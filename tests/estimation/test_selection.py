"""The choice of a plan, on ladders whose times are given outright."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from builders import Net

import npuperf
from npuperf.backends import streams
from npuperf.cost.demand import Demand, Flow, Purpose
from npuperf.estimation.footprint import arena_bytes_for, excess_bytes
from npuperf.estimation.selection import RungSearch
from npuperf.estimation.tables import Tables
from npuperf.hardware import Points, with_settings
from npuperf.schedule import Footprint, Job

CONFIG = npuperf.load_config("ethos-u85.ini", start_stop_cycles=0, issue_cycles=0)
OWN = npuperf.load_config("systolic.ini", start_stop_cycles=0, issue_cycles=0)
STEP = 128 * 1024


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


class Spending(Ladder):
    """Each plan also reads some bytes from the DRAM, which the work hides."""

    def __init__(self, cycles, dram_bytes):
        super().__init__(cycles, step_bytes=STEP)
        self.dram_bytes = dram_bytes

    def jobs(self, rung):
        self.made.add(rung)
        flow = Flow(OWN.arena, streams.OPERANDS, Purpose.FEATURE_MAP, self.dram_bytes[rung], 1)
        return (Job(Demand((flow,), mac_cycles=self.cycles[rung]), 0),)


def rungs_for(ladder, *steps, config=OWN):
    return [rung for rung, _ in chosen(ladder, *(STEP * count for count in steps), config=config)]


def chosen(ladder, *budgets, config=CONFIG):
    choice = RungSearch(
        Tables(ladder), Points(config, len(budgets), {"arena_cache_size": np.array(budgets, float)})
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


def test_of_plans_that_are_nearly_as_fast_the_thriftiest_is_taken():
    ladder = Spending([100_000, 102_000, 101_000, 100_000], [4000, 2000, 1000, 500])
    assert rungs_for(ladder, 0, 1, 2, 3) == [0, 1, 2, 3]


def test_a_clearly_slower_plan_is_not_taken_for_its_energy():
    assert rungs_for(Spending([100_000, 104_000, 100_000], [4000, 1000, 500]), 1) == [0]


def test_a_roomier_plan_that_moves_more_gives_way():
    assert rungs_for(Spending([100_000] * 4, [4000, 1000, 2000, 500]), 2) == [1]


def test_more_sram_keeps_a_good_plan_where_the_roomiest_is_slow():
    ladder = Spending([100_000, 101_000, 110_000, 110_000], [4000, 1000, 800, 500])
    assert rungs_for(ladder, 1, 2, 3) == [1, 1, 1]


def test_no_further_plans_are_made_while_sram_still_saves_time():
    ladder = Spending([200_000, 150_000, 120_000, 110_000, 100_000], [4000] * 5)
    assert (rungs_for(ladder, 1), ladder.made) == ([1], {0, 1, 4})


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_by_energy_keeps_every_promise(seed):
    random = np.random.default_rng(seed)
    cycles, dram_bytes = random.integers(100_000, 107_000, 10), random.integers(100, 4000, 10).tolist()
    budgets = range(0, 11 * STEP, STEP // 2)
    ladder = Spending(cycles.tolist(), dram_bytes)
    found = chosen(ladder, *budgets, config=OWN)
    assert found == [chosen(ladder, budget, config=OWN)[0] for budget in budgets]
    assert all(more[1] <= less[1] for less, more in pairwise(found))
    assert all(cycles[rung] <= time and rung * STEP <= size for size, (rung, time) in zip(budgets, found, strict=True))
    faster = chosen(Spending((cycles - random.integers(0, 3000, 10)).tolist(), dram_bytes), *budgets, config=OWN)
    assert all(new[1] <= old[1] for old, new in zip(found, faster, strict=True))


def test_energy_is_an_aim_only_where_no_compiler_decides():
    for file in ("ethos-u85.ini", "stm32n6.ini", "rockchip-rk3588.ini"):
        with pytest.raises(npuperf.ConfigError, match="follow its compiler"):
            npuperf.load_config(file, optimise="Energy")


def test_the_aim_of_energy_gives_up_time():
    net = Net((1, 32, 32, 32))
    net.conv(net.conv(net.conv(net.input, 32), 32), 32)
    # The SRAM is so slow that the fastest plan leaves it empty.
    config = with_settings(OWN, {"Sram_clock_scale": 0.05, "arena_cache_size": "128KiB"})
    fast, thrifty = (
        npuperf.estimate(net.graph(), with_settings(config, {"optimise": aim})) for aim in ("Performance", "Energy")
    )
    assert fast.sram_bytes == 0 < thrifty.sram_bytes and fast.inference_time < thrifty.inference_time
    assert thrifty.summary["energy"] < fast.summary["energy"]


def test_the_aim_of_energy_also_decides_the_way_through_a_batch():
    net = Net((2, 32, 32, 32))
    net.conv(net.conv(net.input, 32), 32)
    # Only one image's map fits the cache, and the host's overhead makes a second invoke slow.
    config = with_settings(OWN, {"arena_cache_size": "40KiB", "invoke_time": "100us", "static_mw_per_mm2": 0})
    fast, thrifty = (
        npuperf.estimate(net.graph(), with_settings(config, {"optimise": aim})).summary
        for aim in ("Performance", "Energy")
    )
    assert (fast["npu_runs"], thrifty["npu_runs"]) == (1, 2) and thrifty["energy"] < fast["energy"]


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
