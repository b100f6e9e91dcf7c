"""Programs that ExecuTorch writes with CMSIS-NN's kernels, and with their data in .ptd files."""

import re
from importlib.resources import files

import pytest
import torch
from executorch.backends.arm.ethosu import VelaExternalBlockPlacements
from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.exir import ExecutorchBackendConfig, to_edge
from torch import nn
from torch.nn import functional
from torch_export import counted_macs, deploy, quantised_by

import npuperf
from npuperf.readers.torch import cortex_m


class Image(nn.Module):
    def __init__(self):
        super().__init__()
        depthwise, grouped = nn.Conv2d(8, 16, (3, 5), padding=(1, 2), groups=8), nn.Conv2d(16, 16, 1, groups=2)
        self.body = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), depthwise, grouped, nn.MaxPool2d(2))
        self.mix, self.head = nn.Conv2d(16, 16, 1), nn.Sequential(nn.ConvTranspose2d(16, 6, (2, 3), 2), nn.AvgPool2d(2))

    def forward(self, x):
        x = self.body(x)
        return functional.pad(self.head(self.mix(x) * x + x).sigmoid(), (1, 1, 2, 2))


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(24, 10)

    def forward(self, x):
        x = self.dense(x).softmax(-1)
        return torch.bmm(x, x.transpose(1, 2))


@pytest.mark.parametrize(
    ("network", "shape", "is_explicit"),
    [(Image, (1, 3, 20, 24), False), (Image, (1, 3, 20, 24), True), (Tokens, (2, 3, 24), False)],
)
def test_cortex_m_kernels_have_pytorchs_macs_and_the_planned_memory(network, shape, is_explicit):
    example = torch.randn(shape)
    if len(shape) == 4 and not is_explicit:
        example = example.to(memory_format=torch.channels_last)
    exported = torch.export.export(network().eval(), (example,))
    quantised = quantised_by(CortexMQuantizer(use_explicit_layout=is_explicit), exported, example)
    edge = to_edge(quantised, compile_config=cortex_m_edge_compile_config())
    program = edge.transform(CortexMPassManager(use_explicit_layout=is_explicit)).to_executorch()
    result = npuperf.estimate(program.buffer, "ethos-u55.ini")
    assert result.nn_macs == counted_macs(network(), example)
    assert not npuperf.analyze(program.buffer).uncounted
    layers = {one.operator_type for one in result.fallbacks if re.search("conv|linear|mm", one.operator_type)}
    assert layers and all(name.startswith("cortex_m.") for name in layers)
    (plan,) = program.executorch_program.execution_plan
    assert result.summary["tensor_arena_bytes"] == sum(plan.non_const_buffer_sizes)


def test_every_cortex_m_operator_is_known():
    listed = (files("executorch.backends.cortex_m.ops") / "operators.yaml").read_text(encoding="utf-8")
    names = set(re.findall(r"func: cortex_m::(\w+?)(?:_nhwc)?\.", listed))
    assert names == {*cortex_m.BY_NAME, "quantize_per_tensor", "dequantize_per_tensor"}


def test_a_delegates_data_files_give_what_the_whole_program_gives(tmp_path):
    example = torch.randn(1, 8, 16, 16)
    exported = torch.export.export(nn.Conv2d(8, 32, 3).eval(), (example,))
    deploy(exported, example, "u55", tmp_path / "whole")
    apart = VelaExternalBlockPlacements(cmd_data="commands", weight_data="weights")
    deploy(exported, example, "u55", tmp_path / "split", external_block_placements=apart)
    whole, split = (npuperf.estimate(tmp_path / f"{name}.pte", "ethos-u55.ini").summary for name in ("whole", "split"))
    for column in ("cycles_total", "nn_macs", "off_chip_flash_memory_used"):
        assert split[column] == whole[column] > 0
    assert split["model_file_bytes"] == pytest.approx(whole["model_file_bytes"], abs=256)
    (tmp_path / "weights.ptd").unlink()
    with pytest.raises(npuperf.ModelError, match=r"is in weights\.ptd"):
        npuperf.load_model(tmp_path / "split.pte")


def test_the_cpus_external_weights_count_towards_what_is_stored():
    exported = torch.export.export(nn.Conv2d(8, 32, 3), (torch.zeros(1, 8, 16, 16),))
    data = to_edge(exported).to_executorch(ExecutorchBackendConfig(external_constants=True)).buffer
    assert npuperf.estimate(data, "ethos-u55.ini").summary["model_file_bytes"] == len(data) + 4 * (32 * 72 + 32)
