"""Model files to graphs. Nothing after this package knows the file format."""

import mmap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from npuperf.errors import ModelError
from npuperf.graph import Graph, Shape
from npuperf.graph.cutting import ended_at
from npuperf.ops.plugins import load_installed_plugins
from npuperf.readers.binding import Binding
from npuperf.readers.identify import HEAD_BYTES, Format, format_of
from npuperf.readers.in_memory import ONNX_PATH, as_file, is_onnx_model

__all__ = ["opened", "parsed", "read_model"]

# A smaller file is copied into memory, so that its graph outlives a change to the file.
_MAP_FROM_BYTES = 256 * 2**20


def read_model(
    model: object,
    *,
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, Shape] | None = None,
    signature: str | None = None,
    outputs: Sequence[str] = (),
    debug_db: str | Path | None = None,
    example_inputs: object = None,
) -> Graph:
    """`model` is a path, or one of the objects that `in_memory` knows."""
    graph = _read(model, Binding.of(dims, input_shapes, signature, outputs), example_inputs)
    if debug_db is None:
        return graph
    from npuperf.readers.debug_database import with_source_names

    return with_source_names(graph, debug_db)


def _read(model: object, binding: Binding, example_inputs: object) -> Graph:
    if is_onnx_model(model):
        from npuperf.readers.onnx.reader import read_onnx

        load_installed_plugins()
        _check_signature(binding, "onnx")
        return ended_at(read_onnx(model, ONNX_PATH, binding), binding.outputs)
    with opened(model, example_inputs) as (data, path):
        return parsed(data, path, binding)


@contextmanager
def opened(model: object, example_inputs: object = None) -> Iterator[tuple[bytes | mmap.mmap, Path]]:
    """A model's bytes and its path. An error about a file names it."""
    load_installed_plugins()
    if not isinstance(model, str | PathLike):
        yield as_file(model, example_inputs)
        return
    path = Path(model)
    try:
        with path.open("rb") as file:
            is_large = path.stat().st_size >= _MAP_FROM_BYTES
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
        yield data, path
    except IsADirectoryError:
        raise ModelError(f"cannot read {path}: it is a folder. Pass a .tflite or .onnx file") from None
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def _check_signature(binding: Binding, file_format: Format) -> None:
    if binding.signature and file_format in ("onnx", "pt2", "tosa"):
        kind = "an ONNX model" if file_format == "onnx" else f"a .{file_format} file"
        raise ModelError(f"{kind} has no signatures: leave out --signature")


def parsed(data: bytes | mmap.mmap, path: Path, binding: Binding) -> Graph:
    return ended_at(_whole(data, path, binding), binding.outputs)


def _whole(data: bytes | mmap.mmap, path: Path, binding: Binding) -> Graph:
    """Each format's library is slow to import, so only the one that is needed is."""
    file_format = format_of(path, data[:HEAD_BYTES])
    _check_signature(binding, file_format)
    match file_format:
        case "onnx":
            from npuperf.readers.onnx.reader import read_onnx

            return read_onnx(bytes(data), path, binding)
        case "pt2":
            from npuperf.readers.torch.exported import read_exported

            return read_exported(data, path.stem, binding)
        case "pte":
            from npuperf.readers.torch.program import read_program

            return read_program(data, path, binding)
        case "tosa":
            from npuperf.readers.tosa.reader import read_tosa

            return read_tosa(data, path.stem, binding)
        case "c":
            from npuperf.readers.c_array import model_in

            return _whole(model_in(data), path, binding)
    from npuperf.readers.tflite.reader import read_tflite

    return read_tflite(data, path.stem, binding)
