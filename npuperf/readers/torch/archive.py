"""The zip archive that torch.export.save writes: a graph in JSON, and each tensor's raw bytes."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import partial
from math import prod
from mmap import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Shape
from npuperf.readers import limits

Json = Mapping[str, Any]

SCHEMA_MAJOR = 8
SCHEMA_MINOR = 20
_DAMAGED = "it is a truncated or damaged archive. Download or export it again"
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
# Before PyTorch 2.8 the graph had this name.
_OLD_GRAPH = "serialized_exported_program.json"


class _Mapped(io.RawIOBase):
    """A large file as zipfile wants it, without a copy in memory."""

    def __init__(self, data: mmap) -> None:
        self._data = data

    def read(self, size: int | None = -1) -> bytes:
        return self._data.read(size)

    def seek(self, offset: int, whence: Any = io.SEEK_SET) -> int:
        self._data.seek(offset, whence)
        return self._data.tell()


class Archive:
    def __init__(self, data: bytes | mmap) -> None:
        self._json_bytes = self._json_values = 0
        try:
            self._zip = zipfile.ZipFile(_Mapped(data) if isinstance(data, mmap) else io.BytesIO(data))
        except _ZIP_DAMAGE:
            raise ModelError(_DAMAGED) from None
        # Every entry lies in one folder, which is named after the file.
        self._entries = {entry.filename.split("/", 1)[-1]: entry for entry in self._zip.infolist()}
        graphs = [name for name in self._entries if name.startswith("models/") or name == _OLD_GRAPH]
        if not graphs:
            raise ModelError("it holds no exported graph. Save the network with torch.export.save")
        chosen = "models/model.json" if "models/model.json" in graphs else graphs[0]
        self.program, method = self._json(chosen), chosen.removeprefix("models/").removesuffix(".json")
        self.notes = [f"the archive holds {len(graphs)} programs, and '{method}' is read"] if len(graphs) > 1 else []
        self._check_version(self.program["schema_version"])
        self._stored = {
            name: (f"data/{folder}/{payload['path_name']}", payload["tensor_meta"])
            for folder in ("weights", "constants")
            if (index := f"data/{folder}/{method}_{folder}_config.json") in self._entries
            for name, payload in self._json(index)["config"].items()
            if not payload["use_pickle"]
        }
        self._constants: dict[str, Constant] = {}

    def _check_version(self, version: Json) -> None:
        major, minor = version["major"], version["minor"]
        if major != SCHEMA_MAJOR:
            raise ModelError(
                f"it has version {major}.{minor} of the export schema, and version {SCHEMA_MAJOR} is read. "
                "Export it with PyTorch 2.9 to 2.15"
            )
        if minor > SCHEMA_MINOR:
            self.notes.append(f"its export schema, {major}.{minor}, is newer than {SCHEMA_MAJOR}.{SCHEMA_MINOR}")

    def _read(self, name: str) -> bytes:
        entry = self._entries[name]
        if entry.compress_type != zipfile.ZIP_STORED:
            remedy = "Pass the archive as torch.export.save wrote it, without compression"
            limits.check_size(entry.file_size, limits.MAX_UNPACKED_BYTES, f"its {name}, unpacked,", remedy)
        try:
            with self._zip.open(entry) as file:
                return file.read(entry.file_size)
        except _ZIP_DAMAGE:
            raise ModelError(_DAMAGED) from None

    def _json(self, name: str) -> Json:
        self._json_bytes += self._entries[name].file_size
        limits.check_size(self._json_bytes, limits.MAX_JSON_BYTES, "its JSON", "Export a part of the network")
        text = self._read(name)
        # Every value but the outermost follows one of these.
        self._json_values += sum(map(text.count, b",[{"))
        limits.check_count(self._json_values, limits.MAX_JSON_VALUES, "values in its JSON")
        try:
            document: Json = json.loads(text)
        except RecursionError:
            raise ModelError(_DAMAGED) from None
        return document

    def constant(self, name: str, dtype: DType, shape: Shape) -> Constant:
        """A parameter or buffer. One that is pickled, or was exported without data, has no values."""
        path, layout = self._stored.get(name, ("", {}))
        if path not in self._entries or not self._entries[path].file_size or dtype in (DType.OPAQUE, DType.FLOAT8):
            return Constant(None)
        offset, *strides = (int(size["as_int"]) for size in (layout["storage_offset"], *layout["strides"]))
        reach = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) + 1
        held = self._entries[path].file_size * 8 // dtype.bits
        if min((offset, *strides)) < 0 or reach > held or prod(shape) > held + limits.MAX_GROWN_ELEMENTS:
            raise ModelError(_DAMAGED)
        # Tied weights are one tensor under two names.
        key = repr((path, dtype, shape, offset, strides))
        return self._constants.setdefault(key, Constant(partial(self._values, path, dtype, shape, offset, strides)))

    def _values(self, path: str, dtype: DType, shape: Shape, offset: int, strides: list[int]) -> NDArray[Any]:
        stored, raw = np.dtype("uint16" if dtype is DType.BFLOAT16 else dtype.value), self._read(path)
        if len(raw) != self._entries[path].file_size:
            raise ModelError(_DAMAGED)
        steps = [stride * stored.itemsize if size > 1 else 0 for stride, size in zip(strides, shape, strict=True)]
        values: NDArray[Any] = np.ndarray(shape, stored, raw, offset * stored.itemsize, steps)
        return np.asarray(values.astype(np.uint32) << 16).view(np.float32) if dtype is DType.BFLOAT16 else values
