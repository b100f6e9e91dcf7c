"""What a program that makes its own graphs, and keeps its results, relies on."""

import copy
import gc
import pickle

import numpy as np
import pytest
from builders import Net
from tflite_writer import write_tflite

import npuperf


def network(number=int):
    net = Net(tuple(map(number, (1, 32, 32, 3))))
    net.depthwise(net.conv(net.input, number(24), number(3), number(2)))
    return net.graph()


@pytest.mark.parametrize("config", ["ethos-u55.ini", "ethos-u85.ini", "nvdla.ini", "stm32n6.ini"])
def test_numpys_integers_are_as_good_as_pythons(config):
    plain, drawn = (npuperf.estimate(network(number), config, batch=number(2)) for number in (int, np.int64))
    assert drawn.summary == plain.summary


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_an_estimate_can_be_copied_whole(copied, tmp_path):
    write_tflite(network(), tmp_path / "model.tflite")
    result = npuperf.estimate(tmp_path / "model.tflite", "ethos-u85.ini")
    again = copied(result)
    assert again.summary == result.summary
    assert again.spans() == result.spans() != ()


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_the_collector_is_left_as_it_was_found(switch):
    switch()
    try:
        npuperf.estimate(network(), "ethos-u55.ini")
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()
