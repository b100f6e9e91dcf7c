"""A back end from outside the package needs a registration and nothing else."""

import json

import pandas as pd
import pytest
from command_line import run
from report_cases import many_passes
from tflite_writer import write_tflite

import npuperf

PLUGIN = """
from npuperf.backends.backend import Backend, Placed
from npuperf.backends.table import register_backend
from npuperf.cost.demand import Demand, Flow, Purpose, Role, Stream
from npuperf.hardware import Area
from npuperf.ops import count_macs
from npuperf.schedule import Footprint, Job, PassShape, Schedule, ScheduledPass, Settled, Words

BEADS = Stream("beads", Role.OPERANDS)


class Counter:
    def __init__(self, graph):
        self.graph = graph

    def placement(self, config):
        return Placed(self.graph, {})

    def candidates(self, config):
        passes, jobs = [], []
        for index, operator in enumerate(self.graph.operators):
            macs, size_bytes = count_macs(operator), operator.inputs[0].size_bytes
            passes.append(ScheduledPass(operator.name, (operator.type_name,), PassShape("rod", "", ""), macs))
            flow = Flow(config.arena, BEADS, Purpose.FEATURE_MAP, size_bytes, 1)
            jobs.append(Job(Demand((flow,), mac_cycles=macs / config.npu.array.cores), index, starts_run=not index))
        footprint = Footprint({Area.SRAM: 1024}, 0, 0, 0, 0, 0)
        count = len(passes)
        return Settled(Schedule(self.graph.name, 1, tuple(passes), tuple(jobs), (), footprint, count, count, ()))


class Abacus(Backend):
    words = Words(array="sliding", cores="hands", passes="sums")

    def open(self, graph, *, cpu_only):
        return Counter(graph)


register_backend("Abacus", Abacus())
"""
MACS = 16 * 16 * (16 * 32 + 32 * 9 + 32 * 16)
ARGUMENTS = ("net.tflite", "--plugin", "abacus.py", "--config", "systolic.ini", "--set", "backend=abacus")
IN_SRAM = ("--memory-mode", "Sram_Only")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "abacus.py").write_text(PLUGIN)
    write_tflite(many_passes(4), tmp_path / "net.tflite")


def test_it_gives_an_estimate():
    summary = json.loads(run("estimate", *ARGUMENTS, *IN_SRAM, "--format", "json").out)["summary"]
    assert (summary["cycles_npu"], summary["bound"], summary["sram_memory_used"]) == (MACS, "sliding", 1)
    assert summary["sram_feature_map_read_bytes"] == 16 * 16 * (16 + 32 + 32 + 16)


def test_it_is_swept_in_worker_processes():
    axes = ("--vary", "cores=1:32:1", "--vary", "Sram_read_latency=1,2")
    assert run("sweep", *ARGUMENTS, *IN_SRAM, *axes, "--jobs", "2", "--output", "rows.csv").status == 0
    rows = pd.read_csv("rows.csv").query("cores in (1, 2, 4)")
    assert (rows["cycles_npu"] * rows["cores"]).tolist() == [MACS] * 6


def test_its_reports_and_advice_are_in_its_own_words(tmp_path):
    done = run("estimate", *ARGUMENTS, "--advise", "--html", "--xlsx", "--trace", "--output-dir", "out")
    assert done.status == 0
    assert "fused into 4 sums" in done.out and "Build it with 2 hands, not 1" in done.out
    assert "Tensor arena" not in done.out
    (page,) = (tmp_path / "out").glob("*.html")
    assert "sliding" in page.read_text(encoding="utf-8")


def test_a_name_that_no_back_end_has_is_refused():
    with pytest.raises(npuperf.ConfigError, match="backend=slide_rule: choose from blocks, streaming, coprocessor"):
        npuperf.estimate("net.tflite", npuperf.load_config("systolic.ini", backend="slide_rule"))
