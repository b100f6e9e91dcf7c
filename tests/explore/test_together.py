"""Models that share a board."""

import csv
import io
from dataclasses import replace

import pytest
from assembler import write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf

KIB = 1024


def plain(name, side, channels=16):
    net = Net((1, side, side, 16))
    net.conv(net.input, channels)
    return replace(net.graph(), name=name)


def deep(name):
    net = Net((1, 64, 64, 8))
    net.conv(net.depthwise(net.conv(net.depthwise(net.conv(net.input, 64, 3)), 64)), 8)
    return replace(net.graph(), name=name)


MODELS = (plain("big", 64), plain("small", 32, 32))


def together(models=MODELS, settings=None, **options):
    return npuperf.estimate_together(models, npuperf.load_config("ethos-u55.ini", **settings or {}), **options)


def test_flash_is_summed_and_arenas_are_summed_or_shared():
    alone = [npuperf.estimate(graph, "ethos-u55.ini").summary for graph in MODELS]
    sram, flash = ([one[f"{area}_memory_used"] for one in alone] for area in ("sram", "off_chip_flash"))
    separate, shared = together().summary, together(arenas="shared").summary
    assert separate["off_chip_flash_memory_used"] == shared["off_chip_flash_memory_used"] == sum(flash)
    assert (separate["sram_memory_used"], shared["sram_memory_used"]) == (sum(sram), max(sram))
    assert separate["tensor_arena_bytes"] - shared["tensor_arena_bytes"] == min(sram) * KIB
    assert separate["fits"] is None


def test_load_power_and_waits_follow_the_rates():
    result = together(settings={"arena_cache_size": "1MiB"}, rates={"big": "10Hz", "small": 200})
    big, small = (model.estimate.summary for model in result.models)
    whole = result.summary
    assert whole["npu_load"] == pytest.approx(10 * big["npu_time"] + 200 * small["npu_time"])
    assert whole["npu_load"] + whole["cpu_load"] == pytest.approx(whole["total_load"])
    assert [model.worst_wait_time for model in result.models] == pytest.approx(
        [small["inference_time"], big["inference_time"]]
    )
    switching = 10 * (big["energy"] - big["energy_static"]) + 200 * (small["energy"] - small["energy_static"])
    assert whole["average_power"] == pytest.approx(switching + big["energy_static"] / big["inference_time"])


def test_a_long_invoke_makes_a_frequent_model_late_and_too_much_work_has_no_bound():
    big, small = (model.estimate.inference_time for model in together().models)
    late = together(rates={"big": 1, "small": 1.01 / (big + small)})
    assert [model.is_late for model in late.models] == [False, True]
    assert late.summary["total_load"] < 1
    overloaded = together(rates={"big": 0.6 / big, "small": 0.6 / small}).summary
    assert (overloaded["worst_wait_time"], overloaded["late_models"]) == (None, 2)


def test_budgets_are_cut_until_both_fit():
    models, alone = (deep("one"), deep("two")), npuperf.estimate(deep("one"), "ethos-u55.ini").sram_bytes
    result = together(models, {"arena_cache_size": alone})
    assert result.fits
    assert sum(model.estimate.sram_bytes for model in result.models) <= alone


def test_area_and_leakage_are_those_of_the_sram_that_all_share():
    def alone(graph, size_bytes):
        return npuperf.estimate(graph, npuperf.load_config("ethos-u55.ini", arena_cache_size=size_bytes)).summary

    size_bytes = npuperf.estimate(deep("one"), "ethos-u55.ini").sram_bytes
    cut = together((deep("one"), deep("two")), {"arena_cache_size": size_bytes}, rates={"one": 1})
    # With no size stated, the SRAM holds the two arenas.
    unstated = together(rates={"big": 1})
    arenas_bytes = sum(npuperf.estimate(graph, "ethos-u55.ini").sram_bytes for graph in MODELS)
    for result, built in ((cut, alone(deep("one"), size_bytes)), (unstated, alone(MODELS[1], arenas_bytes))):
        assert (result.summary["area"], result.summary["waiting_power"]) == (built["area"], built["waiting_power"])
        assert result.summary["energy"] == sum(model.row["energy"] for model in result.models)


def test_the_model_that_runs_seldom_gives_up_its_sram():
    models, roomy = (deep("one"), deep("two")), npuperf.estimate(deep("one"), "ethos-u55.ini")
    least = npuperf.estimate(deep("one"), npuperf.load_config("ethos-u55.ini", optimise="Size"))
    assert least.inference_time > roomy.inference_time
    for often, seldom in ((0, 1), (1, 0)):
        rates = {models[often].name: 100, models[seldom].name: 0.01}
        result = together(models, {"arena_cache_size": roomy.sram_bytes + least.sram_bytes}, rates=rates)
        assert result.fits and result.models[often].estimate.inference_time == roomy.inference_time


@pytest.fixture
def files(tmp_path):
    return [write_tflite(graph, tmp_path / f"{graph.name}.tflite") for graph in MODELS]


