"""What every command shares: exit statuses, and messages on stderr."""

import sys

from npuperf.report.plain import printable

REQUIREMENT_NOT_MET = 1
BAD_INPUT = 2
INTERRUPTED = 130


def note(message: str) -> None:
    print(f"note: {printable(message)}", file=sys.stderr)


def fail(message: str) -> None:
    print(f"failed: {printable(message)}", file=sys.stderr)


def complain(error: Exception) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)
