"""Searching a grid, and estimating many models at once."""

from pathlib import Path

import pandas as pd
import pytest
from command_line import run
from report_cases import five_passes, many_passes
from tflite_writer import write_tflite

import npuperf

NETWORK = many_passes(4)
# 64 x 32 x 32 = 65,536 points.
GRID = {"core_clock": "10MHz:640MHz:10MHz", "Dram_read_latency": "100:3200:100", "Dram_clock_scale": "0.01:0.32:0.01"}


def search(count=96, grid=GRID, **options):
    return npuperf.sweep(NETWORK, "ethos-u85.ini", grid, search=count, **{"jobs": 1} | options)


def test_a_search_estimates_n_distinct_points_as_a_sweep_would():
    result = search(50)
    assert result.points == len(result.table) == len(result.table.drop_duplicates(list(GRID))) == 50
    for row in result.table.iloc[::12].to_dict("records"):
        config = npuperf.load_config("ethos-u85.ini", **{key: row[key] for key in GRID})
        assert npuperf.estimate(NETWORK, config).inference_time == row["inference_time"]
    assert result.best["inference_time"].item() == result.table["inference_time"].min()


def test_a_search_reaches_a_corner_that_a_sample_misses():
    fastest = npuperf.load_config("ethos-u85.ini", core_clock=640e6, Dram_read_latency=100, Dram_clock_scale=0.32)
    near_it = [f"inference_time<={1.05 * npuperf.estimate(NETWORK, fastest).inference_time}"]
    for seed in range(3):
        sampled = search(None, sample=200, require=near_it, seed=seed).feasible_points
        assert search(200, require=near_it, seed=seed).feasible_points > 3 * sampled


def test_workers_and_resuming_change_nothing_and_the_seed_does(tmp_path):
    def rows(name, **options):
        search(48, output=tmp_path / name, **options)
        return (tmp_path / name).read_bytes()

    def interrupt(done, total):
        if done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rows("resumed.csv", progress=interrupt)
    assert rows("alone.csv") == rows("spread.csv", jobs=2) == rows("resumed.csv", resume=True) != rows("b.csv", seed=1)


@pytest.mark.parametrize(("count", "points"), [(1, 1), (35, 35), (36, 36), (1000, 36)])
def test_a_search_of_nearly_all_of_a_grid_with_invalid_points(count, points):
    grid = {"core_clock": "0:500MHz:100MHz", "Dram_read_latency": "100:600:100", "Dram_max_reads": "8"}
    assert len(search(count, grid).table.drop_duplicates(list(grid))) == points


def test_the_command_says_that_it_searched(tmp_path):
    flags = ["sweep", "--vary", "core_clock=1MHz:100MHz:1MHz", "--jobs=1", "--output", tmp_path / "rows.csv"]
    printed = run(*flags, "--search=20").out
    assert "A search chose them from 100" in printed and "What matters most" not in printed
    assert [run(*flags, *more).status for more in (["--search=0"], ["--search=5", "--sample=5"])] == [2, 2]


@pytest.mark.parametrize("jobs", [1, 2])
def test_many_models_give_their_own_summaries_in_order(tmp_path, jobs):
    good = [many_passes(12), write_tflite(five_passes(), tmp_path / "five.tflite"), NETWORK]
    table = npuperf.estimate_many(iter([*good, Path("missing.tflite")]), "ethos-u55.ini", jobs=jobs)
    alone = pd.concat([npuperf.estimate(model, "ethos-u55.ini").summary_table for model in good])
    for column in ("network", "inference_time", "sram_memory_used"):
        assert table[column][:3].tolist() == alone[column].tolist()
    assert table["reason"][:3].tolist() == [""] * 3 and "missing.tflite" in table["reason"][3]
    assert pd.isna(table["inference_time"][3])
