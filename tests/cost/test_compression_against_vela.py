"""Estimated stream sizes against what Vela's encoder produces."""

import numpy as np
import pytest
from operator_cases import convolution, graph_of, tensor
from vela_oracle import compile_with_vela

from npuperf import load_config
from npuperf.backends.blocks.datapath.compression import WeightLayout, encoded_bytes, weight_statistics

pytestmark = pytest.mark.vela

U55 = load_config("ethos-u55.ini").npu.coding
VALUES = {
    "uniform": lambda draw, shape: draw.integers(-127, 128, shape),
    "normal": lambda draw, shape: draw.normal(0, 20, shape),
    "peaked": lambda draw, shape: draw.laplace(0, 3, shape),
    "half pruned": lambda draw, shape: (weights := draw.normal(0, 40, shape)) * (abs(weights) > 27),
    "sparse": lambda draw, shape: draw.normal(0, 40, shape) * (draw.random(shape) > 0.9),
    "clustered": lambda draw, shape: draw.choice(np.linspace(-120, 120, 16), shape),
}


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize(
    ("shape", "depthwise", "dtype"),
    [((64, 3, 3, 64), False, "int8"), ((250, 3, 3, 3), False, "uint8"), ((1024, 3, 3, 1), True, "int8")],
)
def test_one_layer_within_eight_percent(values, shape, depthwise, dtype, tmp_path):
    zero = 128 if dtype == "uint8" else 0
    weights = (VALUES[values](np.random.default_rng(0), shape).round().clip(-127, 127) + zero).astype(dtype)
    stored = weights.transpose(3, 1, 2, 0) if depthwise else weights
    layer = convolution(
        tensor((1, 8, 8, shape[0] if depthwise else shape[3]), dtype),
        depth=shape[0],
        groups=None if depthwise else 1,
        weights=tensor(stored.shape, dtype, zero=zero, values=stored),
    )
    _, summary = compile_with_vela(graph_of(layer), "ethos-u55-256", tmp_path)
    statistics = weight_statistics(weights, zero)
    estimate = encoded_bytes(statistics, WeightLayout(depthwise, kernel_first=shape[3] <= 8, ifm_bits=8, coding=U55))
    assert estimate == pytest.approx(int(summary["total_npu_encoded_weights"]), rel=0.08)
