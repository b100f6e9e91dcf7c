"""Does it fit, how surely, and in which units."""

import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

KIB = 1024
# One pool, whose input and output are all of the arena.
ARENA_BYTES = 64 * 64 * 16 + 32 * 32 * 16


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net((1, 64, 64, 16))
    net.pool(net.input)
    write_tflite(net.graph(), tmp_path / "pool.tflite")


def gated(budget_bytes, *flags, model="pool.tflite"):
    limit = "--arena-cache-size", budget_bytes, "--require", "fits"
    return run("estimate", model, *limit, "--set", "sram_error_percent=10", *flags)


@pytest.mark.parametrize(
    ("share", "status", "remark"), [(0.85, 1, None), (0.95, 1, "may yet fit"), (1.05, 0, "is tight"), (1.15, 0, None)]
)
def test_an_answer_within_the_planners_error_says_to_compile(share, status, remark):
    text, table = (gated(round(share * ARENA_BYTES), "--format", form) for form in ("text", "csv"))
    assert text.status == table.status == status
    for said in (text.out, table.err):
        assert ("estimate the compiled file" in said) == bool(remark) and (remark or "") in said


def test_a_plan_that_only_spends_its_budget_is_not_tight(tmp_path):
    """Whole, the first result takes 256 KiB. In stripes the network needs a fraction of that."""
    net = Net((1, 64, 64, 1))
    net.conv(net.conv(net.input, 64, 3), 1, 3)
    done = gated(275 * KIB, model=write_tflite(net.graph(), tmp_path / "wide.tflite"))
    assert done.status == 0 and "tight" not in done.out


def test_no_margin_is_given_without_a_compiler_to_predict():
    assert "tight" not in gated(ARENA_BYTES + KIB, "--cpu-only").out


def test_weights_in_sram_are_named():
    assert "of weights and commands in SRAM" in run("estimate", "--memory-mode", "Sram_Only").out
    assert "of weights and commands in SRAM" not in run("estimate", "--memory-mode", "Shared_Sram").out


@pytest.mark.parametrize(
    ("requirement", "limit", "meant"),
    [
        ("sram_memory_used<=262144", "<= 262,144 KiB", "262144B"),
        ("sram_memory_used<=256", "<= 256 KiB", None),
        ("sram_memory_used<=262144B", "<= 262,144 B", None),
        ("inference_time<5", "< 5 s", "5ms"),
        ("inference_time<0.5", "< 0.5 s", None),
        ("tensor_arena_bytes>=64", ">= 64 bytes", "64KiB"),
        ("mac_utilisation<=0.5", "<= 0.5", None),
        ("mac_utilisation<=50%", "<= 50 %", None),
        ("sram_bandwidth>=1GB/s", ">= 1 GB/s", None),
    ],
)
def test_a_gate_echoes_its_unit_and_doubts_a_bare_number(requirement, limit, meant):
    done = run("estimate", "pool.tflite", "--require", requirement)
    assert done.status == 0 and f"the limit is {limit}\n" in done.err
    assert f"if you meant {meant}," in done.err if meant else "warning" not in done.err


@pytest.mark.parametrize(
    ("setting", "meant"),
    [
        ("arena_cache_size=128", "128KiB"),
        ("core_clock=400", "400MHz"),
        ("arena_cache_size=128B", None),
        ("arena_cache_size=131072", None),
        ("arena_cache_size=0", None),
    ],
)
def test_a_setting_doubts_a_bare_number(setting, meant):
    said = run("estimate", "pool.tflite", "--set", setting, "--format", "csv").err
    assert f"if you meant {meant}," in said if meant else "if you meant" not in said
