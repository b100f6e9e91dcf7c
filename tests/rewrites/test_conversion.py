"""A converted network, run by LiteRT, computes what ONNX's reference evaluator does."""

from itertools import permutations

import numpy as np
import pytest
from conversion_cases import CASES
from onnx.reference import ReferenceEvaluator
from onnx_models import saved
from tflite_writer import tflite_bytes

import npuperf
from npuperf.ops import count_macs
from npuperf.rewrites import deployable


def layouts(values, shape):
    moved = (values.transpose(order) for order in permutations(range(values.ndim)))
    return [candidate for candidate in moved if candidate.shape == tuple(shape)]


@pytest.mark.parametrize("name", CASES)
def test_results_are_kept(name, tmp_path):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    source = npuperf.load_model(saved(CASES[name], tmp_path))
    graph = deployable(source, "as-is")
    x = np.random.default_rng(1).normal(size=source.inputs[0].shape).astype(np.float32)
    expected = ReferenceEvaluator(CASES[name]).run(None, {"x": x})

    kernels = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runtime = litert.Interpreter(model_content=tflite_bytes(graph), experimental_op_resolver_type=kernels)
    runtime.allocate_tensors()
    runtime.set_tensor(runtime.get_input_details()[0]["index"], layouts(x, graph.inputs[0].shape)[0])
    runtime.invoke()
    for wanted, details in zip(expected, runtime.get_output_details(), strict=True):
        got = runtime.get_tensor(details["index"])
        assert any(np.allclose(got, candidate, atol=2e-4) for candidate in layouts(wanted, got.shape))


@pytest.mark.parametrize("name", CASES)
def test_macs_are_kept(name, tmp_path):
    source = npuperf.load_model(saved(CASES[name], tmp_path))
    assert sum(map(count_macs, deployable(source).operators)) == sum(map(count_macs, source.operators))
