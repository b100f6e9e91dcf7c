"""Estimates of exports against the programs that ExecuTorch makes of them. reports/torch.md has every pair."""

import pytest
import torch_accuracy
from torch_export import counted_macs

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
