"""The folder in which a sweep keeps its finished chunks. One sweep holds it at a time."""

import io
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from filelock import FileLock, Timeout

from npuperf.cost.arrays import Array
from npuperf.errors import NpuperfError
from npuperf.explore.sweeping.ranking import Ranking
from npuperf.explore.sweeping.workers import Finished
from npuperf.report.files import write_files


class Parts:
    """A part is a zip file, whose checksums show whether it is whole. Its label names its sweep and its chunk."""

    def __init__(self, output: Path, fingerprint: str) -> None:
        self.folder = output.with_name(f"{output.name}.parts")
        self.chunks: set[int] = set()
        self._output, self._fingerprint = output, fingerprint
        # The system frees the lock of a process that dies.
        self._lock = FileLock(self.folder / "lock", timeout=0)

    def acquire(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise NpuperfError(f"another sweep is writing {self._output}: wait, or choose another --output") from None

    def release(self) -> None:
        """The folder goes too, unless it holds parts."""
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()
        self._lock.release()
        with suppress(OSError):
            self.folder.rmdir()

    def take_over(self, *, resume: bool) -> None:
        """Counts the whole parts of an earlier run as finished. A damaged one is left to be computed again."""
        for path in self.folder.glob("*.part"):
            if not (label := _label_if_whole(path)):
                continue
            fingerprint, chunk = label
            if not resume:
                raise NpuperfError(
                    f"{self.folder} holds an unfinished sweep: add --resume, or delete it to start again"
                )
            if fingerprint != self._fingerprint:
                raise NpuperfError(f"{self.folder} is from another sweep: delete it, or choose another --output")
            if path == self._file(chunk):
                self.chunks.add(chunk)

    def clear(self) -> None:
        for path in self.folder.iterdir():
            if path.name != "lock":
                path.unlink()

    def keep(self, finished: Finished) -> None:
        arrays, content = io.BytesIO(), io.BytesIO()
        np.savez(arrays, scores=finished.scores, **asdict(finished.ranking))
        with ZipFile(content, "w") as part:
            part.writestr("label", f"{self._fingerprint} {finished.chunk}")
            part.writestr("rows", finished.encoded)
            part.writestr("arrays", arrays.getvalue())
        write_files({self._file(finished.chunk): content.getvalue()})
        self.chunks.add(finished.chunk)

    def rows(self, chunk: int) -> bytes:
        return self._member(chunk, "rows")

    def ranking(self, chunk: int) -> Ranking:
        return Ranking(**{name: values for name, values in self._arrays(chunk).items() if name != "scores"})

    def scores(self, chunk: int) -> Array:
        return self._arrays(chunk)["scores"]

    def _file(self, chunk: int) -> Path:
        return self.folder / f"{chunk}.part"

    def _arrays(self, chunk: int) -> dict[str, np.ndarray]:
        return dict(np.load(io.BytesIO(self._member(chunk, "arrays"))))

    def _member(self, chunk: int, name: str) -> bytes:
        try:
            with ZipFile(self._file(chunk)) as part:
                return part.read(name)
        # Damage to a zip file shows as errors of many kinds.
        except Exception:
            raise NpuperfError(f"{self._file(chunk)} is lost or damaged: add --resume to compute it again") from None


def _label_if_whole(path: Path) -> tuple[str, int] | None:
    with suppress(Exception), ZipFile(path) as part:
        label, _, _ = map(part.read, ("label", "rows", "arrays"))
        fingerprint, chunk = label.decode().split()
        return fingerprint, int(chunk)
    return None
