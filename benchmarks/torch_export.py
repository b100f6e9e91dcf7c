"""Takes a PyTorch network through ExecuTorch's Ethos-U flow, and keeps what each step gives."""

import shutil
import tempfile
from pathlib import Path

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from npuperf.text_files import SHIPPED

ALIF = str(SHIPPED / "alif-ensemble.ini")
# The NPU, the system and the memory mode; and the file that both Vela and npuperf find them in.
TARGETS = {
    "u55": ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram", "Arm/vela.ini"),
    "u85": ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB", "Arm/vela.ini"),
    "u55_ospi": ("ethos-u55-256", "RTSS_HP_SRAM_OSPI", "Shared_Sram", ALIF),
    "u85_ospi": ("ethos-u85-256", "Ethos_U85_SRAM_OSPI", "Shared_Sram", ALIF),
}


def counted_macs(network, example):
    # The counter does not see inside the CPU's fused kernels for attention and recurrent layers.
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(False), FlopCounterMode(display=False) as counter:
        network(example)
    return counter.get_total_flops() // 2


def quantised_by(quantiser, exported, example):
    observed = prepare_pt2e(exported.module(check_guards=False), quantiser)
    observed(example)
    return torch.export.export(convert_pt2e(observed), (example,))


def deploy(exported, example, target, stem, **options):
    """Writes STEM.pt2, quantised with PT2E; STEM.pte; and STEM.tosa if the NPU takes the network in one run.

    `options` are for the compile spec. Any .ptd files go beside these.
    """
    with tempfile.TemporaryDirectory() as folder:
        *names, file = TARGETS[target]
        spec = EthosUCompileSpec(*names, **{"config_ini": file} | options).dump_intermediate_artifacts_to(folder)
        quantiser = EthosUQuantizer(spec)
        quantiser.set_global(get_symmetric_quantization_config())
        quantised = quantised_by(quantiser, exported, example)
        torch.export.save(quantised, stem.with_suffix(".pt2"))
        edge = to_edge_transform_and_lower(
            quantised, partitioner=[EthosUPartitioner(spec)], compile_config=EdgeCompileConfig(_check_ir_validity=False)
        )
        program = edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=False))
        stem.with_suffix(".pte").write_bytes(program.buffer)
        program.write_tensor_data_to_file(str(stem.parent))
        graphs = list(Path(folder).glob("output_*.tosa"))
        if len(graphs) == 1:
            shutil.copy(graphs[0], stem.with_suffix(".tosa"))
