"""Sweeps of models that share each design; limits and objectives on some of the models; and empty figures."""

import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assembler import write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf


def network(name, side, channels, batch=1):
    net = Net((batch, side, side, 8), name=name)
    net.conv(net.depthwise(net.conv(net.depthwise(net.conv(net.input, channels, 3)), channels)), 8)
    return net.graph()


KWS, DETECTOR = MODELS = (network("kws", 24, 32), network("detector", 64, 64))
RATES = {"kws": "50Hz", "detector": 10}
SPEEDS = {"macs": [64, 256], "core_clock": [2e7, 2e8]}


def sweep(vary=SPEEDS, config="ethos-u55.ini", models=MODELS, **options):
    return npuperf.sweep(models, config, vary, jobs=1, **options)


def same(cell, value):
    return pd.isna(cell) if value is None else cell == (value if isinstance(value, str) else pytest.approx(value))


def assert_rows_are_what_together_gives(models, config, vary, **options):
    """Returns the result of `estimate_together` for each row."""
    table, results = sweep(vary, config, models, **options).table, []
    assert len(table) == np.prod([len(values) for values in vary.values()])
    for row in table.to_dict("records"):
        settings = {key: f"{row[key]}KiB" if key == "arena_cache_size" else row[key] for key in vary}
        results.append(both := npuperf.estimate_together(models, npuperf.load_config(config, **settings), **options))
        expected = {name: value for name, value in both.summary.items() if name != "reason" or value}
        own = {f"{one.estimate.network}:{name}": value for one in both.models for name, value in one.row.items()}
        expected |= {name: own[name] for name in row if ":" in name}
        assert {name: (row[name], value) for name, value in expected.items() if not same(row[name], value)} == {}
        for model in both.models:
            # The plan that the sweep chose is the one that a plain estimate makes for that budget.
            assert row[f"{model.estimate.network}:inference_time"] == model.estimate.inference_time
            assert row[f"{model.estimate.network}:sram_memory_used"] * 1024 == model.estimate.sram_bytes
        assert row["meets_requirements"] == (both.fits is not False and both.runs is not False)
    return results


@pytest.mark.parametrize("arenas", ["separate", "shared"])
def test_each_design_is_judged_as_together_judges_it(arenas):
    vary = {"macs": [64, 256], "core_clock": [2e7, 4e8], "arena_cache_size": ["32KiB", "120KiB", "330KiB", "1MiB"]}
    results = assert_rows_are_what_together_gives(
        MODELS, "ethos-u55.ini", vary, rates=RATES, arenas=arenas, battery="1Wh"
    )
    assert {one.fits for one in results} == {one.runs for one in results} == {True, False}
    assert {one.summary["late_models"] for one in results} == {0, 1, 2}
    budgets = [{model.estimate.config.mode.arena_cache_bytes for model in one.models} for one in results if one.fits]
    assert any(len(own) > 1 for own in budgets) == (arenas == "separate")


@pytest.mark.parametrize(
    ("config", "vary", "rates"),
    [
        ("himax-we2.ini", {"Sram_reserved": [0, 1_700_000], "core_clock": [2e8, 4e8]}, RATES),
        ("ethos-u85.ini", {"Dram_read_latency": [50, 900], "rate": [1, 100]}, {"kws": 50}),
        ("stm32-mcu.ini", {"Sram_reserved": [0, 1024]}, {"kws": 0.1}),
        ("coral-edge-tpu.ini", {"arena_cache_size": ["8KiB", "8MiB"]}, RATES),
    ],
)
def test_so_is_a_board_a_cache_and_a_rate_that_varies(config, vary, rates):
    assert_rows_are_what_together_gives(MODELS, config, vary, rates=rates)


def test_each_design_places_the_models_on_its_own_npus():
    # Alone on the small NPU the first model cannot keep a high rate, and at a low one it leaves the large NPU free.
    models = (network("often", 48, 32), DETECTOR)
    vary = {"rate": [1, 900]}
    results = assert_rows_are_what_together_gives(models, "alif-ensemble.ini", vary, rates={"detector": 1})
    assert len({one.summary["accelerator_configuration"] for one in results}) == 2


