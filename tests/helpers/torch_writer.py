"""Writes the archives of torch.export.save, and ExecuTorch's programs, without either library."""

import hashlib
import io
import json
import struct
import zipfile

import numpy as np
from flatbuffer_writer import flatbuffer, ints

EXPORT_TYPES = {"int8": 2, "int32": 4, "int64": 5, "float32": 7, "bool": 12}


class Name(str):
    """A tensor, as against an argument that is text."""


def symbol(name, hint):
    return {"expr_str": f"Symbol('{name}', positive=True, integer=True)", "hint": {"as_int": hint}}


def expression(text, hint=None):
    return {"expr_str": text, "hint": hint and {"as_int": hint}}


def _meta(shape, dtype):
    sizes = [{"as_expr": size} if isinstance(size, dict) else {"as_int": size} for size in shape]
    return {"dtype": EXPORT_TYPES[dtype], "sizes": sizes}


def _argument(value):
    if isinstance(value, Name):
        return {"as_tensor": {"name": value}}
    if isinstance(value, list) and value and isinstance(value[0], Name):
        return {"as_tensors": [{"name": name} for name in value]}
    if isinstance(value, list) and any(isinstance(item, Name) for item in value):
        return {"as_optional_tensors": list(map(_argument, value))}
    if isinstance(value, Export):
        return {"as_graph": {"name": "body", "graph": value.graph()}}
    forms = {
        type(None): "as_none",
        bool: "as_bool",
        int: "as_int",
        float: "as_float",
        str: "as_string",
        list: "as_ints",
    }
    return {forms[type(value)]: True if value is None else value}


