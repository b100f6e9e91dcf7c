"""Inside another program: threads, memory and the garbage collector are that program's."""

import gc
import inspect
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from onnx_models import onnx_model
from report_cases import five_passes, many_passes

import npuperf

BACK_ENDS = ("ethos-u85.ini", "nvdla.ini", "stm32n6.ini", "coral-edge-tpu.ini")


@pytest.fixture
def eager_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def test_threads_that_share_a_graph_get_the_serial_answers(eager_threads):
    sizes = (8, 10, 12, 16, 24, 32, 48, 64)
    configs = [npuperf.load_config("systolic.ini", local_ram_bytes=f"{size}KiB") for size in sizes]
    serial = [npuperf.estimate(many_passes(8), config).pass_rows for config in configs]
    assert len({sum(row["cycles_total"] for row in rows) for rows in serial}) > 2
    shared = many_passes(8)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda config: npuperf.estimate(shared, config).pass_rows, configs * 4)) == serial * 4


USES = {
    **{file: lambda graph, file=file: npuperf.advise(npuperf.estimate(graph, file)) for file in BACK_ENDS},
    "what if": lambda graph: npuperf.estimate(graph, "systolic.ini", batch=4, weight_bits=4, precision="int16"),
    "sweep": lambda graph: npuperf.sweep(graph, "ethos-u55.ini", {"macs": [64, 128], "batch": [1, 2]}, jobs=1).best,
    "boards": lambda graph: npuperf.boards(graph, "himax-we2.ini"),
    "analyze": npuperf.analyze,
}


@pytest.mark.parametrize("use", USES)
def test_a_dropped_model_is_freed(use):
    graph = five_passes()
    USES[use](graph)
    parts = [weakref.ref(one) for one in (graph, graph.operators[1], graph.operators[1].inputs[1].constant)]
    del graph
    gc.collect()
    assert [part() for part in parts] == [None] * 3


def test_the_collector_keeps_running_during_an_estimate():
    states = []
    sys.setprofile(lambda *_: states.append((gc.isenabled(), gc.get_threshold())))
    try:
        npuperf.estimate(many_passes(4), "ethos-u55.ini")
    finally:
        sys.setprofile(None)
    assert set(states) == {(True, gc.get_threshold())}


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_model_in_memory_costs_only_its_own_row(jobs):
    good = onnx_model("float[1,2] x", "y = MatMul(x, w)", w=[[1.0], [2.0]])
    rows = npuperf.estimate_many([good, b"not a model", type(good)(), good], "ethos-u55.ini", jobs=jobs)
    assert rows["nn_macs"].fillna(0).tolist() == [2, 0, 0, 2]
    assert [bool(reason) for reason in rows["reason"]] == [False, True, True, False]


def test_signatures_and_types_say_what_is_true():
    assert inspect.signature(npuperf.estimate).parameters["precision"].default == "auto"
    summary = npuperf.estimate(many_passes(4), npuperf.load_config("ethos-u55.ini", arena_cache_size="64KiB")).summary
    assert repr(summary["sram_budget_bytes"]) == "65536"
