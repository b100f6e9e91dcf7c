"""Small networks that are each estimated once, as an architecture search does.

Usage: python benchmarks/search_loop.py CONFIG [SEED] prints the seconds that one takes.
"""

import sys
import time

import numpy as np
import onnx
from onnx import helper, numpy_helper

import npuperf

LAYERS, MOST_CHANNELS, NETWORKS = 12, 100, 60
IMAGE = (1, 3, 32, 32)


def new_network(seed: int) -> onnx.ModelProto:
    """In floats, with its batch norms not yet folded. Widths and weights are drawn afresh, so no layer is known."""
    random = np.random.default_rng(seed)
    nodes, parameters = [], []
    features, depth = "image", IMAGE[1]
    for layer in range(LAYERS):
        channels, kernel = int(random.integers(8, MOST_CHANNELS + 1)), int(random.choice((1, 3)))
        stride = 2 if layer % 4 == 3 else 1
        weights = {f"weights_{layer}": random.normal(0, 0.1, (channels, depth, kernel, kernel))}
        norm = {f"{name}_{layer}": random.uniform(0.5, 1.5, channels) for name in ("gain", "shift", "mean", "variance")}
        for name, values in (weights | norm).items():
            parameters.append(numpy_helper.from_array(values.astype(np.float32), name))
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
        nodes.append(helper.make_node("Conv", [features, *weights], [f"sums_{layer}"], **window, dilations=[1, 1]))
        nodes.append(helper.make_node("BatchNormalization", [f"sums_{layer}", *norm], [f"normal_{layer}"]))
        features, depth = f"features_{layer}", channels
        nodes.append(helper.make_node("Relu", [f"normal_{layer}"], [features]))
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, IMAGE)
    result = helper.make_tensor_value_info(features, onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "candidate", [image], [result], parameters)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def main(config_file: str, seed: str = "0") -> None:
    config = npuperf.load_config(config_file)
    first, *others = (new_network(int(seed) * (NETWORKS + 1) + number) for number in range(NETWORKS + 1))
    # The first call imports the package.
    npuperf.estimate(first, config)
    start = time.perf_counter()
    for network in others:
        npuperf.estimate(network, config)
    print((time.perf_counter() - start) / NETWORKS)


if __name__ == "__main__":
    main(*sys.argv[1:])
