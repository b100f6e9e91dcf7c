"""Loads users' rules, from a file or from installed packages."""

import runpy
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from npuperf.errors import NpuperfError

ENTRY_POINT_GROUP = "npuperf.operators"
_SOURCES: list[bytes] = []


def load_plugin(path: str | Path) -> None:
    """Runs a Python file that registers operators. Its rules win over built-in and installed ones."""
    load_installed_plugins()
    try:
        runpy.run_path(str(path))
        _SOURCES.append(Path(path).read_bytes())
    except Exception as error:
        raise NpuperfError(f"the plugin {path} failed to load: {type(error).__name__}: {error}") from error


def plugin_sources() -> tuple[bytes, ...]:
    """The plugin files loaded so far, for processes that cannot see them."""
    return tuple(_SOURCES)


def load_plugin_sources(sources: Iterable[bytes]) -> None:
    load_installed_plugins()
    for source in sources:
        if source not in _SOURCES:
            exec(source, {"__name__": "npuperf_plugin"})
            _SOURCES.append(source)


@cache
def load_installed_plugins() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            raise NpuperfError(
                f"the installed plugin {entry.name} ({entry.value}) failed to load: {type(error).__name__}: {error}. "
                "Mend or uninstall it"
            ) from error
