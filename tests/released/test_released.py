"""Every flag, function, column and stored file of each release still works. scripts/record_release.py records them."""

import configparser
import json
import shlex
import shutil
from pathlib import Path

import interface
import pytest

import npuperf
from npuperf.hardware.dump import resolved_values
from npuperf.hardware.keys import find_key, lookup
from npuperf.hardware.migration import RETIRED
from npuperf.text_files import SHIPPED

RELEASES = {path.parent: json.loads(path.read_bytes()) for path in Path(__file__).parent.glob("*/interface.json")}
LINES = [(folder, line) for folder, recorded in RELEASES.items() for line in recorded["command_lines"]]
CONFIGS = sorted(Path(__file__).parent.glob("*/*.ini"))
# The summary begins with Vela's columns, which scripts also reach by position.
LAST_OF_VELAS_COLUMNS = "cycles_total"
# Wrong results that have been corrected, by release and command. The recorded `calibrate` names another NPU and clock
# than its measurements have: 1b1bf49 printed a mean error of 204% after the fit, and still exited with 0.
CORRECTED_STATUSES = {("1b1bf49", "calibrate"): 1}


def enter(release, folder, monkeypatch):
    shutil.copytree(release, folder, dirs_exist_ok=True)
    interface.write_models(folder)
    monkeypatch.chdir(folder)
    return RELEASES[release]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def recorded(request, tmp_path, monkeypatch):
    return enter(request.param, tmp_path, monkeypatch)


@pytest.mark.parametrize(("release", "line"), LINES, ids=[line[:48] for _, line in LINES])
def test_a_command_keeps_its_status_files_columns_and_keys(release, line, tmp_path, monkeypatch):
    then = enter(release, tmp_path, monkeypatch)["command_lines"][line]
    now = interface.outcome_of(line)
    assert now["status"] == CORRECTED_STATUSES.get((release.name, line.split()[0]), then["status"])
    for where, names in then["names"].items():
        old, new = names.split(), now["names"][where].split()
        assert [name for name in new if name in old] == old, where
        if old[:1] == ["experiment"]:
            end = old.index(LAST_OF_VELAS_COLUMNS) + 1
            assert new[:end] == old[:end]


