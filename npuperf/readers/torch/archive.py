"""The zip archive that torch.export.save writes: a graph in JSON, and each tensor's raw bytes."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Shape
from npuperf.readers.limits import MAX_GROWN_ELEMENTS

Json = Mapping[str, Any]

SCHEMA_MAJOR = 8
SCHEMA_MINOR = 20
_MAX_JSON_BYTES = 2**29
_DAMAGED = "it is a truncated or damaged archive. Download or export it again"
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
# Before PyTorch 2.8 the graph had this name.
_OLD_GRAPH = "serialized_exported_program.json"


class Archive:
    def __init__(self, data: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _ZIP_DAMAGE:
            raise ModelError(_DAMAGED) from None
        # Every entry lies in one folder, which is named after the file.
        self._entries = {entry.filename.split("/", 1)[-1]: entry for entry in self._zip.infolist()}
        graphs = [name for name in self._entries if name.startswith("models/") or name == _OLD_GRAPH]
        if not graphs:
            raise ModelError("it holds no exported graph. Save the network with torch.export.save")
        chosen = "models/model.json" if "models/model.json" in graphs else graphs[0]
        self.program, method = self._json(chosen), chosen.removeprefix("models/").removesuffix(".json")
        self.notes = [f"the archive holds {len(graphs)} programs, and '{method}' is read"] * (len(graphs) > 1)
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
                "Export it with PyTorch 2.9 to 2.13"
            )
        if minor > SCHEMA_MINOR:
            self.notes.append(f"its export schema, {major}.{minor}, is newer than {SCHEMA_MAJOR}.{SCHEMA_MINOR}")

    def _read(self, name: str) -> bytes:
        try:
            return self._zip.read(self._entries[name])
        except _ZIP_DAMAGE:
            raise ModelError(_DAMAGED) from None

    def _json(self, name: str) -> Json:
        if self._entries[name].file_size > _MAX_JSON_BYTES:
            raise ModelError(f"its {name} is over 512 MiB, which is the limit. Export a part of the network")
        try:
            document: Json = json.loads(self._read(name))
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
        if min((offset, *strides)) < 0 or reach > held or prod(shape) > held + MAX_GROWN_ELEMENTS:
            raise ModelError(_DAMAGED)
        # Tied weights are one tensor under two names.
        key = repr((path, dtype, shape, offset, strides))
        return self._constants.setdefault(key, Constant(partial(self._values, path, dtype, shape, offset, strides)))

    def _values(self, path: str, dtype: DType, shape: Shape, offset: int, strides: list[int]) -> NDArray[Any]:
        stored, raw = np.dtype("uint16" if dtype is DType.BFLOAT16 else dtype.value), self._read(path)
        if len(raw) != self._entries[path].file_size:
            raise ModelError(_DAMAGED)
        steps = [stride * stored.itemsize * (size > 1) for stride, size in zip(strides, shape, strict=True)]
        values: NDArray[Any] = np.ndarray(shape, stored, raw, offset * stored.itemsize, steps)
        return np.asarray(values.astype(np.uint32) << 16).view(np.float32) if dtype is DType.BFLOAT16 else values
