"""Keeps a command going when it cannot print, so that its files are still written and its status is still true."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from npuperf.cli.console import BAD_INPUT, complain
from npuperf.errors import NpuperfError


class _Guarded:
    """A stream that remembers its first error, and drops what is written after it."""

    def __init__(self, stream: TextIO | None) -> None:
        # Python gives no stream for a descriptor that was closed at the start.
        self._stream = stream or io.StringIO()
        self.error: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            self.error = self.error or error
            # What is still buffered would fail again when Python exits.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())

    @property
    def has_lost_output(self) -> bool:
        """A reader that has gone, as `head` does, wanted no more. Windows reports that as an invalid argument."""
        gone = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
        return self.error is not None and self.error.errno not in gone


@contextmanager
def guarded_streams() -> Iterator[None]:
    out, err = _Guarded(sys.stdout), _Guarded(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        except SystemExit:
            out.flush()
            if out.error and out.has_lost_output:
                complain(NpuperfError(f"cannot write to standard output: {out.error.strerror}; send it elsewhere"))
            err.flush()
            if out.has_lost_output or err.has_lost_output:
                sys.exit(BAD_INPUT)
            raise