def test_every_flag_is_still_offered_and_was_used_above(recorded, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    for command, flags in recorded["flags"].items():
        used = {word for line in recorded["command_lines"] if line.startswith(command) for word in shlex.split(line)}
        assert set(flags.split()) - used <= {"--help", "--scheduler"}, command
        assert set(flags.split()) <= set(interface.flags_of(command)), command


def test_functions_take_the_same_arguments(recorded):
    for name, shown in recorded["parameters"].items():
        # The signature showed a default that only printed as "int8", and has always acted as "auto".
        old = [one.replace("precision KEYWORD_ONLY 'int8'", "precision KEYWORD_ONLY 'auto'") for one in shown]
        new = interface.parameters_of(getattr(npuperf, name))
        by_position = [one for one in old if " POSITIONAL" in one]
        required = {one.split()[0] for one in new if one.endswith("required") and " VAR_" not in one}
        assert required <= {one.split()[0] for one in old}, name
        for before, after in zip(by_position, new, strict=False):
            assert before.split()[:2] == after.split()[:2], name
        # A parameter that was required may have gained a default.
        assert [one for one in old if not any(it.startswith(one.removesuffix("required")) for it in new)] == [], name


def test_classes_keep_their_documented_attributes(recorded):
    for name, attributes in recorded["attributes"].items():
        assert set(attributes.split()) - interface.attributes_of(getattr(npuperf, name)) == set(), name
    assert issubclass(npuperf.ModelError, npuperf.NpuperfError) and issubclass(
        npuperf.ConfigError, npuperf.NpuperfError
    )


def test_a_program_for_the_release_runs(recorded):
    config = npuperf.load_config("ethos-u55.ini", accelerator_config="ethos-u55-128", core_clock="400MHz")
    assert (config.npu.array.macs, config.value("core_clock")) == (128, 400e6)
    result = npuperf.estimate(npuperf.load_model("mixed.tflite"), config)
    macs = 32 * 32 * 33 * 27 + 16 * 16 * 33 * 9 + 16 * 16 * 64 * 33
    assert result.summary["nn_macs"] == result.passes["nn_macs"].sum() == result.summary_table["nn_macs"][0] == macs
    assert dict(result.summary)["inference_time"] == result.inference_time
    advice = npuperf.advise(result, full=False)
    assert len(advice.table) == len(advice.suggestions) > 0
    comparison = npuperf.compare(result, advice.suggestions[0].estimate)
    before, after = comparison.totals["inference_time"]
    assert comparison.passes["time_change"].sum() == pytest.approx(after - before)
    assert dict(comparison.totals)["network"][0] == comparison.totals_table["before"]["network"] == "mixed"
    swept = npuperf.sweep("mixed.tflite", config, {"core_clock": [1e8, 4e8]}, jobs=1)
    assert swept.best["inference_time"].item() == result.inference_time
    assert (len(swept.table), list(swept.influence)) == (2, ["core_clock"])


def test_every_key_is_still_taken(recorded):
    for key, example in recorded["keys"].items():
        if key in RETIRED:
            continue
        if example is None:
            find_key(key)
        else:
            file, value = example.split(" ", 1)
            config = npuperf.load_config(file, **{key: value})
            taken = config.durations.get(key) or config.value(key)
            assert not lookup(key) or taken in (None, lookup(key).parse(value)), key


def test_shipped_files_keep_their_sections(recorded):
    for file, sections in recorded["sections"].items():
        text = (SHIPPED / file).read_text(encoding="utf-8")
        assert [name for name in sections.split() if f"[{name}]" not in text] == [], file


@pytest.mark.parametrize("file", CONFIGS, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_stored_config_opens_whole(file):
    stored = configparser.ConfigParser()
    stored.optionxform = str
    stored.read(file, encoding="utf-8")
    written = {key: value for section in stored.values() for key, value in section.items()}
    config = npuperf.load_config(file)
    loaded = resolved_values(config)
    kept = written.keys() & loaded.keys()
    # A retired key is migrated or explained, and never taken for some other tool's.
    assert not [note for note in config.notes if "skipped" in note or "unknown" in note]
    assert {"core_clock", "micro_blocks", "Sram_clock_scale", "handover_time"} <= kept
    assert {key: loaded[key] for key in kept} == {key: written[key] for key in kept}


def test_a_saved_result_opens_whole(recorded):
    saved = json.loads(Path("result.json").read_bytes())
    comparison = npuperf.compare("result.json", "result.json")
    shared = comparison.totals.keys() & saved["summary"].keys()
    assert {"network", "inference_time", "sram_memory_used", "energy", "fits", "bound"} <= shared
    assert all(comparison.totals[name] == (saved["summary"][name],) * 2 for name in shared)
    assert sum(one.time_before for one in comparison.pass_changes) == pytest.approx(saved["summary"]["inference_time"])


def test_stored_costs_measurements_and_sweeps_are_read_whole(recorded):
    default, own = (npuperf.analyze("small.tflite", op_costs=table) for table in ("default", "costs.toml"))
    macs = 16 * 16 * (16 * 32 + 32 * 9 + 32 * 16)
    assert default.totals.weighted_cost - own.totals.weighted_cost == pytest.approx((1 - 0.25) * macs)
    assert len(npuperf.calibrate("measurements.csv", "ethos-u55.ini", fit=["bandwidth"]).table) == 3 * 2
    assert interface.outcome_of("calibrate measurements.csv --fit bandwidth")["status"] == 0
    interface.outcome_of("sweep --spec sweep.toml")
    assert len(Path("designs.csv").read_text(encoding="utf-8").splitlines()) == 1 + 5
