"""Writes results so that a reader finds either the whole file or the old one."""

import errno
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from npuperf.errors import NpuperfError


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Every file is complete on disk before any takes its place."""
    drafts = {path: path.with_name(f".npuperf-{os.getpid()}-{number}") for number, path in enumerate(contents)}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            # A folder in the way, or too long a name, would otherwise show only after other files were replaced.
            if path.is_dir():
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            drafts[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise NpuperfError(f"cannot write {path}: {error.strerror}; choose a writable folder with free space") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
