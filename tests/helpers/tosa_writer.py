"""Builds TOSA 1.0 graphs, and writes them as flatbuffers."""

import numpy as np
from flatbuffer_writer import flatbuffer, ints

from npuperf.readers.tosa.schema import OPERATORS

NUMBERS = {kind: number for number, kind in OPERATORS.items()}
TYPES = {"bool": 1, "int4": 2, "int8": 3, "int16": 4, "int32": 5, "int48": 6, "float32": 7}


class Tosa:
    """Tensors go by their names, and `last` is the latest."""

    def __init__(self, shape, dtype="int8", name="main"):
        self.name, self.tensors, self.shapes, self.operators, self.bodies, self.shape_of = name, [], [], [], [], {}
        self.inputs = [self.tensor(shape, dtype)]
        self.input = self.last = self.inputs[0]

    def tensor(self, shape, dtype, data=None):
        name = f"t{len(self.tensors)}"
        self.tensors.append([name, ints(*shape), np.uint32(TYPES.get(dtype, dtype)), data])
        self.shape_of[name] = tuple(shape)
        return name

    def append(self, kind, inputs, output, attributes=()):
        number = NUMBERS.get(kind, kind)
        self.operators.append([np.uint32(number), np.uint8(number), list(attributes), tuple(inputs), (output,)])
        return output

    def op(self, kind, inputs, shape=None, dtype="int8", attributes=()):
        self.last = self.append(kind, inputs, self.tensor(shape or self.shape_of[inputs[0]], dtype), attributes)
        return self.last

    def constant(self, values, dtype="int8"):
        array = np.asarray(values).astype(dtype)
        return self.append("CONST", [], self.tensor(array.shape, dtype, array.tobytes()))

    def sizes(self, *numbers):
        name = f"s{len(self.shapes)}"
        self.shapes.append([name, np.uint32(len(numbers)), np.array(numbers, np.int64).tobytes()])
        return self.append("CONST_SHAPE", [], name)

    def rescale(self, source, dtype="int8", source_type="int32"):
        settings = (
            self.constant([2**30], "int32"),
            self.constant([32]),
            self.constant([0], source_type),
            self.constant([0], dtype),
        )
        return self.op("RESCALE", [source, *settings], dtype=dtype, attributes=[np.True_, np.uint32(1)])

    def widen(self, source):
        return self.rescale(source, "int32", "int8")

    def weights(self, *shape):
        return self.constant(np.random.default_rng(0).integers(-127, 128, shape))

    def layer(self, kind, source, kernel, shape, attributes):
        """`kernel` is a tensor, or the shape of a constant one."""
        weights = kernel if isinstance(kernel, str) else self.weights(*kernel)
        operands = source, weights, self.constant(np.zeros(shape[-1]), "int32"), self.constant([0]), self.constant([0])
        return self.rescale(self.op(kind, operands, shape, "int32", [*attributes, np.False_, np.uint32(5)]))

    def conv(self, source, channels, size=1):
        """Padded so as to keep the plane."""
        *plane, depth = self.shape_of[source]
        window = ints(*[size // 2] * 4), ints(1, 1), ints(1, 1)
        return self.layer("CONV2D", source, (channels, size, size, depth), (*plane, channels), window)

    def block(self):
        return [
            self.name,
            tuple(self.operators),
            tuple(self.tensors),
            tuple(self.inputs),
            (self.last,),
            tuple(self.shapes),
        ]

    def bytes(self, version=(1, 0)):
        regions = tuple([one.name, (one.block(),)] for one in (self, *self.bodies))
        return flatbuffer([[*map(np.int32, (*version, 0)), np.False_], regions], b"TOSA")


def convolutional():
    net = Tosa((1, 3, 8, 8))
    x = net.conv(net.op("TRANSPOSE", [net.input], (1, 8, 8, 3), attributes=[ints(0, 2, 3, 1)]), 16, 3)
    y = net.layer("DEPTHWISE_CONV2D", x, (3, 3, 16, 1), (1, 8, 8, 16), [ints(1, 1, 1, 1), ints(1, 1), ints(1, 1)])
    x = net.rescale(net.op("ADD", [net.widen(x), net.widen(y)], dtype="int32"))
    x = net.op("MAX_POOL2D", [x], (1, 4, 4, 16), attributes=[ints(2, 2), ints(2, 2), ints(0, 0, 0, 0), np.uint32(1)])
    x = net.layer("TRANSPOSE_CONV2D", x, (4, 2, 2, 16), (1, 8, 8, 4), [ints(0, 0, 0, 0), ints(2, 2)])
    grid = net.sizes(2, 1, 2, 1), net.sizes(0, 0), net.sizes(1, 1)
    x = net.op("RESIZE", [x, *grid], (1, 16, 16, 4), attributes=[np.uint32(1)])
    net.op("PAD", [x, net.sizes(0, 0, 1, 1, 0, 0, 0, 0), net.constant([0])], (1, 18, 16, 4))
    return net


def attending():
    net = Tosa((2, 4, 8))
    keys = net.op("TRANSPOSE", [net.input], (2, 8, 4), attributes=[ints(0, 2, 1)])
    x = net.rescale(net.op("MATMUL", [net.input, keys, net.constant([0]), net.constant([0])], (2, 4, 4), "int32"))
    x = net.op("TABLE", [x, net.constant(np.arange(-128, 128))])
    total = net.rescale(net.op("REDUCE_SUM", [net.widen(x)], (2, 4, 1), "int32", [np.int32(2)]))
    x = net.op("CONCAT", [x, total], (2, 4, 5), attributes=[np.int32(2)])
    x = net.op("SLICE", [x, net.sizes(0, 0, 1), net.sizes(2, 4, 4)], (2, 4, 4))
    x = net.op("GATHER", [x, net.constant([[0, 1], [2, 3]], "int32")], (2, 2, 4))
    net.op("RESHAPE", [x, net.sizes(4, 4)], (4, 4))
    return net


KERNEL = (16, 1, 1, 8)
# Ways to write constant weights, and whether Vela still takes them as constant.
WEIGHT_FORMS = {
    "plain": (lambda net: net.weights(*KERNEL), True),
    "reshaped": (lambda net: net.op("RESHAPE", [net.weights(16, 8), net.sizes(*KERNEL)], KERNEL), True),
    "identity": (lambda net: net.op("IDENTITY", [net.weights(*KERNEL)]), True),
    "unit axes moved, then reshaped": (
        lambda net: net.op(
            "RESHAPE",
            [net.op("TRANSPOSE", [net.weights(1, 16, 8)], (16, 8, 1), attributes=[ints(1, 2, 0)]), net.sizes(*KERNEL)],
            KERNEL,
        ),
        True,
    ),
    "transposed": (
        lambda net: net.op("TRANSPOSE", [net.weights(8, 1, 1, 16)], KERNEL, attributes=[ints(3, 1, 2, 0)]),
        False,
    ),
    "sliced": (
        lambda net: net.op("SLICE", [net.weights(32, 1, 1, 8), net.sizes(0, 0, 0, 0), net.sizes(*KERNEL)], KERNEL),
        False,
    ),
}


def with_weights(form):
    net = Tosa((1, 4, 4, 8))
    net.layer("CONV2D", net.input, WEIGHT_FORMS[form][0](net), (1, 4, 4, 16), [ints(0, 0, 0, 0), *[ints(1, 1)] * 2])
    return net
