"""A sweep's rows on disk. Each finished chunk is a file in OUTPUT.parts until all of them make up the output."""

import csv
import hashlib
import io
import shutil
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuperf.errors import NpuperfError
from npuperf.explore.columns import summary_types
from npuperf.explore.sweeping.job import REASON, Job, Rows
from npuperf.explore.sweeping.ranking import Ranking
from npuperf.explore.sweeping.space import Space
from npuperf.explore.sweeping.workers import Finished
from npuperf.hardware.dump import resolved_values
from npuperf.ops.plugins import plugin_sources
from npuperf.report.files import write_files
from npuperf.report.plain import csv_cell

if TYPE_CHECKING:
    import pandas as pd


def _cells(values: NDArray[Any]) -> list[str]:
    """Most columns hold few distinct values, so each is spelt once."""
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
    invalid = np.flatnonzero(~rows.is_valid).tolist()
    columns = []
    for name, values in rows.columns.items():
        columns.append(cells := _cells(values))
        for index in () if name in rows.labels else invalid:
            cells[index] = ""
    lines = [list(rows.columns), *zip(*columns, strict=True)]
    return "".join(",".join(line) + "\n" for line in lines).encode()


def _join_csv(parts: Sequence[Path], output: BinaryIO) -> None:
    for index, part in enumerate(parts):
        header, _, body = part.read_bytes().partition(b"\n")
        output.write(body if index else header + b"\n" + body)


def _parquet_part(rows: Rows) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(name: str, values: NDArray[Any]) -> Any:
        is_missing = ~rows.is_valid & (name not in rows.labels)
        if values.dtype.kind == "O":
            return pa.array(np.where(is_missing, "", values), pa.string(), mask=is_missing)
        return pa.array(values, mask=is_missing | (values != values))

    part = io.BytesIO()
    pq.write_table(pa.table({name: column(name, values) for name, values in rows.columns.items()}), part)
    return part.getvalue()


def _join_parquet(parts: Sequence[Path], output: BinaryIO) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(output, pq.read_schema(parts[0])) as writer:
        for part in parts:
            writer.write_table(pq.read_table(part))


class _Format(NamedTuple):
    encode: Callable[[Rows], bytes]
    join: Callable[[Sequence[Path], BinaryIO], None]


_FORMATS = {".csv": _Format(_csv_part, _join_csv), ".parquet": _Format(_parquet_part, _join_parquet)}


def _fingerprint(job: Job, space: Space) -> str:
    """Differs whenever the rows or their ranking would."""
    configs = {name: (resolved_values(config), config.source.document) for name, config in job.configs.items()}
    asked = (space, job.requirements, job.goal, job.front_objectives, job.cpu_only)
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
    def __init__(self, output: Path, job: Job, space: Space, *, resume: bool) -> None:
        suffix = output.suffix.lower()
        if suffix not in _FORMATS or output.is_dir():
            raise NpuperfError(f"cannot write a sweep to {output}: name a .csv or .parquet file")
        if suffix == ".parquet" and not find_spec("pyarrow"):
            raise NpuperfError("Parquet needs pyarrow: install npuperf with its `parquet` extra, or write a .csv")
        self.output, self.folder, self._format = output, output.with_name(f"{output.name}.parts"), _FORMATS[suffix]
        self.encode = self._format.encode
        mark, fingerprint = self.folder / "fingerprint", _fingerprint(job, space)
        if self.finished():
            if not resume:
                raise NpuperfError(
                    f"{self.folder} holds an unfinished sweep: add --resume, or delete it to start again"
                )
            with self._disk():
                if mark.read_text(encoding="ascii") != fingerprint:
                    raise NpuperfError(f"{self.folder} is from another sweep: delete it, or choose another --output")
        write_files({mark: fingerprint})

    def _file(self, chunk: int, suffix: str) -> Path:
        return self.folder / f"{chunk}.{suffix}"

    def finished(self) -> Collection[int]:
        return sorted(int(path.stem) for path in self.folder.glob("[0-9]*.npz"))

    def keep(self, finished: Finished) -> None:
        ranking = io.BytesIO()
        np.savez(ranking, **asdict(finished.ranking))
        # The ranking takes its place last, and so marks the chunk as finished.
        write_files(
            {
                self._file(finished.chunk, "rows"): finished.encoded,
                self._file(finished.chunk, "npz"): ranking.getvalue(),
            }
        )

    def ranking(self, chunk: int) -> Ranking:
        with self._disk(), np.load(self._file(chunk, "npz")) as arrays:
            return Ranking(**arrays)

    def close(self, *, is_complete: bool) -> None:
        """Writes the finished rows to the output. The parts stay until all are there."""
        with self._disk():
            if parts := [self._file(chunk, "rows") for chunk in self.finished()]:
                draft = self.folder / "joined"
                with draft.open("wb") as file:
                    self._format.join(parts, file)
                draft.replace(self.output)
            if is_complete or not parts:
                shutil.rmtree(self.folder)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        if self.output.suffix.lower() == ".parquet":
            return pd.read_parquet(self.output)
        texts = {name: str for name, kind in summary_types().items() if kind.kind == "O"} | {REASON: str}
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
        return table.fillna({REASON: "", "cpu_operator_types": ""})

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NpuperfError(
                f"cannot write {self.output}: {error.strerror}; finished rows are in {self.folder}, for --resume"
            ) from None
