"""Sizes and counts may be any library's integers, and nothing else."""

import numpy as np
import pytest
from onnx_models import onnx_model
from torch_writer import decoder

import npuperf
from npuperf import NpuperfError

MODEL = onnx_model("float[batch,n,8] x", "y = MatMul(x, w)", w=(8, 4))
DECODER = onnx_model("int64[1,n] input_ids", "x = Gather(table, input_ids) y = MatMul(x, w)", table=(9, 8), w=(8, 4))


class Foreign:
    """An integer that does not print as one, as PyTorch's do not."""

    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


INTEGERS = pytest.mark.parametrize("number", [np.int64, np.int8, np.uint8, np.array, Foreign])


@INTEGERS
def test_shapes_take_any_integers(number):
    for binding in (
        {"dims": {"batch": number(2), "n": number(100)}},
        {"input_shapes": {"x": [*map(number, (2, 100, 8))]}},
    ):
        assert npuperf.analyze(npuperf.load_model(MODEL, **binding)).totals.macs == 2 * 100 * 8 * 4


def test_a_shape_may_be_an_array():
    assert npuperf.load_model(MODEL, input_shapes={"x": np.array([2, 5, 8])}).outputs[0].shape == (2, 5, 4)


@INTEGERS
def test_the_batch_and_the_width_of_weights_take_any_integers(number):
    graph = npuperf.load_model(MODEL, dims={"n": 5})
    result = npuperf.estimate(graph, "ethos-u55.ini", batch=number(3), weight_bits=number(4))
    assert result.nn_macs == 3 * 5 * 8 * 4
    assert any("4 bits wide" in note for note in result.notes)


@INTEGERS
@pytest.mark.parametrize("model", [DECODER, decoder().bytes()], ids=["onnx", "pt2"])
def test_counts_of_tokens_take_any_integers(model, number):
    # The two together are more than 8 signed bits hold.
    plain, drawn = (
        npuperf.generate(model, "ethos-u85.ini", prompt_tokens=kind(100), new_tokens=kind(40), dims={})
        for kind in (int, number)
    )
    assert (type(drawn.prompt_tokens), type(drawn.new_tokens)) == (int, int)
    assert drawn.summary == plain.summary


@pytest.mark.parametrize("value", [2.5, "two", True, np.True_, np.float32(2.5), [2]], ids=repr)
def test_what_is_no_integer_is_named(value):
    graph = npuperf.load_model(MODEL, dims={"n": 5})
    calls = {
        r"dims\['n'\]": lambda: npuperf.load_model(MODEL, dims={"n": value}),
        r"axis 1 of input_shapes\['x'\]": lambda: npuperf.load_model(MODEL, input_shapes={"x": (1, value, 8)}),
        "prompt_tokens": lambda: npuperf.generate(DECODER, "ethos-u85.ini", prompt_tokens=value, new_tokens=1),
        "new_tokens": lambda: npuperf.generate(DECODER, "ethos-u85.ini", prompt_tokens=1, new_tokens=value),
        "batch": lambda: npuperf.estimate(graph, "ethos-u55.ini", batch=value),
        "weight bits": lambda: npuperf.estimate(graph, "ethos-u55.ini", weight_bits=value),
        "sample": lambda: npuperf.sweep(graph, "ethos-u55.ini", {"macs": [32, 64, 128]}, sample=value),
        "search": lambda: npuperf.sweep(graph, "ethos-u55.ini", {"macs": [32, 64, 128]}, search=value),
        "seed": lambda: npuperf.sweep(graph, "ethos-u55.ini", {"macs": [32, 64, 128]}, sample=2, seed=value),
    }
    for name, call in calls.items():
        with pytest.raises(NpuperfError, match=f"^{name} .*give a whole number"):
            call()


@pytest.mark.parametrize("shape", [8, "1x5x8", None])
def test_what_is_no_shape_is_named(shape):
    with pytest.raises(NpuperfError, match=r"input_shapes\['x'\] is .*a size for each axis"):
        npuperf.load_model(MODEL, input_shapes={"x": shape})
