"""A sweep's rows on disk. Each finished chunk is a file in OUTPUT.parts until all of them make up the output."""

import csv
import hashlib
import io
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.cost.arrays import Array
from npuperf.errors import NpuperfError
from npuperf.explore.columns import summary_types
from npuperf.explore.sweeping.job import REASON, SweepJob
from npuperf.explore.sweeping.ranking import Ranking
from npuperf.explore.sweeping.rows import Rows
from npuperf.explore.sweeping.space import Space
from npuperf.explore.sweeping.workers import Finished
from npuperf.hardware.dump import resolved_values
from npuperf.ops.plugins import plugin_sources
from npuperf.report.plain import csv_cell
from npuperf.report.sweep_parts import Parts

if TYPE_CHECKING:
    import pandas as pd


def _cells(values: NDArray[Any]) -> list[str]:
    """Most columns hold few distinct values, so each is spelt once."""
    if len(values) > 1 and (values == values[0]).all():
        return _cells(values[:1]) * len(values)
    plain = values.tolist()
    spelt = {}
    for value in dict.fromkeys(plain):
        if isinstance(value, str):
            cell = io.StringIO()
            csv.writer(cell, lineterminator="").writerow([csv_cell(value), ""])
            spelt[value] = cell.getvalue()[:-1]
        elif value == value:
            spelt[value] = repr(value)
    return [spelt.get(value, "") for value in plain]


def _csv_part(rows: Rows) -> bytes:
    columns = []
    for name, values in rows.columns.items():
        columns.append(cells := _cells(values))
        for index in np.flatnonzero(rows.is_missing(name)).tolist():
            cells[index] = ""
    lines = [_cells(np.array(list(rows.columns), object)), *zip(*columns, strict=True)]
    return "".join(",".join(line) + "\n" for line in lines).encode()


def _join_csv(parts: Iterator[bytes], output: BinaryIO) -> None:
    for index, part in enumerate(parts):
        header, _, body = part.partition(b"\n")
        output.write(body if index else header + b"\n" + body)


def _parquet_part(rows: Rows) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(name: str, values: NDArray[Any]) -> Any:
        is_missing = rows.is_missing(name)
        if values.dtype.kind == "O":
            return pa.array(np.where(is_missing, "", values), pa.string(), mask=is_missing)
        return pa.array(values, mask=is_missing | (values != values))

    part = io.BytesIO()
    pq.write_table(pa.table({name: column(name, values) for name, values in rows.columns.items()}), part)
    return part.getvalue()


def _join_parquet(parts: Iterator[bytes], output: BinaryIO) -> None:
    import pyarrow.parquet as pq

    tables = (pq.read_table(io.BytesIO(part)) for part in parts)
    first = next(tables)
    with pq.ParquetWriter(output, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


class _Format(NamedTuple):
    encode: Callable[[Rows], bytes]
    join: Callable[[Iterator[bytes], BinaryIO], None]


_FORMATS = {".csv": _Format(_csv_part, _join_csv), ".parquet": _Format(_parquet_part, _join_parquet)}


def _fingerprint(job: SweepJob, space: Space) -> str:
    """Differs whenever the rows or their ranking would."""
    configs = {name: (resolved_values(config), config.source.document) for name, config in job.configs.items()}
    asked = (
        space,
        job.requirements,
        job.goal,
        job.front_objectives,
        job.cpu_only,
        job.precision,
        job.sharing,
        job.across,
        [one.what_if for one in job.sources],
    )
    digest = hashlib.sha256(repr((version("npuperf"), configs, asked, plugin_sources())).encode())
    for graph in job.graphs:
        for operator in graph.operators:
            tensors = [tensor for tensor in operator.inputs + operator.outputs if tensor]
            digest.update(repr((graph.name, operator.kind, operator.attributes)).encode())
            digest.update(repr([(tensor.name, tensor.shape, tensor.dtype) for tensor in tensors]).encode())
            for values in (tensor.values() for tensor in tensors):
                digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()


class FileStore:
    def __init__(self, output: Path, job: SweepJob, space: Space, *, resume: bool) -> None:
        suffix = output.suffix.lower()
        if suffix not in _FORMATS or output.is_dir():
            raise NpuperfError(f"cannot write a sweep to {output}: name a .csv or .parquet file")
        if suffix == ".parquet" and not find_spec("pyarrow"):
            raise NpuperfError("Parquet needs pyarrow: install npuperf with its `parquet` extra, or write a .csv")
        self.output, self._format, self._resume = output, _FORMATS[suffix], resume
        self._headings = {csv_cell(name): name for name in job.across}
        self.encode = self._format.encode
        self._parts = Parts(output, _fingerprint(job, space))

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._disk():
            self._parts.acquire()
        try:
            self._parts.take_over(resume=self._resume)
            yield
        finally:
            self._parts.release()

    def finished(self) -> Collection[int]:
        return self._parts.chunks

    def keep(self, finished: Finished) -> None:
        self._parts.keep(finished)

    def ranking(self, chunk: int) -> Ranking:
        return self._parts.ranking(chunk)

    def scores(self, chunk: int) -> Array:
        return self._parts.scores(chunk)

    def close(self, *, is_complete: bool) -> None:
        """Writes the finished rows to the output. The parts stay until all are there."""
        with self._disk():
            if chunks := sorted(self._parts.chunks):
                draft = self._parts.folder / "joined"
                try:
                    with draft.open("wb") as file:
                        self._format.join(map(self._parts.rows, chunks), file)
                    draft.replace(self.output)
                finally:
                    draft.unlink(missing_ok=True)
            if is_complete:
                self._parts.clear()

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        if self.output.suffix.lower() == ".parquet":
            return pd.read_parquet(self.output)
        texts = {name: str for name, kind in summary_types().items() if kind.kind == "O"}
        with warnings.catch_warnings():
            # Before pandas 3.1 floats are read exactly only on request; since then the request is deprecated.
            warnings.filterwarnings("ignore", ".*float_precision")
            table = pd.read_csv(
                self.output,
                keep_default_na=False,
                na_values=[""],
                float_precision="round_trip",
                low_memory=False,
                dtype=texts,
            )
        return table.rename(columns=self._headings).fillna({REASON: "", "cpu_operator_types": ""})

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kept = f"; finished rows are in {self._parts.folder}, for --resume" if self._parts.chunks else ""
            raise NpuperfError(f"cannot write {self.output}: {error.strerror}{kept}") from None
