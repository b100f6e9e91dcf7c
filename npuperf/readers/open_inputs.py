"""A model's inputs as it declares them, before any open dimension has a size."""

from mmap import mmap
from pathlib import Path

from npuperf.readers import parsed
from npuperf.readers.binding import Binding, Declared
from npuperf.readers.identify import HEAD_BYTES, format_of


def declared_inputs(data: bytes | mmap, path: Path, binding: Binding) -> dict[str, Declared]:
    match format_of(path, data[:HEAD_BYTES]):
        case "onnx":
            from npuperf.readers.onnx.reader import declared_onnx_inputs

            return declared_onnx_inputs(bytes(data))
        case "pt2":
            from npuperf.readers.torch.exported import declared_exported_inputs

            return declared_exported_inputs(data)
    return {
        tensor.name: [None if axis in tensor.dynamic_axes else size for axis, size in enumerate(tensor.shape)]
        for tensor in parsed(data, path, Binding(signature=binding.signature)).inputs
    }
