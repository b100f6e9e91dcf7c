"""The manual's file for an NPU of your own."""

import re
from pathlib import Path

import pytest
from builders import Net

import npuperf

MANUAL = Path(__file__).parents[2] / "docs" / "hardware.md"


def test_the_file_is_complete_and_runs(tmp_path):
    (text,) = re.findall(r"^```ini\n(; edge\.ini\n.*?)^```", MANUAL.read_text(encoding="utf-8"), re.S | re.M)
    (file := tmp_path / "edge.ini").write_text(text, encoding="utf-8")
    config = npuperf.load_config(file)
    assert config.notes == ()

    net = Net((1, 32, 32, 16))
    net.op("SOFTMAX", [net.conv(net.conv(net.input, 32, 3), 32)])
    summary = npuperf.estimate(net.graph(), config).summary
    assert (summary["peak_macs_per_cycle"], summary["core_clock"]) == (2 * 16 * 16, 800e6)
    assert summary["dram_bandwidth"] == pytest.approx(6.4e9 / 2**30)
    assert (summary["cpu_operator_types"], summary["fits"]) == ("SOFTMAX:1", True)
    assert 0 < summary["sram_memory_used"] <= summary["arena_cache_size"] == 512
