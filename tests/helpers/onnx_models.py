"""ONNX models a few lines long, in the text syntax."""

import numpy as np
import onnx


def onnx_model(inputs, body, *, outputs="y", opset=21, functions="", **constants):
    """Each keyword is an initialiser: a tuple is the shape of random weights, and anything else is its value."""
    imports = f'"" : {opset}, "com.microsoft" : 1, "local" : 1'
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> net ({inputs}) => ({outputs}) {{ {body} }} {functions}"
    )
    random = np.random.default_rng(0)
    for name, value in constants.items():
        array = random.normal(0, 0.5, value) if isinstance(value, tuple) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def saved(model, folder):
    path = folder / "net.onnx"
    path.write_bytes(model.SerializeToString())
    return path
