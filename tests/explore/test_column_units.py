"""One table gives each column its unit, and the manual agrees with it."""

import re
from pathlib import Path

import pytest

from npuperf.explore.column_units import COUNT, RATIO, unit_of
from npuperf.report.figures import figure

MANUAL = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text(encoding="utf-8")
MEASURES = {"bytes", "KiB", "GiB/s", "s", "Hz", "cycles", "J", "W", "mm²", "%", "0 to 1"}


@pytest.mark.parametrize(
    ("column", "value", "text"),
    [
        ("arena_cache_size", 128.0, "128.00 KiB"),
        ("Sram_capacity", 128 * 1024, "128.00 KiB"),
        ("sram_memory_used", 0.5, "512 B"),
        ("dram_bandwidth", 1.0, "1.074 GB/s"),
        ("Dram_bandwidth", 12.8e9, "12.8 GB/s"),
        ("inference_time", 0.0025, "2.500 ms"),
        ("core_clock", 4e8, "400 MHz"),
        ("mac_utilisation", 0.25, "25.0 %"),
        ("nn_macs", 1234567, "1,234,567"),
        ("expected_error_percent", None, "unknown"),
    ],
)
def test_a_figure_is_converted_from_its_columns_unit(column, value, text):
    assert figure(column, value) == text


def test_the_manual_states_the_same_units():
    rows = re.findall(r"^\| (`.*?`) \|(.*?)\|.*\|$", MANUAL[MANUAL.index("## Summary columns") :], re.MULTILINE)
    stated = {name: unit.strip() for names, unit in rows for name in re.findall(r"`(\w+)`", names)}
    assert len(stated) > 70
    for name, unit in stated.items():
        found = unit_of(name.replace("AREA", "dram"))
        assert found.stored == unit if unit in MEASURES else found in (COUNT, RATIO), name
