"""Generated models that test how time and memory grow."""

import sys
from pathlib import Path

import onnx
from onnx import TensorProto, helper

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "helpers"))
from builders import Net
from report_cases import many_passes
from tflite_writer import write_tflite

TOKENS, WIDTH, LAYERS = 128, 2048, 24


def chain(operators: int, folder: Path) -> Path:
    """Residual blocks, one after another."""
    return write_tflite(many_passes(operators), folder / f"chain_{operators}.tflite")


def fan(operators: int, folder: Path) -> Path:
    """Half the operators read the input, so all their outputs are alive at once. The rest add them in pairs."""
    net = Net((1, 8, 8, 16))
    branches = [net.conv(net.input, 16) for _ in range(operators // 2)]
    while len(branches) > 1:
        branches = [*map(net.add, branches[::2], branches[1::2]), *branches[len(branches) // 2 * 2 :]]
    return write_tflite(net.graph(), folder / f"fan_{operators}.tflite")


def transformer(folder: Path) -> tuple[Path, int]:
    """An encoder whose float32 weights are in a file of their own, and the size of that file."""
    nodes, weights, size_bytes = [], [], 0

    def node(kind: str, *inputs: str) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"{kind}_{len(nodes)}"]))
        return nodes[-1].output[0]

    def dense(features: str, rows: int, columns: int) -> str:
        nonlocal size_bytes
        stored = TensorProto(name=f"w{len(weights)}", dims=(rows, columns), data_type=TensorProto.FLOAT)
        stored.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "weights.bin", "offset": size_bytes, "length": 4 * rows * columns}.items():
            stored.external_data.add(key=key, value=str(value))
        weights.append(stored)
        size_bytes += 4 * rows * columns
        return node("MatMul", features, stored.name)

    features = "tokens"
    for _ in range(LAYERS):
        queries, keys, values = (dense(features, WIDTH, WIDTH) for _ in range(3))
        attended = node("MatMul", node("Softmax", node("MatMul", queries, node("Transpose", keys))), values)
        features = node("Add", features, dense(attended, WIDTH, WIDTH))
        features = node("Add", features, dense(node("Gelu", dense(features, WIDTH, 4 * WIDTH)), 4 * WIDTH, WIDTH))
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, (TOKENS, WIDTH))] for name in ("tokens", features))
    graph = helper.make_graph(nodes, "transformer", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), folder / "transformer.onnx")
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(size_bytes)
    return folder / "transformer.onnx", size_bytes
