"""Model files to graphs. Nothing after this package knows the file format."""

from collections.abc import Mapping
from pathlib import Path

from npuperf.errors import ModelError
from npuperf.graph import Graph, Shape
from npuperf.readers.tflite_reader import read_tflite

__all__ = ["read_model"]


def read_model(
    path: str | Path, *, dims: Mapping[str, int] | None = None, input_shapes: Mapping[str, Shape] | None = None
) -> Graph:
    path = Path(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    return read_tflite(data, path.stem)
