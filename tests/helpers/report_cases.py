"""Networks for tests of the reports."""

from builders import Net

from npuperf.graph import DType, Graph, Operator, Tensor

FORMULA = '=HYPERLINK("x","y")'
MARKUP = "</script><img src=x onerror=alert(1)>&lt;"
TERMINAL = "\x1b[31m[bold]red\n"


def five_passes(names=("quantise", "stem", "depthwise")):
    net = Net((1, 32, 32, 3), DType.FLOAT32, name="five")
    features = net.conv(net.op("QUANTIZE", [net.input], dtype=DType.INT8, name=names[0]), 33, 3, name=names[1])
    net.pool(net.conv(net.depthwise(features, stride=2, name=names[2]), 64))
    return net.graph()


def hostile():
    return five_passes((MARKUP, FORMULA, TERMINAL))


def unrolled():
    """One pass has an output for each of 49 time steps, as in an unrolled LSTM."""
    sequence = Tensor("sequence", (1, 49, 10), DType.FLOAT32)
    steps = tuple(Tensor(f"step_{number}", (1, 10), DType.FLOAT32) for number in range(49))
    unpack = Operator("UNPACK", (sequence,), steps, {"num": 49, "axis": 1})
    return Graph("unrolled", inputs=(sequence,), outputs=steps, operators=(unpack,))


def many_passes(count):
    net = Net((1, 16, 16, 16), name="deep")
    features = net.input
    for _ in range(count // 4):
        features = net.add(features, net.conv(net.depthwise(net.conv(features, 32)), 16))
    return net.graph()
