"""Sweeps: their points, rows, ranking, files and workers."""

import csv
import io
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.explore.requirements import parse_requirement
from npuperf.explore.sweeping.space import Space, make_axis

GRID = {"accelerator_config": "ethos-u85-128,ethos-u85-512", "arena_cache_size": "0,8KiB,64KiB"}
GRID |= {"Dram_read_latency": "100:500:200"}
# Three chunks.
LARGE = {"Dram_read_latency": "10:700:10", "Dram_clock_scale": "0.01:0.7:0.01"}


def network(channels=48, name="net"):
    net = Net((1, 24, 24, 16), name=name)
    net.conv(net.depthwise(net.conv(net.input, channels)), 16)
    return net.graph()


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_tflite(network(), tmp_path / "net.tflite")


def flags(axes):
    return [word for key, values in axes.items() for word in ("--vary", f"{key}={values}")]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("core_clock", "200MHz, 1e9", (200e6, 1e9)),
        ("Dram_clock_scale", "0.1:0.3:0.1", (0.1, 0.2, 0.3)),
        ("arena_cache_size", "128KiB:600KiB:x2", (2**17, 2**18, 2**19)),
    ],
)
def test_values(key, text, values):
    assert make_axis(key, text).values == values


@pytest.mark.parametrize("text", ["5:1:1", "1:5", "0:8:x2", "1:8:x1", "1:5:0", "1ms:5ms:1ms", "fast", "", "1:1e9:1"])
def test_bad_values_are_refused(text):
    with pytest.raises(npuperf.NpuperfError, match="core_clock"):
        make_axis("core_clock", text)


def test_requirements_take_units_and_say_by_how_much_they_fail():
    sram = parse_requirement("sram_memory_used <= 0.5MiB")
    assert sram.holds({"sram_memory_used": 512}) and not sram.holds({"sram_memory_used": 513})
    assert "2 ms (40.0%) over" in parse_requirement("inference_time<=5ms").shortfall({"inference_time": 0.007})
    with pytest.raises(npuperf.NpuperfError, match="did you mean inference_time"):
        parse_requirement("inference_tme<=5ms")


def test_every_row_is_what_estimate_prints(model, tmp_path):
    axes = GRID | {"issue_cycles": "50,500"}
    assert run("sweep", model, "--config", "ethos-u85.ini", *flags(axes), "--output", "rows.csv").status == 0
    rows = rows_of(tmp_path / "rows.csv")
    assert len(rows) == 2 * 3 * 3 * 2 and list(rows[0])[:5] == [*axes, "experiment"]
    for row in rows:
        settings = [f"--set={key}={row[key]}{'KiB' * (key == 'arena_cache_size')}" for key in axes]
        printed = run("estimate", model, "--config", "ethos-u85.ini", *settings, "--format", "csv").out
        (alone,) = csv.DictReader(io.StringIO(printed))
        assert {name: row[name] for name in alone} == alone


def test_sizes_of_local_ram_share_work_but_not_results(model, tmp_path):
    """What one size wrongly took from another would differ with the order, so each order has a process of its own."""
    sizes, tables = ["4KiB", "6KiB", "12KiB", "48KiB"], []
    for order in (sizes, sizes[::-1]):
        axes = flags({"macs": "128,768", "local_ram_bytes": ",".join(order)})
        command = ["sweep", model, "--config", "ethos-u85.ini", *axes, "--output", "rows.csv", "--jobs", "1"]
        subprocess.run([sys.executable, "-m", "npuperf", *command], check=True, capture_output=True)
        tables.append({(row["macs"], row["local_ram_bytes"]): row for row in rows_of(tmp_path / "rows.csv")})
    assert tables[0] == tables[1]
    assert len({row["cycles_total"] for row in tables[0].values()}) == 2 * len(sizes)


@pytest.mark.parametrize("config", ["ethos-u85.ini", "nvdla.ini"])
def test_designs_that_are_timed_together_keep_their_own_speeds(config, model):
    axes = {"macs": "256,512", "local_ram_bytes": "24KiB:96KiB:24KiB", "cores": "1,2", "Dram_read_latency": "50,900"}
    network = npuperf.load_model(model)
    table = npuperf.sweep(network, config, axes, sample=12, jobs=1).table
    for row in table.to_dict("records"):
        alone = npuperf.estimate(network, npuperf.load_config(config, **{key: row[key] for key in axes}))
        assert (row["cycles_total"], row["energy"]) == (alone.cycles_total, alone.summary["energy"])


