"""The speed of the constants' memory that weights are staged for."""

import pytest
from builders import Net, constant

import npuperf
from npuperf.hardware.dump import resolved_ini

KEY = "nominal_dram_bytes_per_cycle"
# Two reads of 16 bytes in 54 cycles, of which Vela counts on 64%.
IN_OSPI = 0.64 * 2 * 16 / 54


def e8(**settings):
    return npuperf.load_config("alif-ensemble.ini", system_config="Ethos_U85_SRAM_OSPI", **settings)


def test_a_slow_memory_is_planned_for_as_its_file_describes_it():
    assert e8().value(KEY) == pytest.approx(IN_OSPI, abs=1e-6)
    assert npuperf.load_config("ethos-u85.ini").value(KEY) == 2.8


def test_flags_and_saved_files_leave_that_speed_alone(tmp_path):
    slower = e8(Dram_read_latency=500, Dram_max_reads=1)
    (tmp_path / "saved.ini").write_text(resolved_ini(slower), encoding="utf-8")
    for config in (slower, npuperf.load_config(tmp_path / "saved.ini")):
        assert config.value(KEY) == pytest.approx(IN_OSPI, abs=1e-6)
    assert e8(**{KEY: 2}).value(KEY) == 2


def test_the_stem_of_a_conformer_reads_its_weights_for_every_three_rows():
    net = Net((1, 700, 80, 1))
    x = net.conv(net.conv(net.input, 144, 3, 2, "VALID"), 144, 3, 2, "VALID")
    net.op("TRANSPOSE", [x, constant([0, 1, 3, 2])], (1, 174, 144, 19))
    row = npuperf.estimate(net.graph(), e8()).pass_rows[-1]
    assert row["bytes_dram_weights_read"] == pytest.approx(174 / 3 * row["encoded_weight_bytes"], rel=0.02)
