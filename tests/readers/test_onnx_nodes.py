"""Every node test of the onnx package goes through `analyze`, and gives the shapes of its expected outputs."""

import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx_models import saved

import npuperf
from npuperf.graph import DType

# With these, a shape depends on data, or the values are not tensors of numbers.
SIZED_AT_RUN_TIME = {"Compress", "ImageDecoder", "Loop", "NonMaxSuppression", "NonZero", "Unique"}
SIZED_BY_FLOATS = {"OneHot", "Range", "Resize", "Upsample"}


def is_array(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OU"


def test_node_cases(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    wrong = {}
    for case in cases:
        model, (inputs, outputs) = case.model, case.data_sets[0]
        kinds = {node.op_type for node in model.graph.node}
        # The cases pass shapes and axes as inputs, where a real model stores them.
        for info, value in zip(model.graph.input, inputs, strict=False):
            if is_array(value) and (value.dtype in (np.int32, np.int64) or kinds & SIZED_BY_FLOATS):
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), info.name))
        for info in model.graph.output:
            info.ClearField("type")
        graph = npuperf.load_model(saved(model, tmp_path))
        npuperf.analyze(graph)
        for tensor, expected in zip(graph.outputs, outputs, strict=True):
            is_excused = tensor.dtype is DType.OPAQUE and kinds & SIZED_AT_RUN_TIME
            if is_array(expected) and tensor.shape != expected.shape and not is_excused:
                wrong[case.name] = tensor.shape, expected.shape
    assert len(cases) > 1000
    assert not wrong
