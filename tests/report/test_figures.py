"""The charts as Plotly figures, and pages saved from Python."""

import numpy as np
import pytest
from plotly.graph_objects import Figure
from report_cases import five_passes, many_passes

import npuperf


@pytest.mark.parametrize("config", ["nxp-imx93.ini", "himax-we2.ini", "stm32n6.ini", "coral-edge-tpu.ini"])
def test_no_pass_lies_above_the_roof(config):
    figures = npuperf.estimate(many_passes(8), config).figures()
    assert all(isinstance(one, Figure) for one in figures.values()) and {"timeline", "traffic"} <= figures.keys()
    rooflines = [one.data for name, one in figures.items() if name.startswith("roofline_")]
    assert rooflines
    for roof, *points in rooflines:
        for trace in points:
            # Cycles are whole numbers, and a pass may have few.
            assert all(np.array(trace.y) <= 1.02 * np.interp(trace.x, roof.x, roof.y))


def test_a_saved_page_refers_to_the_budget_that_is_missed(tmp_path):
    result = npuperf.estimate(five_passes(), npuperf.load_config("ethos-u55.ini", arena_cache_size="4KiB"))
    result.save_page(tmp_path / "new" / "five.html")
    assert "over the limit of 4.00 KiB" in (tmp_path / "new" / "five.html").read_text(encoding="utf-8")
    assert "budget: 4.00 KiB" in [note.text for note in result.figures()["arena_sram"].layout.annotations]


def test_a_sweeps_figures_show_the_worst_network_where_more_is_better(tmp_path):
    varied = {"core_clock": ["100MHz", "200MHz"]}
    front = ["max:inferences_per_second", "area"]
    sweep = npuperf.sweep([five_passes(), many_passes(4)], "ethos-u55.ini", varied, pareto=front, jobs=1)
    figures = sweep.figures()
    sweep.save_page(tmp_path / "clocks.html")
    assert "<h1>clocks</h1>" in (tmp_path / "clocks.html").read_text(encoding="utf-8")
    slowest = sweep.table.groupby("core_clock")["inferences_per_second"].min().tolist()
    assert list(figures) == ["pareto", "core_clock"]
    assert figures["core_clock"].data[-1].x == (100, 200) and figures["core_clock"].data[-1].y == pytest.approx(slowest)
    assert figures["pareto"].data[-1].y == pytest.approx([max(slowest)])
