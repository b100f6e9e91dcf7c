"""Kernels, DMA and their waits in time, against arithmetic done here."""

import pytest

import npuperf
from npuperf.backends import streams
from npuperf.cost.demand import Demand, Flow, Purpose, Unit
from npuperf.estimation.timed import timed
from npuperf.estimation.workload import Workload
from npuperf.hardware import Area, Home, Points
from npuperf.schedule import Job

DELAYS = ("start_stop", "issue", "block", "turnaround", "refill", "dma_start")
# A DRAM of 4 bytes a cycle, and no delay but the one that a test is about.
BARE = {f"{delay}_cycles": 0 for delay in DELAYS} | {"Dram_clock_scale": 0.25, "Dram_pause_cycles": 0}
BARE |= {f"{area}_{way}_latency": 0 for area in ("Sram", "Dram") for way in ("read", "write")}


def flow(area, stream, size_bytes):
    return Flow(Home(area, area), stream, Purpose.FEATURE_MAP, size_bytes, size_bytes / 128)


def kernel(cycles, *flows, after=(), **fields):
    return Job(Demand(flows, mac_cycles=cycles, **fields), 0, after)


def dma(size_bytes, after=()):
    flows = flow(Area.DRAM, streams.DMA, size_bytes), flow(Area.SRAM, streams.OUT, size_bytes)
    return Job(Demand(flows, unit=Unit.DMA), 0, after)


def cycles(*jobs, **settings):
    (only,) = timed(Workload([jobs]), Points(npuperf.load_config("ethos-u65.ini", **BARE | settings)))
    return only.layout.total_cycles


def test_kernels_follow_one_another():
    assert cycles(kernel(300), kernel(500), issue_cycles=10, start_stop_cycles=7) == 7 + (10 + 300) + (10 + 500)


def test_each_run_is_started_anew():
    anew = Job(Demand(mac_cycles=500), 0, starts_run=True)
    assert cycles(kernel(300), anew, start_stop_cycles=7) == (7 + 300) + (7 + 500)


@pytest.mark.parametrize("first_cycles", [400, 3000])
def test_dma_hides_behind_the_kernel_before_the_one_that_waits_for_it(first_cycles):
    assert cycles(kernel(first_cycles), dma(4000), kernel(500, after=(1,))) == max(first_cycles, 4000 / 4) + 500


def test_dma_that_waits_for_a_kernel_is_in_the_open():
    assert cycles(kernel(3000), dma(4000, after=(1,)), kernel(500, after=(1,))) == 3000 + 4000 / 4 + 500


def test_dma_and_a_kernel_share_a_port():
    reading = kernel(10, flow(Area.DRAM, streams.IFM, 6000))
    assert cycles(reading, dma(4000), kernel(500, after=(1,))) == (6000 + 4000) / 4 + 500


def test_a_stream_moves_one_bufferful_a_round_trip():
    weights = flow(Area.DRAM, streams.WEIGHTS, 8 * 512)
    assert cycles(kernel(0, weights), weight_stream_bytes=512, Dram_read_latency=1000) == 8 * 1000


def test_like_kernels_take_as_long_stated_once_as_one_by_one():
    """Each waits a round trip for its weights, which is longer than its work."""
    one = kernel(100, flow(Area.DRAM, streams.WEIGHTS, 64))
    all_ten = kernel(10 * 100, flow(Area.DRAM, streams.WEIGHTS, 10 * 64), issues=10)
    assert cycles(all_ten, Dram_read_latency=500) == cycles(*[one] * 10, Dram_read_latency=500) == 10 * 500 + 100


def test_only_a_bare_port_reads_and_writes_at_once():
    copy = kernel(0, flow(Area.SRAM, streams.IFM, 1600), flow(Area.SRAM, streams.OUT, 1600))
    assert cycles(copy) == 1600 / 16
    assert cycles(copy, Sram_clock_scale=0.5) == (1600 + 1600) / 8


@pytest.mark.parametrize(("work_cycles", "expected"), [(900, 900), (1100, 1000 + 200)])
def test_a_short_run_meets_all_of_the_first_pause_or_none(work_cycles, expected):
    pauses = {"Dram_pause_cycles": 200, "Dram_pause_period": 1000, "Dram_first_pause": 1000}
    assert cycles(kernel(work_cycles, flow(Area.DRAM, streams.OUT, 16)), **pauses) == expected
