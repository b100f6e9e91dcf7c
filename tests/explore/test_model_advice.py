"""Advice on a board, and the changes to a model that experts make."""

import pytest
from builders import Net, constant

import npuperf
from npuperf.graph import DType


def advised(graph, file, *, full=True, precision="int8", **settings):
    result = npuperf.estimate(graph, npuperf.load_config(file, **settings), precision=precision)
    return result, {one.kind: one for one in npuperf.advise(result, full=full).suggestions}


def heavy_weights(units=256):
    net = Net((1, 1024))
    net.dense(net.input, units)
    return net.graph()


def test_moving_the_weights_saves_none_of_the_hosts_time():
    result, advice = advised(heavy_weights(), "alif-ensemble.ini", system_config="RTSS_HP_SRAM_OSPI")
    moved = advice["memory_mode"].estimate
    assert moved.config.names.system_config != "RTSS_HP_SRAM_OSPI"
    assert moved.summary["host_overhead_time"] == result.summary["host_overhead_time"] > 1e-3


def test_a_board_is_not_told_to_be_other_hardware():
    assert advised(heavy_weights(), "himax-we2.ini")[1] == {}
    assert {"faster_memory", "memory_mode"} <= set(advised(heavy_weights(), "ethos-u55.ini")[1])


def test_only_the_modes_of_the_users_own_file_are_offered(tmp_path):
    system = "[System_Config.Mine]\ncore_clock=4e8\naxi0_port=Sram\naxi1_port=OffChipFlash\n"
    (tmp_path / "mine.ini").write_text(system + "OffChipFlash_clock_scale=0.02\n[Memory_Mode.A]\nconst_mem_area=Axi1\n")
    assert "memory_mode" not in advised(heavy_weights(), tmp_path / "mine.ini")[1]


@pytest.mark.parametrize("full", [False, True])
def test_weights_that_outgrow_the_flash_move_to_external_ram(full):
    # 2,560 KiB of weights, and 2,048 KiB of flash.
    result, advice = advised(heavy_weights(2560), "nuvoton-m55m1.ini", full=full)
    assert (result.fits, advice["memory_mode"].makes_it_fit) == (False, True)
    assert advice["memory_mode"].action == "Link the model into HyperRAM"
    assert advice["memory_mode"].settings == {"system_config": "M55M1_HyperRam", "memory_mode": "Shared_Sram"}


def classifier(side):
    net = Net((1, side, side, 3))
    features = net.conv(net.conv(net.input, 16, 3, 2), 8, 3, 2)
    net.dense(net.reshape(features, (1, features.elements)), 4)
    return net.graph()


def test_a_smaller_input_gives_what_an_export_at_that_size_gives():
    _, advice = advised(classifier(128), "himax-we2.ini")
    exported = npuperf.estimate(classifier(96), "himax-we2.ini")
    assert "1x96x96x3" in advice["input"].action
    assert advice["input"].estimate.nn_macs == exported.nn_macs
    assert advice["input"].estimate.inference_time == pytest.approx(exported.inference_time, rel=0.02)


def test_a_board_that_is_short_of_sram_is_not_told_to_have_more():
    # The input alone takes 896 x 896 x 3 bytes = 2,352 KiB, of 1,924.
    _, advice = advised(classifier(896), "himax-we2.ini", full=False)
    assert set(advice) == {"input"} and advice["input"].makes_it_fit
    _, advice = advised(classifier(128), "himax-we2.ini", Sram_reserved="1900KiB")
    assert list(advice["more_sram"].settings) == ["Sram_reserved"] and advice["more_sram"].makes_it_fit


def activated(activation):
    net = Net((1, 32, 32, 8))
    first = net.conv(net.input, 32, fused_activation_function="RELU" if activation == "RELU" else "NONE")
    if activation == "SiLU":
        first = net.op("MUL", [first, net.op("LOGISTIC", [first])])
    net.conv(first, 8)
    return net.graph()


def test_a_cheaper_activation_gives_what_retraining_with_it_gives():
    _, advice = advised(activated("SiLU"), "ethos-u55.ini")
    assert advice["replace"].action == "Retrain with RELU in place of 1 SiLU"
    assert advice["replace"].estimate.cycles_total == npuperf.estimate(activated("RELU"), "ethos-u55.ini").cycles_total


def test_a_detector_is_cut_at_its_heads_and_pays_for_scanning_them():
    net = Net((1, 32, 32, 8))
    heads = [net.conv(net.input, 16, 3, stride) for stride in (1, 2)]
    boxes = net.concat([net.reshape(head, (1, head.elements // 16, 16)) for head in heads], axis=1)
    floats = net.op("EXP", [net.op("DEQUANTIZE", [boxes], dtype=DType.FLOAT32)])
    net.op("MUL", [floats, constant([2.0], DType.FLOAT32)])
    result, advice = advised(net.graph(), "ethos-u55.ini", full=False)
    after, host = advice["decoding"].estimate, result.config.host
    assert after.nn_macs == result.nn_macs
    scanned = (32 * 32 + 16 * 16) * 16
    assert after.summary["cpu_time"] == pytest.approx(scanned * host.cpu_operation_cycles / 500e6, rel=0.08)


def test_a_float_model_is_told_to_quantise_and_keeps_all_its_work():
    net = Net((1, 32, 32, 8), DType.FLOAT32)
    net.conv(net.input, 16, 3)
    result, advice = advised(net.graph(), "ethos-u55.ini", precision="as-is")
    assert set(advice) == {"quantise"}
    assert advice["quantise"].estimate.nn_macs == result.nn_macs
    assert advice["quantise"].estimate.inference_time == npuperf.estimate(net.graph(), "ethos-u55.ini").inference_time