def test_batches_and_compiled_files_share_a_design_too(tmp_path):
    batched = (network("four", 24, 32, batch=4), DETECTOR)
    config, vary = tmp_path / "own.ini", {"arena_cache_size": ["100KiB", "200KiB", "400KiB", "2MiB"]}
    config.write_text("[Accelerator.own]\ninherit=Accelerator.ethos-u55-128\noperator_rules=generic\n")
    assert_rows_are_what_together_gives(
        batched, config, vary | {"optimise": ["Performance", "Energy"]}, rates={"four": 5}
    )
    compiled = write_small_network(tmp_path / "compiled.tflite", "u55-64")
    assert_rows_are_what_together_gives((compiled, DETECTOR), "ethos-u55.ini", vary, rates={"compiled": 5})


def test_a_small_model_that_runs_often_decides_the_design():
    clocks = {"core_clock": "50MHz:800MHz:x2"}
    config = npuperf.load_config("ethos-u55.ini", invoke_time=0, handover_time=0)
    kws, detector = (npuperf.estimate(model, config).cycles_total for model in MODELS)
    for rate in (10, 10_000):
        asked = {"rates": {"kws": rate, "detector": 10}, "require": ["total_load<=70%"], "minimise": "area"}
        least_hz = (rate * kws + 10 * detector) / 0.7
        assert least_hz <= sweep(clocks, config, **asked).best["core_clock"].item() < max(2 * least_hz, 51e6)


@pytest.mark.parametrize("rates", [RATES, None])
def test_limits_on_one_model_and_objectives_over_all(rates):
    alone = {model.name: sweep(models=model).table["inference_time"] for model in MODELS}
    limit, step = alone["kws"].median(), 1 if rates else 2
    objectives = {"minimise": "geomean:inference_time", "pareto": ["sum:inference_time", "max:KWS:mac_utilisation"]}
    result = sweep(rates=rates, require=[f"kws:inference_time<={limit}s"], **objectives)
    table, mean = result.table[::step], np.sqrt(alone["kws"] * alone["detector"])
    assert table["meets_requirements"].tolist() == (alone["kws"] <= limit).tolist()
    assert table["sum:inference_time"].tolist() == pytest.approx((alone["kws"] + alone["detector"]).tolist())
    assert table["geomean:inference_time"].tolist() == pytest.approx(mean.tolist())
    assert result.best_point == mean.argmin() and len(result.best) == step


def test_a_column_that_the_whole_lacks_is_asked_of_each_model():
    least = sweep().table["mac_utilisation"].to_numpy().reshape(-1, 2).min(axis=1)
    result = sweep(rate=0.1, require=[f"mac_utilisation>={least.mean()}"], minimise="max:mac_utilisation")
    assert result.table["meets_requirements"].tolist() == (least >= least.mean()).tolist()
    assert result.best["smallest:mac_utilisation"].item() == least.max()


def test_one_model_with_a_rate_keeps_its_own_row():
    row = sweep({}, models=KWS, rate="10Hz").table.iloc[0]
    assert row["duty_cycle"] == 10 * row["inference_time"] and "mac_utilisation" in row


@pytest.mark.parametrize("rates", [RATES, None])
def test_an_empty_figure_is_not_ranked(rates):
    # The board's power was read at 400 MHz.
    asked = {"config": "himax-we2.ini", "rates": rates, "minimise": "energy", "pareto": ["inference_time", "energy"]}
    result = sweep({"core_clock": [8e8, 4e8]}, **asked)
    assert (result.feasible_points, result.best_point, result.front_points) == (2, 1, (1,))
    assert any("energy is not known, since this board's power was read at another" in one for one in result.notes)
    nothing = sweep({"core_clock": [8e8]}, **asked)
    assert (nothing.best_point, nothing.front_points) == (None, ())
    gated = sweep({"core_clock": [8e8]}, require=["energy<=1J"], **asked)
    assert "another clock" in gated.table["reason"][0]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [write_tflite(graph, tmp_path / f"{graph.name}.tflite").name for graph in MODELS]


def test_with_no_npu_there_is_a_best_point_and_no_front(files):
    words = ("--config", "stm32-mcu.ini", "--require", "fits", "--output", "a.csv")
    done = run("sweep", files[0], "--vary", "core_clock=100MHz,200MHz", *words)
    assert done.status == 0 and "area is not known, since the design has no NPU" in done.out
    assert "Best point" in done.out and "Pareto" not in done.out


@pytest.mark.parametrize("rates", [("--rate", "kws=50Hz", "--rate", "10Hz"), ()])
def test_the_terminal_has_one_line_a_design(files, rates):
    done = run("sweep", *files, "--vary", "macs=64,256", *rates, "--output", "a.csv")
    front = done.out.split("Pareto front")[1].split("\n\n")[0].splitlines()[2:]
    assert [line.split()[0] for line in front] == ["256", "64"]