def test_points_that_share_their_cycles_keep_their_own_times():
    axes = {"core_clock": [1e8, 5e8], "Dram_read_latency": [100, 900], "mac_energy_pj": [1, 2]}
    table = npuperf.sweep(graph := network(), "ethos-u85.ini", axes).table
    assert table["cycles_total"].nunique() == 2
    for row in table.to_dict("records"):
        alone = npuperf.estimate(graph, npuperf.load_config("ethos-u85.ini", **{key: row[key] for key in axes})).summary
        names = ("cycles_total", "cycles_npu", "cycles_dram_access", "inference_time", "energy", "bound")
        assert [row[name] for name in names] == [alone[name] for name in names]


def test_a_chunk_keeps_the_sizes_of_one_arrays_local_ram_together():
    space = Space((make_axis("macs", "128,256,512"), make_axis("local_ram_bytes", "32KiB:272KiB:8KiB")))
    assert [space.numbers(chunk) for chunk in space.chunks] == [range(31), range(31, 62), range(62, 93)]


def test_the_front_and_the_best_point_agree_with_brute_force():
    graphs = [network(), network(96, "wide")]
    result = npuperf.sweep(graphs, "ethos-u85.ini", GRID, require=["inference_time<=60us"], minimise="area")
    worst = result.table.groupby(list(GRID))[["inference_time", "area"]].max()
    feasible = set(map(tuple, worst[worst["inference_time"] <= 60e-6].to_numpy()))
    assert 0 < result.feasible_points == (worst["inference_time"] <= 60e-6).sum() < result.points
    front = {one for one in feasible if not any(other != one and all(np.less_equal(other, one)) for other in feasible)}
    assert set(map(tuple, result.front.groupby(list(GRID))[["inference_time", "area"]].max().to_numpy())) == front
    assert result.best["area"].max() == min(area for _, area in feasible)


def test_the_key_that_matters_most_comes_first():
    config = npuperf.load_config("ethos-u55.ini", invoke_time=0, handover_time=0)
    result = npuperf.sweep(network(), config, {"mac_energy_pj": [1, 2], "core_clock": "100MHz,400MHz"})
    assert list(result.influence.items()) == [("core_clock", pytest.approx(4)), ("mac_energy_pj", pytest.approx(1))]


def test_bad_points_are_rows_with_reasons():
    axes = {"memory_mode": "Shared_Sram,Dedicated_Sram", "core_clock": [0, 1e8], "arena_cache_size": "1KiB,1MiB"}
    table = npuperf.sweep(network(), "ethos-u55.ini", axes).table
    for row, (mode, clock, size) in zip(table.itertuples(), product((0, 1), repeat=3), strict=True):
        expected = "core_clock=0" if not clock else "read-only" if mode else "" if size else "does not fit"
        assert expected in row.reason and row.meets_requirements == (not expected) == (not row.reason)
        assert np.isnan(row.inference_time) == (not clock or bool(mode))


def test_a_point_that_fails_after_it_is_planned_is_a_row_too(tmp_path):
    # The expected error needs the board at the speeds of its own file, and that states no clock.
    system = "axi0_port=Sram\naxi1_port=OffChipFlash\nboard_checked=true\nexpected_error_percent=10\n"
    (file := tmp_path / "board.ini").write_text(f"[System_Config.Board]\n{system}")
    config = npuperf.load_config(file, accelerator_config="ethos-u55-128", memory_mode="Shared_Sram", core_clock=1e8)
    table = npuperf.sweep(network(), config, {"Sram_read_latency": [1, 2]}).table
    assert ["does not set core_clock" in reason for reason in table["reason"]] == [True, True]


def test_a_sample_is_seeded_and_drawn_from_the_grid():
    axes = dict.fromkeys(("Dram_read_latency", "Dram_max_reads", "Sram_read_latency", "Sram_max_reads"), "1:1000:1")
    one, same, other = (
        npuperf.sweep(network(), "ethos-u85.ini", axes, sample=50, seed=seed).table for seed in (1, 1, 2)
    )
    assert one.equals(same) and not one.equals(other) and len(one.drop_duplicates(list(axes))) == 50
    with pytest.raises(npuperf.NpuperfError, match="1,000,000,000,000 points"):
        npuperf.sweep(network(), "ethos-u85.ini", axes)


