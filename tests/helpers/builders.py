"""Small graphs in the scheduler's vocabulary, a few lines each."""

from math import prod

import numpy as np

from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Tensor

UNIT = Quantisation((0.05,), (0,))


def constant(values, dtype=DType.INT32, quantisation=None, name="constant"):
    array = np.asarray(values, dtype.value)
    return Tensor(name, array.shape, dtype, quantisation, Constant(lambda: array))


def _extent(size, kernel, stride, padding, dilation=1):
    return -(-size // stride) if padding == "SAME" else (size - (kernel - 1) * dilation - 1) // stride + 1


class Net:
    def __init__(self, shape, dtype=DType.INT8, name="net", seed=0):
        self.name, self.operators, self.random = name, [], np.random.default_rng(seed)
        self.input = Tensor("input", tuple(shape), dtype, None if dtype.is_float else UNIT)

    def op(self, kind, inputs, shape=None, dtype=None, name=None, **attributes):
        """Any operator with one output, which is like the first input unless stated."""
        dtype = dtype or inputs[0].dtype
        name = name or f"{kind.lower()}_{len(self.operators)}"
        output = Tensor(
            name, inputs[0].shape if shape is None else tuple(shape), dtype, None if dtype.is_float else UNIT
        )
        self.operators.append(Operator(kind, tuple(inputs), (output,), attributes, name))
        return output

    def weights(self, shape, like, zeros=0.0):
        values = self.random.normal(0, 30, shape).round().clip(-127, 127) * (self.random.random(shape) >= zeros)
        if like.dtype.is_float:
            return constant(values / 100, like.dtype, name="weights")
        return constant(values, DType.INT8, UNIT, "weights")

    def bias(self, channels, like):
        if like.dtype.is_float:
            return constant(np.zeros(channels), like.dtype, name="bias")
        dtype = DType.INT64 if like.dtype is DType.INT16 else DType.INT32
        return constant(np.zeros(channels), dtype, Quantisation((0.0025,), (0,)), "bias")

    def _slide(self, kind, x, extra, channels, kernel, stride, padding, dilation=1, **attributes):
        plane = [_extent(size, kernel, stride, padding, dilation) for size in x.shape[1:3]]
        shape = (x.shape[0], *plane, channels)
        if extra:
            attributes |= {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
        return self.op(kind, [x, *extra], shape, stride_h=stride, stride_w=stride, padding=padding, **attributes)

    def conv(self, x, channels, kernel=1, stride=1, padding="SAME", zeros=0.0, **attributes):
        extra = [self.weights((channels, kernel, kernel, x.shape[3]), x, zeros), self.bias(channels, x)]
        return self._slide("CONV_2D", x, extra, channels, kernel, stride, padding, **attributes)

    def depthwise(self, x, kernel=3, stride=1, padding="SAME", **attributes):
        channels = x.shape[3]
        extra = [self.weights((1, kernel, kernel, channels), x), self.bias(channels, x)]
        attributes["depth_multiplier"] = 1
        return self._slide("DEPTHWISE_CONV_2D", x, extra, channels, kernel, stride, padding, **attributes)

    def pool(self, x, kernel=2, stride=2, padding="SAME", kind="MAX_POOL_2D"):
        return self._slide(kind, x, [], x.shape[3], kernel, stride, padding, filter_height=kernel, filter_width=kernel)

    def dense(self, x, units, **attributes):
        depth = prod(x.shape[1:])
        inputs = [x, self.weights((units, depth), x), self.bias(units, x)]
        return self.op("FULLY_CONNECTED", inputs, (x.shape[0], units), **attributes)

    def add(self, a, b):
        return self.op("ADD", [a, b], np.broadcast_shapes(a.shape, b.shape))

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, constant(shape)], shape)

    def concat(self, parts, axis=-1):
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.op("CONCATENATION", parts, shape, axis=axis)

    def pad(self, x, pads):
        shape = [size + before + after for size, (before, after) in zip(x.shape, pads, strict=True)]
        return self.op("PAD", [x, constant(pads)], shape)

    def graph(self, *outputs):
        return Graph(self.name, (self.input,), outputs or self.operators[-1].outputs, tuple(self.operators))
