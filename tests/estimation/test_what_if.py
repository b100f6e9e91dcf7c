"""Batches, narrower and sparser weights, and other precisions."""

import json

import numpy as np
import pytest
from builders import Net, constant
from command_line import run
from tflite_writer import tflite_bytes

import npuperf
from npuperf.graph import DType
from npuperf.ops.roles import kernel_of
from npuperf.rewrites.batch import with_batch

CONFIGS = ("systolic.ini", "ethos-u55.ini", "ethos-u85.ini", "stm32n6.ini", "coral-edge-tpu.ini")


def classifier(dtype=DType.INT8, batch=1):
    net = Net((batch, 8, 8, 32), dtype)
    net.dense(net.reshape(net.conv(net.input, 32, 3), (batch, 2048)), 128)
    return net.graph()


def mixes_images():
    net = Net((1, 8, 16))
    net.op("TRANSPOSE", [net.input, constant([1, 0, 2])], (8, 1, 16))
    return net.graph()


def test_a_batch_rewrites_a_reshape_that_holds_the_old_one():
    _, reshape, dense = with_batch(classifier(), 4).operators
    assert reshape.inputs[1].values().tolist() == [4, 2048]
    assert dense.outputs[0].shape == (4, 128)


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("batch", [3, 16])
def test_a_batch_is_never_slower_than_its_images_one_by_one(config, batch):
    one, many = (npuperf.estimate(classifier(), config, batch=size) for size in (1, batch))
    assert (many.summary["batch_size"], many.nn_macs) == (batch, batch * one.nn_macs)
    assert many.inference_time <= batch * one.inference_time * (1 + 1e-9)
    assert sum(row["cycles_total"] for row in many.pass_rows) == many.cycles_total


def test_a_batch_shares_the_reading_of_weights():
    one, many = (npuperf.estimate(classifier(), "stm32n6.ini", batch=size).summary for size in (1, 8))
    assert many["off_chip_flash_weight_read_bytes"] == one["off_chip_flash_weight_read_bytes"]


def test_a_model_with_a_batch_of_its_own_may_be_split_too():
    one, many = (npuperf.estimate(classifier(batch=size), "systolic.ini") for size in (1, 16))
    assert many.inference_time <= 16 * one.inference_time


def test_a_network_that_mixes_images_runs_them_one_by_one_and_says_why():
    one, many = (npuperf.estimate(mixes_images(), "systolic.ini", batch=size) for size in (1, 4))
    assert many.inference_time == pytest.approx(4 * one.inference_time)
    assert any("TRANSPOSE" in note and "cannot be changed" in note for note in many.notes)


@pytest.mark.parametrize(("config", "stored_filters"), [("stm32n6.ini", 32), ("coral-edge-tpu.ini", 64)])
@pytest.mark.parametrize("bits", [3, 4])
def test_weights_are_stored_at_their_width(config, stored_filters, bits):
    result = npuperf.estimate(classifier(), config, weight_bits=bits)
    assert result.summary["total_npu_encoded_weights"] == (stored_filters * 9 * 32 + 2048 * 128) * bits / 8


def test_narrow_weights_stay_on_an_ethos_u_and_compress():
    full, narrow = (npuperf.estimate(classifier(), "ethos-u55.ini", weight_bits=bits).summary for bits in (8, 4))
    assert narrow["cpu_operators"] == 0
    assert narrow["total_npu_encoded_weights"] < 0.55 * full["total_npu_encoded_weights"]


def test_pruning_zeroes_the_share_or_the_pattern_asked_for():
    def weights(sparsity):
        return kernel_of(npuperf.estimate(classifier(), "ethos-u85.ini", sparsity=sparsity).graph.operators[0]).values()

    assert (weights("75%") == 0).mean() == pytest.approx(0.75, abs=0.001)
    assert np.count_nonzero(weights("2:4").reshape(-1, 4), axis=1).max() == 2


def test_a_quantised_model_takes_another_precision_only_when_asked():
    def input_type(model, **asked):
        return npuperf.estimate(model, "ethos-u55.ini", **asked).graph.inputs[0].dtype

    assert input_type(classifier(), precision="int16") is DType.INT16
    assert input_type(classifier(DType.INT16)) is DType.INT16
    assert input_type(classifier(DType.INT16), precision="int8") is DType.INT8


def test_every_change_is_an_axis():
    vary = {"batch": "1:4:x4", "weight-bits": "4,8", "sparsity": "0,2:4", "precision": "int8,int16"}
    table = npuperf.sweep(classifier(), "ethos-u85.ini", vary, jobs=1).table
    assert len(table) == 16
    for row in table.to_dict("records")[::5]:
        asked = {key: row[key] for key in ("batch", "weight_bits", "sparsity", "precision")}
        assert row["cycles_total"] == npuperf.estimate(classifier(), "ethos-u85.ini", **asked).cycles_total


def test_the_flags_reach_analyze(tmp_path):
    (file := tmp_path / "net.tflite").write_bytes(tflite_bytes(classifier()))
    one, four = (json.loads(run("analyze", file, "--batch", size, "--format", "json").out) for size in "14")
    assert four["totals"]["macs"] == 4 * one["totals"]["macs"]


@pytest.mark.parametrize(("flag", "value"), [("--batch", "0"), ("--weight-bits", "9"), ("--sparsity", "80")])
def test_a_senseless_change_is_refused(flag, value):
    result = run("estimate", flag, value)
    assert result.status == 2 and value in result.err


@pytest.mark.parametrize("file", ["systolic.ini", "coral-edge-tpu.ini --set micro_blocks=1x1x1 --set ifm_lanes=1"])
@pytest.mark.parametrize(
    ("flags", "bits"), [("", 8), ("--weight-bits 4", 4), ("--precision fp16 --set mac_rates=fp16xfp16:1", 16)]
)
def test_the_summary_gives_the_width_of_stored_weights(file, flags, bits):
    assert f"({bits}.00 bits per weight)" in run("estimate", "--config", *file.split(), *flags.split()).out


@pytest.mark.parametrize(("granule", "stored_channels"), [(1, 10), (16, 16), (64, 64)])
def test_plain_weights_are_padded_as_the_config_says_however_wide_the_array(granule, stored_channels):
    net = Net((1, 128))
    net.dense(net.input, 10)
    result = npuperf.estimate(net.graph(), npuperf.load_config("systolic.ini", weight_ofm_granule=granule))
    assert result.summary["total_npu_encoded_weights"] == stored_channels * 128
