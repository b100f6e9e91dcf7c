"""The errors that bad input raises. Each message is one line that names the cause and the fix."""

import difflib
from collections.abc import Iterable


class NpuperfError(Exception):
    """Input that npuperf cannot work with. The command line prints it and exits with status 2."""


class ModelError(NpuperfError):
    """A model that cannot be read or understood."""


class ConfigError(NpuperfError):
    """A hardware description, or another file of settings, that is missing, malformed or impossible."""


def closest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name to suggest for a misspelt one."""
    spellings = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None
