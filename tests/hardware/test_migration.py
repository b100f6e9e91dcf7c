"""Keys and files from the first release."""

from pathlib import Path

import pandas as pd
import pytest
from builders import Net, constant
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.hardware.migration import RETIRED

STORED = Path(__file__).parents[1] / "released/1b1bf49"


@pytest.mark.parametrize("file", ["resolved.ini", "calibrated.ini"])
def test_a_stored_npu_takes_newer_keys_from_the_shipped_one_and_says_so(file):
    stored = npuperf.load_config(STORED / file)
    shipped = npuperf.load_config("ethos-u55.ini", accelerator_config=stored.names.accelerator_config)
    assert "refill_cycles" not in (STORED / file).read_text(encoding="utf-8")
    assert stored.value("refill_cycles") == shipped.value("refill_cycles") > 0
    assert stored.coverage == shipped.coverage
    (note,) = (note for note in stored.notes if "earlier npuperf" in note)
    assert all(key in note for key in RETIRED)


@pytest.mark.parametrize("key", RETIRED)
def test_a_retired_key_is_refused_in_a_call_and_explained_in_a_file(key, tmp_path):
    with pytest.raises(npuperf.ConfigError, match=f"{key} is retired, so leave it out"):
        npuperf.load_config("ethos-u85.ini", **{key: 1})
    (file := tmp_path / "old.ini").write_text(f"[Accelerator.ethos-u85-256]\n{key.upper()}=1\n")
    plain, stored = (npuperf.load_config(files) for files in ("ethos-u85.ini", ["ethos-u85.ini", file]))
    assert stored.npu == plain.npu
    assert any(f"{key} is retired" in note for note in stored.notes)


def natives(config):
    return [config.value(f"native_{what}") for what in ("resize", "transpose", "arg_max", "transposed_conv")]


def test_native_resize_sets_the_keys_that_were_split_from_it_only_in_a_file(tmp_path):
    assert natives(npuperf.load_config("ethos-u85.ini", native_resize=False)) == [False, True, True, True]
    (file := tmp_path / "old.ini").write_text("[Defaults]\nnative_resize=false\nnative_arg_max=true\n")
    config = npuperf.load_config(["ethos-u85.ini", file])
    assert natives(config) == [False, False, True, False]
    assert any("native_resize is taken for native_transpose, native_transposed_conv too" in one for one in config.notes)


def test_a_stored_sweep_keeps_its_meaning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net((1, 8, 8, 16))
    write_tflite(
        net.graph(net.op("TRANSPOSE", [net.input, constant([0, 3, 1, 2])], (1, 16, 8, 8))), Path("turn.tflite")
    )
    Path("old.toml").write_text(
        'models = "turn.tflite"\nconfig = "systolic.ini"\noutput = "rows.csv"\n[set]\noverlap_loss = 0.1\n'
        "[vary]\nnative_resize = [true, false]\nport_balance = [0, 1]\n"
    )
    done = run("sweep", "--spec", "old.toml")
    assert done.status == 0 and "overlap_loss is retired" in done.err and "port_balance is retired" in done.err
    cycles = [
        npuperf.estimate("turn.tflite", npuperf.load_config("systolic.ini", native_transpose=is_native)).cycles_total
        for is_native in (True, False)
    ]
    assert pd.read_csv("rows.csv")["cycles_total"].tolist() == cycles and cycles[0] != cycles[1]
