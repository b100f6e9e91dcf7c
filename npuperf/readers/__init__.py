"""Model files to graphs. Nothing after this package knows the file format."""

import mmap
from collections.abc import Mapping
from pathlib import Path

from npuperf.errors import ModelError
from npuperf.graph import Graph, Shape
from npuperf.ops.plugins import load_installed_plugins
from npuperf.readers.binding import Binding
from npuperf.readers.identify import HEAD_BYTES, format_of

__all__ = ["read_model"]

# A smaller file is copied into memory, so that its graph outlives a change to the file.
_MAP_FROM_BYTES = 256 * 2**20


def read_model(
    path: str | Path, *, dims: Mapping[str, int] | None = None, input_shapes: Mapping[str, Shape] | None = None
) -> Graph:
    path = Path(path)
    load_installed_plugins()
    try:
        return _read(path, Binding(dims or {}, input_shapes or {}))
    except IsADirectoryError:
        raise ModelError(f"cannot read {path}: it is a folder. Pass a .tflite or .onnx file") from None
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def _read(path: Path, binding: Binding) -> Graph:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if format_of(path, head) == "onnx":
            from npuperf.readers.onnx_reader import read_onnx

            return read_onnx(head + file.read(), path, binding)
        is_large = path.stat().st_size >= _MAP_FROM_BYTES
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else head + file.read()
    # Each format's library is slow to import, so only the one that is needed is.
    from npuperf.readers.tflite_reader import read_tflite

    return read_tflite(data, path.stem, binding)