def test_processes_and_resuming_change_nothing(tmp_path):
    def sweep(name, axes=LARGE, **options):
        result = npuperf.sweep(network(), "ethos-u85.ini", axes, output=tmp_path / name, **options)
        return (tmp_path / name).read_bytes(), result.front_points, result.influence

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    alone = sweep("alone.csv", jobs=1)
    assert sweep("spread.csv", jobs=2) == alone
    with pytest.raises(KeyboardInterrupt):
        sweep("resumed.csv", jobs=1, progress=interrupt)
    assert (
        alone[0].startswith((tmp_path / "resumed.csv").read_bytes()) and len(rows_of(tmp_path / "resumed.csv")) == 2048
    )
    with pytest.raises(npuperf.NpuperfError, match="add --resume"):
        sweep("resumed.csv")
    with pytest.raises(npuperf.NpuperfError, match="another sweep"):
        sweep("resumed.csv", GRID, resume=True)
    steps = []
    assert sweep("resumed.csv", jobs=1, resume=True, progress=lambda done, total: steps.append(done)) == alone
    assert steps == [2048, 4096, 70 * 70]
    assert not list(tmp_path.glob("*.parts"))


def test_parquet_holds_the_same_rows(tmp_path):
    axes = GRID | {"core_clock": [0, 1e9]}
    text, binary = (
        npuperf.sweep(network(), "ethos-u85.ini", axes, output=tmp_path / name).table for name in ("a.csv", "a.parquet")
    )
    numbers = text.select_dtypes("number").columns
    pd.testing.assert_frame_equal(text[numbers], binary[numbers], check_dtype=False, check_exact=True)
    assert text["reason"].tolist() == binary["reason"].tolist()


def test_names_stay_text(tmp_path):
    npuperf.sweep(network(name='=SUM(1,"2")'), "ethos-u55.ini", {}, output=tmp_path / "one.csv")
    assert rows_of(tmp_path / "one.csv")[0]["network"] == '\'=SUM(1,"2")'


def test_a_toml_file_does_what_the_flags_do(model, tmp_path):
    (tmp_path / "study.toml").write_bytes(
        b'\xef\xbb\xbfModels = "net.tflite"\r\nconfig = ["ethos-u55.ini", "ethos-u65.ini"]  # two designs\r\n'
        b'output = "a.csv"\r\n[set]\r\nsram_read_latency = 8\r\n[vary]\r\ncore_clock = ["200 MHz", 4e8]\r\n'
    )
    configs = ("--config", "ethos-u55.ini", "--config", "ethos-u65.ini", "--set", "Sram_read_latency=8")
    by_flags = run("sweep", model, *configs, "--vary", "core_clock=200MHz:400MHz:x2", "--output", "b.csv")
    assert run("sweep", "--spec", "study.toml").out == by_flags.out
    assert [row["config"] for row in rows_of(tmp_path / "a.csv")] == ["ethos-u55.ini"] * 2 + ["ethos-u65.ini"] * 2
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    (tmp_path / "study.toml").write_text('minimize = "area"')
    assert "did you mean minimise" in run("sweep", "--spec", "study.toml").err


def test_an_empty_toml_file_is_refused(model, tmp_path):
    (tmp_path / "study.toml").write_text("")
    done = run("sweep", model, "--spec", "study.toml", "--output", "a.csv")
    assert done.status == 2 and "describes no sweep" in done.err
    assert not (tmp_path / "a.csv").exists()


def test_status_1_when_no_point_meets_the_requirements(model):
    done = run("sweep", model, "--vary", "core_clock=1MHz,2MHz", "--require", "inference_time<1us", "--output", "a.csv")
    assert done.status == 1 and "No point is feasible" in done.out


@pytest.mark.cluster
def test_a_cluster_that_loses_a_worker_gives_the_same_rows(tmp_path):
    from distributed import Client, LocalCluster

    axes = LARGE | {"Sram_read_latency": "8:40:8"}
    npuperf.sweep(network(), "ethos-u85.ini", axes, output=tmp_path / "local.csv")
    with LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]

        def kill_one_midway(done, total):
            if total / 4 <= done < total:
                workers[0].kill()

        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=60)
            options = {"output": tmp_path / "cluster.csv", "scheduler": address, "progress": kill_one_midway}
            npuperf.sweep(network(), "ethos-u85.ini", axes, **options)
            assert workers[0].poll() is not None and workers[1].poll() is None
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
