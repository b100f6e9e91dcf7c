"""The back ends, by the names that the key `backend` takes."""

from pkgutil import resolve_name

from npuperf.backends.backend import Backend
from npuperf.errors import ConfigError
from npuperf.hardware import Config
from npuperf.hardware.config import NO_NPU
from npuperf.ops.plugins import load_installed_plugins

# Text names one that is imported when it is first used.
_BACKENDS: dict[str, Backend | str] = {
    "blocks": "npuperf.backends.blocks.backend:BACKEND",
    "streaming": "npuperf.backends.streaming.backend:BACKEND",
    "coprocessor": "npuperf.backends.coprocessor.backend:BACKEND",
    NO_NPU: "npuperf.backends.no_npu:BACKEND",
}


def register_backend(name: str, backend: Backend) -> None:
    _BACKENDS[name.lower()] = backend


def backend_of(config: Config) -> Backend:
    load_installed_plugins()
    if (row := _BACKENDS.get(name := config.npu.design.backend)) is None:
        raise ConfigError(f"backend={name}: choose from {', '.join(_BACKENDS)}, or load the plugin that adds it")
    backend: Backend = resolve_name(row) if isinstance(row, str) else row
    return backend