def test_a_gate_that_each_passes_alone_fails_on_the_whole(files):
    # Input and output take 2 x 64 KiB in one model, and 16 + 32 KiB in the other: 176 KiB in all.
    words = ("estimate", *files, "--format", "csv", "--require", "sram_memory_used<=150KiB")
    assert run(*words).status == 0
    done = run(*words, "--together")
    assert done.status == 1 and "big+small" in done.err
    assert [row["network"] for row in csv.DictReader(io.StringIO(done.out))] == ["big", "small", "big+small"]
    assert run(*words, "--together", "--arenas", "shared").status == 0


def test_the_text_has_the_load_and_a_gate_can_ask_for_it(files, tmp_path):
    rates = ("--rate", "big.tflite=1000Hz", "--rate", "small=2Hz")
    done = run("estimate", *files, "--together", *rates, "--require", "total_load<=1%", "--output-dir", tmp_path)
    assert done.status == 1 and "The board is busy for" in done.out


@pytest.mark.parametrize("command", [("estimate", "--format", "csv"), ("boards",)])
def test_a_gate_can_be_on_one_model(files, command):
    # The small model has 32 x 32 x 16 x 32 = 524,288 MACs, and the big one twice that.
    words = (*command, *files, "--together", "--require")
    assert [run(*words, f"{name}:nn_macs<=600000").status for name in ("small", "big.tflite")] == [0, 1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--rate", "big=1Hz"), "add --together"),
        (("--together", "--rate", "bug=1Hz"), "did you mean big"),
        (("--together", "--rate", "big=5ms"), "cannot read the rate"),
        (("--together", "--rate", "big=0"), "above zero"),
        (("--together", "--rate", "=10Hz"), "name the model"),
        (("--together", "--require", "bug:energy<=1mJ"), "did you mean big"),
        (("--require", "big:energy<=1mJ"), "only with --together"),
        (("--together", "missing.tflite"), "missing.tflite"),
    ],
)
def test_bad_input_is_named(files, words, cause):
    done = run("estimate", *files, "--format", "csv", *words)
    assert (done.status, done.out) == (2, "") and cause in done.err


@pytest.mark.parametrize("words", [("--rate", "big=1Hz"), ("--arenas", "shared")])
def test_boards_asks_for_together_too(files, words):
    done = run("boards", *files, *words)
    assert (done.status, done.out) == (2, "") and "add --together" in done.err


def test_a_compiled_file_settles_the_npu_and_two_must_agree(tmp_path):
    small, large = (write_small_network(tmp_path / f"{npu}.tflite", npu) for npu in ("u55-64", "u55-128"))
    assert {model.estimate.config.npu.array.macs for model in together([MODELS[0], small]).models} == {64}
    with pytest.raises(npuperf.ModelError, match="compiled for several"):
        together([small, large])


def small_and_large():
    small, large = Net((1, 8, 8, 16), name="small"), Net((1, 96, 96, 32), name="large")
    small.conv(small.input, 16)
    large.conv(large.input, 64, 3)
    return [small.graph(), large.graph()]


def test_on_a_chip_with_two_npus_neither_model_waits_for_the_other():
    both = npuperf.estimate_together(small_and_large(), "alif-ensemble.ini", rates={"small": 500, "large": 10})
    small, large = (model.estimate for model in both.models)
    assert [one.config.names.accelerator_config for one in (small, large)] == ["ethos-u55-128", "ethos-u55-256"]
    assert (both.summary["worst_wait_time"], both.summary["late_models"]) == (0, 0)
    assert both.summary["total_load"] == pytest.approx(max(500 * small.inference_time, 10 * large.inference_time))


def test_the_user_can_choose_the_npus_and_only_models_on_one_share_an_arena():
    def on(npu):
        npus = {"small": npu, "large": "ethos-u55-256"}
        return npuperf.estimate_together(small_and_large(), "alif-ensemble.ini", npus=npus, arenas="shared")

    one, two = on("ethos-u55-256"), on("ethos-u55-128")
    assert one.models[0].worst_wait_time == pytest.approx(one.models[1].estimate.inference_time)
    assert one.footprint.working_bytes["Sram"] == max(model.estimate.sram_bytes for model in one.models)
    assert two.footprint.working_bytes["Sram"] == sum(model.estimate.sram_bytes for model in two.models)
    with pytest.raises(npuperf.NpuperfError, match="this system has ethos-u55-256 and ethos-u55-128"):
        on("ethos-u85-256")


def test_a_board_sleeps_between_the_invokes_of_all_its_models():
    config = npuperf.load_config("himax-we2.ini", sleep_power="1mW", rate=2)
    both = npuperf.estimate_together(small_and_large(), config, rates={"small": 50}, battery="1Wh")
    small, large = (model.estimate.summary for model in both.models)
    asleep = 1 - 50 * small["inference_time"] - 2 * large["inference_time"]
    watts = 50 * small["energy"] + 2 * large["energy"] + asleep * 1e-3
    assert (both.summary["average_power"], both.summary["battery_life"]) == pytest.approx((watts, 3600 / watts))
