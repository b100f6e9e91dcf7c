"""Seeded random networks in the styles that people deploy, to hold the planner against the compiler."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/helpers"))
from builders import UNIT, Net, constant

from npuperf.graph import DType, Operator, Quantisation, Tensor

PROBABILITY = Quantisation((1 / 256,), (-128,))
SIGNED_UNIT = Quantisation((1 / 128,), (0,))
RELU = {"fused_activation_function": "RELU"}


class RandomNet(Net):
    def start(self, *shape):
        self.input = Tensor("input", shape, DType.INT8, UNIT)
        return self.input

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def requantised(self, quantisation):
        """Gives the last operator's result another scale."""
        operator = self.operators.pop()
        output = replace(operator.outputs[0], quantisation=quantisation)
        self.operators.append(replace(operator, outputs=(output,)))
        return output

    def sigmoid(self, x):
        self.op("LOGISTIC", [x])
        return self.requantised(PROBABILITY)

    def tanh(self, x):
        self.op("TANH", [x])
        return self.requantised(SIGNED_UNIT)

    def softmax(self, x):
        self.op("SOFTMAX", [x], beta=1.0)
        return self.requantised(PROBABILITY)

    def mul(self, a, b):
        return self.op("MUL", [a, b], np.broadcast_shapes(a.shape, b.shape))

    def mean(self, x, axes, keep_dims=True):
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep_dims or axis not in axes]
        return self.op("MEAN", [x, constant(axes)], shape, keep_dims=keep_dims)

    def transpose(self, x, order):
        return self.op("TRANSPOSE", [x, constant(order)], [x.shape[axis] for axis in order])

    def slice(self, x, axis, start, length):
        begin, size = [0] * len(x.shape), list(x.shape)
        begin[axis], size[axis] = start, length
        return self.op("SLICE", [x, constant(begin), constant(size)], size)

    def split(self, x, count):
        shape, name = (*x.shape[:-1], x.shape[-1] // count), f"split_{len(self.operators)}"
        parts = tuple(Tensor(f"{name}_{index}", shape, x.dtype, x.quantisation) for index in range(count))
        self.operators.append(Operator("SPLIT", (constant(len(shape) - 1), x), parts, {"num_splits": count}, name))
        return parts

    def resize(self, x, kind="RESIZE_NEAREST_NEIGHBOR", factor=2, **attributes):
        plane = [factor * size for size in x.shape[1:3]]
        return self.op(kind, [x, constant(plane)], (1, *plane, x.shape[3]), **attributes)

    def deconv(self, x, channels, kernel):
        shape = (1, 2 * x.shape[1], 2 * x.shape[2], channels)
        inputs = [constant(shape), self.weights((channels, kernel, kernel, x.shape[3]), x), x, self.bias(channels, x)]
        return self.op("TRANSPOSE_CONV", inputs, shape, x.dtype, stride_h=2, stride_w=2, padding="SAME")

    def linear(self, x, units, **attributes):
        inputs = [x, self.weights((units, x.shape[-1]), x), self.bias(units, x)]
        return self.op("FULLY_CONNECTED", inputs, (*x.shape[:-1], units), keep_num_dims=True, **attributes)

    def conv_1d(self, x, channels, kernel, stride=1, depthwise=False):
        """Along whichever of height and width is the time axis."""
        along_width = x.shape[1] == 1
        sizes, strides = ((1, value) if along_width else (value, 1) for value in (kernel, stride))
        channels = x.shape[3] if depthwise else channels
        weights = self.weights((1, *sizes, channels) if depthwise else (channels, *sizes, x.shape[3]), x)
        shape = (1, -(-x.shape[1] // strides[0]), -(-x.shape[2] // strides[1]), channels)
        options = RELU | {"stride_h": strides[0], "stride_w": strides[1], "padding": "SAME"}
        options |= {"dilation_h_factor": 1, "dilation_w_factor": 1} | ({"depth_multiplier": 1} if depthwise else {})
        kind = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
        return self.op(kind, [x, weights, self.bias(channels, x)], shape, **options)

    def activated(self, style, layer, *arguments):
        if style == "relu":
            return layer(*arguments, **RELU)
        x = layer(*arguments)
        if style == "silu":
            return self.mul(x, self.sigmoid(x))
        if style == "prelu":
            slopes = self.random.integers(1, self.pick(15, 40), (1, 1, x.shape[3]))
            self.op("PRELU", [x, constant(slopes, DType.INT8, UNIT)])
            return self.requantised(Quantisation((0.04,), (-20,)))
        return self.op("LEAKY_RELU", [x], alpha=0.1) if style == "leaky" else self.op("HARD_SWISH", [x])

    def classify(self, x):
        x = self.pick(lambda: self.mean(x, [1, 2], False), lambda: self.reshape(self.pool(x), (1, self._pooled(x))))()
        x = self.dense(x, self.pick(2, 10, 35, 100))
        return self.softmax(x) if self.pick(True, False) else x

    @staticmethod
    def _pooled(x):
        return -(-x.shape[1] // 2) * -(-x.shape[2] // 2) * x.shape[3]

    def bottleneck(self, x, channels, stride, style, excite=False):
        y = self.activated(style, self.conv, x, x.shape[3] * self.pick(2, 3, 4, 6))
        y = self.activated(style, self.depthwise, y, self.pick(3, 3, 5), stride)
        if excite:
            squeezed = self.conv(self.mean(y, [1, 2]), max(y.shape[3] // 4, 4), **RELU)
            y = self.mul(y, self.sigmoid(self.conv(squeezed, y.shape[3])))
        y = self.conv(y, channels)
        return self.add(x, y) if y.shape == x.shape else y


def squeeze_and_excite(net):
    side, style, channels = net.pick(64, 96, 128, 160, 224), net.pick("relu", "swish", "silu"), net.pick(8, 16, 24)
    x = net.activated(style, net.conv, net.start(1, side, side, 3), channels, 3, 2)
    for _ in range(net.pick(3, 4)):
        channels += net.pick(0, 8, 16)
        for stride in (2, 1)[: net.pick(1, 2)]:
            x = net.bottleneck(x, channels, stride, style, net.pick(True, False))
    return [net.classify(x)]


def detector(net):
    side, style, channels = net.pick(96, 128, 192, 256), net.pick("relu", "leaky", "silu", "prelu"), net.pick(8, 16)
    x = net.activated(style, net.conv, net.start(1, side, side, 3), channels, 3, 2)
    is_cross_stage, levels = net.pick(True, False), []
    for _ in range(3):
        channels *= 2
        if is_cross_stage:
            kept, changed = net.split(net.activated(style, net.conv, x, channels, 3, 2), 2)
            inner = net.add(changed, net.activated(style, net.conv, changed, channels // 2, 3))
            x = net.activated(style, net.conv, net.concat([kept, changed, inner]), channels)
        else:
            x = net.activated(style, net.conv, net.activated(style, net.depthwise, x, 3, 2), channels)
        levels.append(x)
    merged = net.activated(style, net.conv, net.concat([net.resize(x), levels[1]]), channels // 2)
    heads = []
    for depth in (4, net.pick(1, 2, 21)):
        maps = [net.conv(level, 3 * depth, net.pick(1, 3)) for level in (merged, x)]
        heads.append(net.concat([net.reshape(y, (1, y.elements // depth, depth)) for y in maps], 1))
    return [heads[0], net.pick(net.sigmoid, net.softmax)(heads[1])]


def segmentation(net):
    height, channels = net.pick(48, 64, 96, 128), net.pick(4, 8, 16)
    x, skips = net.start(1, height, height + net.pick(0, 32), net.pick(1, 3)), []
    for _ in range(net.pick(2, 3)):
        skips.append(net.conv(x, channels, 3, **RELU))
        x, channels = net.pool(skips[-1]), 2 * channels
    x = net.conv(x, channels, 3, dilation=net.pick(1, 2), **RELU)
    upsample = net.pick(
        net.resize,
        lambda y: net.resize(y, "RESIZE_BILINEAR", half_pixel_centers=True),
        lambda y: net.resize(y, "RESIZE_BILINEAR"),
        lambda y: net.deconv(y, y.shape[3] // 2, net.pick(2, 3)),
    )
    concatenates = net.pick(True, False)
    for skip in reversed(skips):
        x = upsample(x)
        x = net.concat([x, skip]) if concatenates else net.add(net.conv(x, skip.shape[3]), skip)
        x = net.conv(net.depthwise(x, **RELU), skip.shape[3], **RELU)
    return [net.pick(net.sigmoid, net.softmax, lambda y: y)(net.conv(x, net.pick(1, 2, 5)))]


def attention(net):
    tokens, heads, depth = net.pick(16, 32, 49, 64, 100), net.pick(1, 2, 4), net.pick(8, 16, 32)
    width = heads * depth
    x = net.linear(net.start(1, tokens, net.pick(13, 40, 48)), width)

    def head(order):
        return net.transpose(net.reshape(net.linear(x, width), (1, tokens, heads, depth)), order)

    for _ in range(net.pick(1, 2)):
        scores = net.op("BATCH_MATMUL", [head((0, 2, 1, 3)), head((0, 2, 3, 1))], (1, heads, tokens, tokens))
        shares = net.softmax(net.mul(scores, constant([7], DType.INT8, UNIT)))
        net.op("BATCH_MATMUL", [shares, head((0, 2, 1, 3))], (1, heads, tokens, depth))
        mixed = net.reshape(net.transpose(net.requantised(UNIT), (0, 2, 1, 3)), x.shape)
        x = net.add(x, net.linear(mixed, width))
        if net.pick(True, False):
            centre = net.mean(x, [2])
            spread = net.op("RSQRT", [net.mean(net.op("SQUARED_DIFFERENCE", [x, centre]), [2])])
            x = net.mul(net.op("SUB", [x, centre]), spread)
        x = net.add(x, net.linear(net.linear(x, width * net.pick(2, 4), **RELU), width))
    return [net.dense(net.mean(x, [1], False), net.pick(7, 12))]


def audio(net):
    steps, features = net.pick((49, 40), (98, 13), (256, 6), (1024, 1), (4000, 1), (128, 64))
    x = net.start(1, *net.pick((steps, 1), (1, steps)), features)
    channels, is_separable = net.pick(16, 24, 40, 64), net.pick(True, False)
    x = net.conv_1d(x, channels, net.pick(3, 5, 9), net.pick(1, 2))
    for _ in range(net.pick(2, 3, 5)):
        channels, kernel, stride = channels + net.pick(0, 0, 16, 32), net.pick(3, 5, 9, 15), net.pick(1, 2)
        y = net.conv_1d(x, channels, kernel, stride, is_separable)
        y = net.conv_1d(y, channels, 1) if is_separable else y
        x = net.add(x, y) if y.shape == x.shape else y
    return [net.classify(x)]


def recurrent(net):
    """A GRU or an LSTM, unrolled as converters leave it."""
    steps, features, units = net.pick(2, 4, 8), net.pick(13, 40, 257), net.pick(24, 32, 64, 128)
    sequence, is_lstm = net.start(1, steps, features), net.pick(True, False)
    gates = 4 if is_lstm else 3
    own, carried = (
        [net.weights((gates * units, depth), sequence), net.bias(gates * units, sequence)]
        for depth in (features, units)
    )
    frames = [net.reshape(net.slice(sequence, 1, step, 1), (1, features)) for step in range(steps)]
    hidden = cell = net.dense(frames[0], units)
    for frame in frames:
        terms = [net.op("FULLY_CONNECTED", [x, *by], (1, gates * units)) for x, by in ((frame, own), (hidden, carried))]
        if is_lstm:
            admit, forget, candidate, emit = net.split(net.add(*terms), 4)
            cell = net.add(net.mul(cell, net.sigmoid(forget)), net.mul(net.sigmoid(admit), net.tanh(candidate)))
            hidden = net.mul(net.sigmoid(emit), net.tanh(cell))
        else:
            update, reset, (new, old) = zip(*(net.split(term, 3) for term in terms), strict=True)
            candidate = net.tanh(net.add(new, net.mul(old, net.sigmoid(net.add(*reset)))))
            hidden = net.add(candidate, net.mul(net.op("SUB", [hidden, candidate]), net.sigmoid(net.add(*update))))
    return [net.softmax(net.dense(hidden, net.pick(4, 12)))]


def odd_channels(net):
    x = net.start(1, net.pick(28, 49, 75, 100, 150), net.pick(10, 33, 60, 100), net.pick(1, 2, 3, 5))
    for layer in range(net.pick(4, 6, 9)):
        channels, stride = int(net.random.integers(3, 24 + 16 * layer)), net.pick(1, 1, 2)
        style = net.pick("plain", "plain", "separable", "pooled", "branched", "padded")
        if style == "separable":
            x = net.conv(net.depthwise(x, net.pick(3, 5), stride, **RELU), channels, **RELU)
        elif style == "pooled":
            x = net.pool(net.conv(x, channels, 3, **RELU), net.pick(2, 3), 2, kind=net.pick(*POOLS))
        elif style == "branched":
            x = net.concat([net.conv(x, channels, 1, stride, **RELU), net.conv(x, channels // 2, 3, stride, **RELU)])
        elif style == "padded":
            x = net.conv(net.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), channels, 3, stride, "VALID", **RELU)
        else:
            x = net.conv(x, channels, net.pick(1, 3, 3, 5), stride, **RELU)
    return [net.classify(x)]


POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")
FAMILIES = (detector, segmentation, squeeze_and_excite, attention, audio, recurrent, odd_channels)


def large_network(seed):
    """A plain backbone on a large image, whose long cascades fill any cache."""
    net = RandomNet((1,), name=f"large_{seed}", seed=seed)
    side, width, is_separable = net.pick(224, 256, 320, 384, 480), net.pick(8, 12, 16, 24), net.pick(True, True, False)
    x = net.conv(net.start(1, side, net.pick(side, side * 3 // 4), 3), width, 3, 2)
    for stride in (1, 2, 1, 2, 1, 2, 1, 1, 1)[: net.pick(4, 6, 9)]:
        width *= stride
        x = net.conv(net.depthwise(x, 3, stride), 2 * width) if is_separable else net.conv(x, width, 3, stride)
    return net.graph()


def generated_network(seed):
    """Seeds take the families in turn."""
    family = FAMILIES[seed % len(FAMILIES)]
    net = RandomNet((1,), name=f"{family.__name__}_{seed}", seed=seed)
    return net.graph(*family(net))