@pytest.mark.parametrize(
    "rates", ['rate = ["kws.tflite=50Hz", "10Hz"]', '[rate]\nKWS = 50\ndetector = "10 Hz"', "[set]\nrate = 10"]
)
def test_a_toml_file_takes_the_same(files, tmp_path, rates):
    asked = (
        'require = "detector:inference_time<=2ms"\npareto = "area,average_power"\nbattery = "2Wh"\narenas = "shared"'
    )
    (tmp_path / "mix.toml").write_text(f'models = {files}\n{asked}\n{rates}\n[vary]\nmacs = "64:256:x2"\n')
    words = ("--require", "detector:inference_time<=2ms", "--pareto", "area,average_power", "--battery", "2Wh")
    words += ("--arenas", "shared", "--vary", "macs=64:256:x2", "--rate", "kws=50Hz", "--rate", "detector=10Hz")
    by_flags = run("sweep", *files, *words, "--output", "a.csv")
    more = ("--rate", "kws=50") if "[set]" in rates else ()
    assert run("sweep", "--spec", "mix.toml", *more, "--output", "b.csv").out == by_flags.out != ""
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--rate", "kwz=1Hz"), "did you mean kws"),
        (("--rate", "kws=0"), "above zero"),
        (("--require", "kwz:energy<=1mJ"), "did you mean kws"),
        (("--minimise", "kws:enrgy"), "did you mean energy"),
        (("--minimise", "average:energy"), "sum, geomean"),
        (("--require", "total_load<=70%"), "--together"),
        (("--arenas", "shared"), "give each a --rate"),
    ],
)
def test_bad_input_is_named(files, tmp_path, words, cause):
    done = run("sweep", *files, "--output", "a.csv", *words)
    assert done.status == 2 and cause in done.err and not list(tmp_path.glob("a.csv*"))


def test_names_in_headings_stay_text(tmp_path):
    name = '=SUM(1,"2")\n:x'
    table = sweep(models=(replace(KWS, name=name), DETECTOR), rate=1, output=tmp_path / "a.csv").table
    headings, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert '\'=SUM(1,"2")\\n:x:energy' in headings and len(rows) == len(table[f"{name}:energy"]) == 4


def test_workers_formats_and_resuming_change_nothing_but_other_rates_do(tmp_path):
    # Two chunks, and some points that are no design.
    vary = {"macs": [60, 64], "core_clock": "0:1100MHz:1MHz"}

    def swept(name, rates=RATES, **options):
        return npuperf.sweep(MODELS, "ethos-u55.ini", vary, rates=rates, output=tmp_path / name, **options)

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        swept("a.csv", jobs=1, progress=interrupt)
    with pytest.raises(npuperf.NpuperfError, match="another sweep"):
        swept("a.csv", {"kws": 1}, resume=True)
    text, binary = swept("a.csv", jobs=1, resume=True), swept("a.parquet", jobs=2)
    assert (text.valid_points, text.front_points) == (1100, binary.front_points)
    numbers = text.table.select_dtypes("number").columns
    pd.testing.assert_frame_equal(text.table[numbers], binary.table[numbers], check_dtype=False, check_exact=True)


def test_a_search_steers_by_the_mix():
    vary = {"core_clock": "10MHz:1GHz:10MHz", "arena_cache_size": "64KiB:1MiB:64KiB"}
    result = sweep(vary, rates=RATES, require=["kws:worst_wait_time<=5ms"], pareto=["area", "average_power"], search=48)
    assert len(result.table) == 48 and len(result.front) and (result.front["kws:worst_wait_time"] <= 5e-3).all()


def test_rows_show_the_derived_keys_that_moved():
    table = sweep({"macs": [128, 512], "core_clock": [1e8, 2e8]}, models=KWS).table
    for row in table.to_dict("records"):
        config = npuperf.load_config("ethos-u55.ini", macs=row["macs"])
        assert row["local_ram_bytes"] == config.value("local_ram_bytes")
        assert row["output_cycles"] == config.value("output_cycles")
    assert table["micro_blocks"].tolist() == ["1x2x8", "1x2x8", "2x2x16", "2x2x16"] and "ifm_lanes" not in table
    stated = npuperf.load_config("ethos-u55.ini", local_ram_bytes="48KiB")
    assert "local_ram_bytes" not in sweep({"macs": [128, 512]}, stated, KWS).table
    assert list(sweep({"core_clock": [1e8, 2e8]}, models=KWS).table)[-1] == "reason"