class Export:
    """Each call names its output's shape, as an export does. The last call's outputs are the network's."""

    def __init__(self, shape, dtype="float32", name="x"):
        self.values, self.specs, self.nodes, self.stored, self.inputs, self.outputs = {}, [], [], {}, [], []
        self.input, self.torch_version = self.add_input(name, shape, dtype), "2.15.0+cpu"

    def add_input(self, name, shape, dtype="float32"):
        self.values[name] = _meta(shape, dtype)
        self.inputs.append(Name(name))
        self.specs.append({"user_input": {"arg": _argument(Name(name))}})
        return Name(name)

    def parameter(self, values, role="parameter"):
        """A tuple is the shape of random weights."""
        array = np.random.default_rng(0).random(values, np.float32) - 0.25 if isinstance(values, tuple) else values
        name = Name(f"p{len(self.stored)}")
        self.values[name], self.stored[name] = _meta(array.shape, array.dtype.name), array
        self.specs.append({role: {"arg": {"name": name}, f"{role}_name": name}})
        return name

    def call(self, target, arguments, *shapes, dtype="float32", module="", **keywords):
        names = [Name(f"{target.split('.')[-1]}_{len(self.nodes)}_{at}") for at in range(len(shapes))]
        self.values |= {name: _meta(shape, dtype) for name, shape in zip(names, shapes, strict=True)}
        given = [(f"argument{at}", value, 1) for at, value in enumerate(arguments)]
        given += [(name, value, 2) for name, value in keywords.items()]
        self.nodes.append(
            {
                "target": f"torch.ops.{target if '.' in target else 'aten.' + target}.default",
                "inputs": [{"name": name, "arg": _argument(value), "kind": kind} for name, value, kind in given],
                "outputs": list(map(_argument, names)),
                "metadata": {"nn_module_stack": f"L__self__,,Net;L__self__{module},{module},Layer"},
            }
        )
        self.outputs = names
        return names[0] if len(names) == 1 else names

    def shape(self, name):
        return tuple(size.get("as_int") or size["as_expr"] for size in self.values[name]["sizes"])

    def conv(self, source, channels, size=3, module=""):
        batch, depth, *plane = self.shape(source)
        arguments = [source, self.parameter((channels, depth, size, size)), None, [1, 1], [size // 2] * 2]
        return self.call("conv2d", arguments, (batch, channels, *plane), module=module)

    def batch_norm(self, source, training=False):
        vectors = [
            self.parameter(np.ones(self.shape(source)[1], np.float32), role)
            for role in 2 * ["parameter"] + 2 * ["buffer"]
        ]
        return self.call("batch_norm", [source, *vectors, training, 0.1, 1e-5, False], self.shape(source))

    def linear(self, source, units, module=""):
        *leading, width = self.shape(source)
        return self.call("linear", [source, self.parameter((units, width))], (*leading, units), module=module)

    def through_int8(self, source, scale=0.1):
        """The pair that PT2E puts on a feature map."""
        shape, settings = self.shape(source), [scale, 0, -128, 127, 2]
        codes = self.call("quantized_decomposed.quantize_per_tensor", [source, *settings], shape, dtype="int8")
        return self.call("quantized_decomposed.dequantize_per_tensor", [codes, *settings], shape)

    def graph(self):
        ends = {"inputs": list(map(_argument, self.inputs)), "outputs": list(map(_argument, self.outputs))}
        return {**ends, "nodes": self.nodes, "tensor_values": self.values}

    def program(self, version=(8, 20)):
        module = {"graph": self.graph(), "signature": {"input_specs": self.specs, "output_specs": []}}
        schema = dict(zip(("major", "minor"), version, strict=True))
        return {"graph_module": module, "schema_version": schema, "torch_version": self.torch_version}

    def index(self, pickled=False):
        def layout(array):
            strides = [{"as_int": stride // array.itemsize} for stride in array.strides]
            return {"strides": strides, "storage_offset": {"as_int": 0}}

        entries = self.stored.items()
        return {
            "config": {
                name: {"path_name": name, "use_pickle": pickled, "tensor_meta": layout(array)}
                for name, array in entries
            }
        }

    def bytes(self, program=None, index=None):
        entries = {f"data/weights/{name}": array.tobytes("A") for name, array in self.stored.items()}
        entries["data/weights/model_weights_config.json"] = json.dumps(self.index() if index is None else index)
        entries["models/model.json"] = json.dumps(self.program() if program is None else program)
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in entries.items():
                archive.writestr(zipfile.ZipInfo(f"net/{name}"), content)
        return file.getvalue()


def convolutional():
    net = Export((1, 3, 8, 8))
    x = net.call("relu_", [net.batch_norm(net.conv(net.input, 16, module="features.0.conv"))], (1, 16, 8, 8))
    x = net.call("add", [x, net.conv(x, 16, module="features.1.conv")], (1, 16, 8, 8), module="features.1")
    x = net.call("max_pool2d", [x, [2, 2]], (1, 16, 4, 4), module="features.2")
    x = net.call("upsample_nearest2d", [x, [8, 8]], (1, 16, 8, 8), module="features.3")
    x = net.call("flatten", [net.conv(x, 2, 1, module="features.4"), 1], (1, 128))
    net.linear(x, 10, module="head")
    return net


def decoder(width=16, heads=2):
    """One layer of attention, with a cache of keys and values that goes in and out."""
    new, past, each = symbol("s0", 3), symbol("s1", 5), width // heads
    total = expression("Add(Symbol('s0'), Symbol('s1'))", 8)
    net = Export((1, new), "int64", "input_ids")
    caches = [net.add_input(name, (1, heads, past, each)) for name in ("past_keys", "past_values")]
    x = net.call("embedding", [net.parameter((50, width)), net.input], (1, new, width))
    x = net.call("layer_norm", [x, [width], net.parameter((width,)), net.parameter((width,))], (1, new, width))
    split = [net.call("view", [net.linear(x, width)], (1, new, heads, each)) for _ in range(3)]
    query, *fresh = (net.call("transpose", [one, 1, 2], (1, heads, new, each)) for one in split)
    caches = [net.call("cat", [[*pair], 2], (1, heads, total, each)) for pair in zip(caches, fresh, strict=True)]
    x = net.call("scaled_dot_product_attention", [query, *caches], (1, heads, new, each))
    x = net.call("reshape", [net.call("transpose", [x, 1, 2], (1, new, heads, each))], (1, new, width))
    net.outputs = [net.linear(x, 50), *caches]
    return net


def assorted():
    net = Export((1, 4, 6))
    start = net.call("zeros", [[1, 1, 5]], (1, 1, 5))
    weights = [net.parameter(shape) for shape in ((15, 6), (15, 5), (15,), (15,))]
    x, _ = net.call("gru", [net.input, start, weights, True, 1, 0.0, False, False, True], (1, 4, 5), (1, 1, 5))
    x = net.call("pad", [net.call("softmax", [x, -1], (1, 4, 5)), [1, 0]], (1, 4, 6))
    left, right = net.call("chunk", [x, 2, 2], (1, 4, 3), (1, 4, 3))
    x = net.call("mean", [net.call("div", [left, right], (1, 4, 3)), [1]], (1, 3))
    net.call("topk", [net.through_int8(x), 2], (1, 2), (1, 2))
    return net


# What Vela 5.1.0 compiles for an Ethos-U55-128 from Tosa((1, 4, 4, 8)) with one conv(..., 16).
COMMANDS = bytes.fromhex("""
    434f5031 01001000 07180000 01600610 05000000 05000000 05000000 02004a00 0f010100 00400000 00010000 01400000 00000000
    02400000 00000000 03400000 00000000 0b010300 0c010300 0a010300 04010700 05400000 20000000 04400000 08000000 06400000
    01000000 09010000 05010100 07010000 00010000 01010000 03010000 02010000 1f010100 10400000 00000000 11400000 00000000
    12400000 00000000 13400000 00000000 12010300 11010300 1b010300 1c010300 1a010300 13010f00 15400000 40000000 14400000
    10000000 16400000 01000000 18010000 14010180 21010000 20010000 22010400 28010000 20400000 a0000000 21400000 d0000000
    29010000 22400000 00000000 23400000 a0000000 25010000 260180ff 27017f00 16010300 15010300 17010f00 0d010600 2d010e00
    24010000 2f010000 02000000 0000ffff
""")
CONSTANT_BYTES, SCRATCH_BYTES = 368, 384


def _delegate_blocks():
    return {
        "vela_bin_stream": b"",
        "cmd_data": COMMANDS,
        "weight_data": bytes(CONSTANT_BYTES),
        "scratch_size": struct.pack("<I", SCRATCH_BYTES),
        "inputs": struct.pack("<i", 1),
        "outputs": struct.pack("<i", 1),
        "vela_end_stream": b"",
    }


def _key(block):
    return hashlib.sha256(_delegate_blocks()[block]).hexdigest()


def _delegate_payload(external):
    blocks = _delegate_blocks() | {name: _key(name).encode() for name in external}
    return b"".join(
        struct.pack("<16sI?11x", name.encode(), len(data), name in external) + data + bytes(-len(data) % 16)
        for name, data in blocks.items()
    )


def data_file(block):
    """The .ptd file that holds one block of the delegate."""
    data = _delegate_blocks()[block]
    body = flatbuffer([np.uint32(0), ([np.uint64(0), np.uint64(len(data))],), ([_key(block), np.uint32(0)],)], b"FT01")
    sizes, (root,) = (48, len(body) - 8, len(body) + 40, len(data)), struct.unpack_from("<I", body)
    return struct.pack("<I4s4sI4Q", root + 40, b"FT01", b"FH01", 40, *sizes) + body[8:] + data


def one_kernel(name, arguments, result):
    """A program of one call. A tuple is the shape of an int8 constant, or of the input if it comes first."""

    def tensor(shape, offset=None):
        place = None if offset is None else [np.uint32(1), np.uint32(offset), np.uint32(0)]
        return [np.uint8(5), [np.int8(1), None, ints(*shape), None, None, None, place]]

    def added(value):
        if isinstance(value, list):
            values.append([np.uint8(7), [np.array(list(map(added, value)), np.int64)]])
        elif isinstance(value, tuple):
            values.append(tensor(value))
        else:
            values.append([np.uint8(1), []] if value is None else [np.uint8(2), [np.int64(value)]])
        return len(values) - 1

    values = [tensor(arguments[0], 0), tensor(result, 4096)]
    step = [np.uint8(1), [np.int32(0), ints(0, *map(added, arguments[1:]), 1, 1)]]
    chains, planned = ([ints(0), ints(1), (step,)],), np.array([0, 8192], np.int64)
    plan = ["forward", None, tuple(values), ints(0), ints(1), chains, ([name, "out"],), (), planned]
    return flatbuffer([np.uint32(0), (plan,)], b"ET12")


def program(
    backend="EthosUBackend", flags="", last_kernel="aten::sigmoid", in_segment=False, identifier=b"ET12", external=()
):
    """Quantises 128 floats, runs the NPU, dequantises 256 results, and calls one more kernel on them.

    The blocks in `external` are left to a .ptd file of the same name.
    """

    def tensor(type_number, channels, offset):
        place = [np.uint32(1), np.uint32(offset), np.uint32(0)]
        return [np.uint8(5), [np.int8(type_number), None, ints(1, 4, 4, channels), None, None, None, place]]

    def call(kind, index, *arguments):
        return [np.uint8(kind), [np.int32(index), ints(*arguments)]]

    floats, codes = 6, 1
    values = (
        tensor(floats, 8, 0),
        tensor(codes, 8, 1024),
        tensor(codes, 16, 1152),
        tensor(floats, 16, 0),
        tensor(floats, 16, 1024),
    )
    values += [np.uint8(4), [np.float64(0.1)]], [np.uint8(2), [np.int64(0)]]
    steps = call(1, 0, 0, 5, 6, 1, 1), call(2, 0, 1, 2), call(1, 1, 2, 5, 6, 3, 3), call(1, 2, 3, 4, 4)
    names = "quantized_decomposed::quantize_per_tensor", "quantized_decomposed::dequantize_per_tensor", last_kernel
    specs = {"compile_flags": flags, "external_block_placements": json.dumps({name: name for name in external})}
    delegate = [
        backend,
        [np.int8(in_segment), np.uint32(0)],
        tuple([key, text.encode()] for key, text in specs.items()),
    ]
    chains, kernels = ([ints(0), ints(4), steps],), tuple([name, "out"] for name in names)
    plan = ["forward", None, values, ints(0), ints(4), chains, kernels, (delegate,), np.array([0, 2048], np.int64)]
    payload = _delegate_payload(external)
    if not in_segment:
        return flatbuffer([np.uint32(0), (plan,), None, ([payload],)], identifier)
    body = flatbuffer([np.uint32(0), (plan,), None, (), ([np.uint64(0), np.uint64(len(payload))],)], identifier)
    # The extended header goes after the identifier, and moves the root by its own length.
    end, (root,) = len(body) + 32, struct.unpack_from("<I", body)
    return struct.pack("<I4s4sIQQ8x", root + 32, identifier, b"eh00", 24, end, end) + body[8:] + payload
