"""Estimates of exports against the programs that ExecuTorch makes of them. reports/torch.md has every pair."""

import pytest
import torch
import torch_accuracy
import torch_transformers
from torch import nn
from torch_export import counted_macs
from torch_networks import Wired

import npuperf

# Each takes some seconds to compile, so each is taken for one NPU.
CASES = {
    "u55": "temporal generator segmenter efficientnet gated vgg",
    "u85": "detector shufflenet mixer llama ghostnet inception",
}


@pytest.mark.parametrize("name", torch_accuracy.NETWORKS)
def test_macs_are_exactly_those_of_pytorchs_counter(name):
    network, example = torch_accuracy.built(name)
    graph = npuperf.load_model(network, example_inputs=example)
    assert npuperf.analyze(graph).totals.macs == counted_macs(network, example)
    assert npuperf.estimate(graph, "ethos-u85.ini").nn_macs == counted_macs(network, example)


@pytest.mark.parametrize(("name", "target"), [(name, npu) for npu, names in CASES.items() for name in names.split()])
def test_each_form_is_within_a_fifth_of_its_program(name, target, tmp_path):
    program, forms = torch_accuracy.estimates(name, target, tmp_path)
    for form, estimate in forms.items():
        assert estimate.cycles_total == pytest.approx(program.cycles_total, rel=0.2), form
        assert estimate.summary["npu_runs"] == program.summary["npu_runs"], form


def stacked_attention(width=192, heads=3):
    def attend(x, together):
        query, key, value = together(x).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        return torch_transformers.side_by_side((query @ key.transpose(2, 3)).softmax(-1) @ value)

    return nn.Sequential(torch_transformers.Patches(width), Wired(attend, nn.Linear(width, 3 * width)))


@pytest.mark.parametrize(
    ("build", "shape", "target"),
    [
        (lambda: torch_transformers.by_hand(384, 6), (1, 200, 384), "u85_ospi"),
        (stacked_attention, (1, 3, 128, 128), "u85_ospi"),
        (stacked_attention, (1, 3, 128, 128), "u55_ospi"),
    ],
)
def test_parts_of_transformers_in_slow_flash_are_within_a_fifth_in_time_and_traffic(build, shape, target, tmp_path):
    torch.manual_seed(0)
    compared = torch_accuracy.estimates("part", target, tmp_path, lambda _: (build().eval(), torch.randn(shape)))
    assert torch_accuracy.export_errors(*compared) == pytest.approx([0, 0, 0], abs=0.2)
