"""A small network that needs no file, so that npuperf can be tried at once."""

import numpy as np

from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Shape, Tensor

_QUANTISATION = Quantisation((1 / 64,), (0,))
# Output channels and stride of each depthwise-separable block.
_BLOCKS = ((32, 1), (64, 2), (64, 1), (128, 2), (128, 1), (256, 2))
_CLASSES = 10


def example_network() -> Graph:
    """An int8 image classifier in the style of MobileNet, on 96x96 RGB, with random weights."""
    random = np.random.default_rng(0)
    operators: list[Operator] = []

    def layer(kind: str, name: str, ifm: Tensor, shape: Shape, kernel: Shape = (), **attributes: object) -> Tensor:
        inputs = [ifm]
        if kernel:
            values = random.normal(0, 30, kernel).round().clip(-127, 127).astype(np.int8)
            inputs.append(Tensor(f"{name}/weights", kernel, DType.INT8, _QUANTISATION, Constant(lambda: values)))
        ofm = Tensor(name, shape, DType.INT8, _QUANTISATION)
        operators.append(Operator(kind, tuple(inputs), (ofm,), attributes, name))
        return ofm

    def sliding(stride: int) -> dict[str, object]:
        return {"stride_h": stride, "stride_w": stride, "padding": "SAME", "fused_activation_function": "RELU6"}

    image = Tensor("image", (1, 96, 96, 3), DType.INT8, _QUANTISATION)
    features = layer("CONV_2D", "stem", image, (1, 48, 48, 16), (16, 3, 3, 3), **sliding(2))
    for number, (channels, stride) in enumerate(_BLOCKS, 1):
        side, depth = features.shape[1] // stride, features.shape[3]
        shape = (1, side, side, depth)
        features = layer(
            "DEPTHWISE_CONV_2D", f"depthwise{number}", features, shape, (1, 3, 3, depth), **sliding(stride)
        )
        shape = (1, side, side, channels)
        features = layer("CONV_2D", f"pointwise{number}", features, shape, (channels, 1, 1, depth), **sliding(1))
    _, side, _, depth = features.shape
    window = {"filter_height": side, "filter_width": side, "stride_h": 1, "stride_w": 1, "padding": "VALID"}
    pooled = layer("AVERAGE_POOL_2D", "pool", features, (1, 1, 1, depth), (), **window)
    scores = layer("FULLY_CONNECTED", "scores", pooled, (1, _CLASSES), (_CLASSES, depth))
    return Graph("example", (image,), (scores,), tuple(operators))
