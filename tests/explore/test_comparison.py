import json

import pytest
from builders import Net

import npuperf
from npuperf.report.tables import as_document

CONFIG = npuperf.load_config("ethos-u55.ini")


def chain(middle_kernel=1, extra=None, prefix=""):
    net = Net((1, 16, 16, 16))
    features = net.conv(net.conv(net.input, 32, name=f"{prefix}first"), 48, middle_kernel, name=f"{prefix}middle")
    net.pool(net.op(extra, [features], name="extra") if extra else features)
    return npuperf.estimate(net.graph(), CONFIG)


def saved(tmp_path, document):
    path = tmp_path / "saved.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


@pytest.mark.parametrize("edit", [{"middle_kernel": 5}, {"extra": "Custom"}, {"prefix": "renamed/"}])
def test_the_changes_of_passes_add_up_to_the_change_in_time(edit):
    before, after = chain(), chain(**edit)
    total = sum(change.time_change for change in npuperf.compare(before, after).pass_changes)
    assert total == pytest.approx(after.inference_time - before.inference_time, abs=1e-12)


@pytest.mark.parametrize("prefix", ["", "renamed/"])
def test_the_pass_that_grew_comes_first_with_its_cause(prefix):
    first = npuperf.compare(chain(), chain(middle_kernel=5, prefix=prefix)).pass_changes[0]
    assert first.name == f"{prefix}middle"
    assert first.time_before > 0
    assert f"kernel 1x1 -> 5x5; MACs {16 * 16 * 32 * 48:,} -> {25 * 16 * 16 * 32 * 48:,}" in first.what_changed


def test_a_new_fallback_is_named_with_its_rule():
    after = chain(extra="Custom")
    changes = {change.name: change for change in npuperf.compare(chain(), after).pass_changes}
    assert changes["extra"].time_before == 0
    assert changes["extra"].what_changed.startswith(f"new on the CPU; {after.fallbacks[0].rule}")
    assert changes["(host overhead)"].what_changed == "NPU runs 1 -> 2"


def test_settings_that_differ_are_listed():
    before = chain()
    after = npuperf.estimate(before.graph, npuperf.load_config("ethos-u55.ini", core_clock="250MHz"))
    comparison = npuperf.compare(before, after)
    assert comparison.settings == {"core_clock": ("500000000", "250000000")}
    assert comparison.totals["npu_time"][1] == pytest.approx(2 * comparison.totals["npu_time"][0])


def test_a_saved_result_compares_as_the_estimate_did(tmp_path):
    before, after = chain(), chain(middle_kernel=3)
    path = saved(tmp_path, as_document(before) | {"a_later_key": 1})
    assert npuperf.compare(path, after).pass_changes == npuperf.compare(before, after).pass_changes


def test_of_several_saved_results_the_one_with_the_same_name_is_used(tmp_path):
    other = as_document(chain(middle_kernel=5))
    other["summary"]["network"] = "other"
    comparison = npuperf.compare(saved(tmp_path, [other, as_document(chain())]), chain())
    assert not any(change.time_change for change in comparison.pass_changes)
    with pytest.raises(npuperf.NpuperfError, match="cannot tell which"):
        npuperf.compare(saved(tmp_path, [other, other]), chain())


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format_version": 2}, "has format version 2.*upgrade npuperf"),
        ({"traceEvents": []}, "not a saved npuperf estimate"),
        ({"format_version": 1, "totals": {}}, "not a saved npuperf estimate"),
        ([], "not a saved npuperf estimate"),
        ([3], "not a saved npuperf estimate"),
        ('{"format_version": 1, "pas', "not valid JSON"),
        ({"format_version": 1, "passes": []}, r"damaged \(summary: field required"),
    ],
)
def test_newer_and_foreign_files_are_refused(tmp_path, document, message):
    with pytest.raises(npuperf.NpuperfError, match=message):
        npuperf.compare(saved(tmp_path, document), chain())
