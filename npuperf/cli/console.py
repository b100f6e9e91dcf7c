"""What every command shares: exit statuses, and messages on stderr."""

import sys
from collections.abc import Iterable
from pathlib import Path

from npuperf.report.plain import printable

REQUIREMENT_NOT_MET = 1
BAD_INPUT = 2
INTERRUPTED = 130


def note(message: str) -> None:
    print(f"note: {printable(message)}", file=sys.stderr)


def note_stale(paths: Iterable[Path]) -> None:
    """For files that an earlier run wrote beside those that this one has replaced."""
    for path in filter(Path.exists, paths):
        note(f"{path} is from an earlier run, and may not match the new files: write it again, or delete it")


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def fail(message: str) -> None:
    print(f"failed: {printable(message)}", file=sys.stderr)


def complain(error: Exception) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)
