"""Keys and files from the first release."""

from pathlib import Path

import pytest

import npuperf
from npuperf.hardware.migration import Retired

STORED = Path(__file__).parents[1] / "released/1b1bf49"


@pytest.mark.parametrize("file", ["resolved.ini", "calibrated.ini"])
def test_a_stored_npu_takes_newer_keys_from_the_shipped_one_and_says_so(file):
    stored = npuperf.load_config(STORED / file)
    shipped = npuperf.load_config("ethos-u55.ini", accelerator_config=stored.names.accelerator_config)
    assert "refill_cycles" not in (STORED / file).read_text(encoding="utf-8")
    assert stored.value("refill_cycles") == shipped.value("refill_cycles") > 0
    assert stored.coverage == shipped.coverage
    (note,) = (note for note in stored.notes if "earlier npuperf" in note)
    assert all(key in note for key in Retired.model_fields)


@pytest.mark.parametrize("key", Retired.model_fields)
def test_a_retired_key_changes_nothing_and_says_so(key):
    plain, set_ = (npuperf.load_config("ethos-u85.ini", **settings) for settings in ({}, {key: 1}))
    assert set_.npu == plain.npu
    assert any(note.startswith(f"{key} is retired") for note in set_.notes)


def test_a_key_that_was_split_still_sets_all_its_parts():
    config = npuperf.load_config("ethos-u85.ini", native_resize=False, native_arg_max=True)
    assert [config.value(f"native_{what}") for what in ("resize", "transpose", "arg_max")] == [False, False, True]
