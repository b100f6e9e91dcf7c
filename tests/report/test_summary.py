"""The text summary ends with the verdict, and its memory figures agree."""

import pytest
from builders import Net, constant
from command_line import run

import npuperf
from npuperf.explore.boards.catalogue import shipped_boards
from npuperf.graph import DType
from npuperf.hardware.ini import shipped_files
from npuperf.readers.example import example_network
from npuperf.report.text import summary_text
from npuperf.report.verdict import arena_sentence


def test_the_last_lines_are_the_verdict(tmp_path):
    lines = run("estimate", "--config", "ethos-u55.ini", "--output-dir", tmp_path).out.strip().splitlines()
    verdict = [line.split()[:2] for line in lines[lines.index("Verdict") + 1 :]]
    assert len(lines) <= 60 and len(verdict) <= 7
    assert [" ".join(words) for words in verdict[:3]] == ["It runs.", "It takes", "Mostly bound"]
    assert ["Best", "next"] in verdict


def test_the_verdict_has_one_name_for_a_memory():
    result = npuperf.estimate(example_network(), npuperf.load_config("himax-we2.ini", OffChipFlash_clock_scale=0.01))
    verdict = summary_text(result).partition("Verdict")[2]
    assert "QSPI flash needs" in verdict and "bound by QSPI flash bandwidth" in verdict
    assert result.summary["bound"] == "Off-chip Flash bandwidth"


def test_shipped_configs_cause_no_note():
    files = [path.name for path in shipped_files() if path.name != "parts.ini"]
    placements = [config for board in shipped_boards() for config in board.placements]
    assert {note for config in (*map(npuperf.load_config, files), *placements) for note in config.notes} == set()


def detector():
    """Its decoding keeps two float copies of 2,048 x 64 scores, 512 KiB each."""
    net = Net((1, 256, 256, 8))
    features = net.conv(net.conv(net.conv(net.input, 16, 3, 2), 16, 3, 2), 16, 3, 2)
    boxes, scores = (net.reshape(net.conv(features, 2 * size), (1, 2048, size)) for size in (4, 64))
    anchors = constant([[0] * 4] * 2048, DType.INT8)
    net.op("TFLite_Detection_PostProcess", [boxes, scores, anchors], (1, 10, 4), DType.FLOAT32)
    return net.graph()


@pytest.mark.parametrize("sram", ["700KiB", "900KiB", "1100KiB"])
def test_an_arena_that_scratch_fills_is_explained_and_no_budget_is_offered(sram):
    roomy, short = (
        npuperf.estimate(detector(), npuperf.load_config("himax-we2.ini", Sram_capacity=size))
        for size in ("4MiB", sram)
    )
    assert roomy.fits and not short.fits
    assert short.summary["tensor_arena_bytes"] == roomy.summary["tensor_arena_bytes"] > 1024 * 1024
    advice = npuperf.advise(short)
    assert advice.tradeoff == ()
    text = summary_text(short, advice)
    assert "scratch for TFLite_Detection_PostProcess" in arena_sentence(short) in text and "SRAM peaks" not in text
