"""Says which of several models an error is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from npuperf.errors import ModelError


@contextmanager
def naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        if path is None or str(path) in str(error):
            raise
        raise ModelError(f"{path}: {error}") from None
