"""Modules and exported programs that are never saved."""

import re
from pathlib import Path

import pytest
import torch
from torch import nn

import npuperf
from npuperf import ModelError

IMAGE = torch.zeros(1, 3, 16, 16)
MACS = 14 * 14 * 8 * 27


def network():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout())


@pytest.mark.parametrize(
    ("model", "given"),
    [(torch.export.export(network().eval(), (IMAGE,)), {})]
    + [(network(), {"example_inputs": inputs}) for inputs in (IMAGE, (IMAGE,), {"input": IMAGE})],
    ids=["program", "tensor", "tuple", "keywords"],
)
def test_every_function_takes_them(model, given):
    assert npuperf.estimate(model, "ethos-u55.ini", **given).nn_macs == MACS
    assert npuperf.analyze(model, **given).totals.macs == MACS
    assert npuperf.load_model(model, **given).inputs[0].shape == IMAGE.shape
    assert len(npuperf.sweep(model, "ethos-u55.ini", {"core_clock": [1e8, 2e8]}, jobs=1, **given).table) == 2


def test_a_module_in_training_is_estimated_for_inference_and_left_as_it_was():
    module = network()
    result = npuperf.estimate(module, "ethos-u55.ini", example_inputs=IMAGE)
    assert not any("batch_norm" in one.operator_type for one in result.fallbacks)
    assert all(part.training for part in module.modules())
    assert module[1].num_batches_tracked == 0


@pytest.mark.parametrize(("inputs", "message"), [(None, "needs inputs"), (torch.zeros(1, 5), "Check example_inputs")])
def test_wrong_inputs_get_a_clear_error(inputs, message):
    with pytest.raises(ModelError, match=message):
        npuperf.estimate(network(), "ethos-u55.ini", example_inputs=inputs)


def test_the_manuals_pytorch_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text(encoding="utf-8")
    for code in re.findall(r"^```python\n(import torch.*?)^```", page, re.DOTALL | re.MULTILINE):
        exec(code, {})
    assert capsys.readouterr().out
