"""Reads the text files that users write, and finds the shipped ones."""

from pathlib import Path
from typing import Any

from npuperf.errors import ConfigError

_PACKAGE = Path(__file__).parent
# A wheel has the configs inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
MAX_FILE_BYTES = 4 * 2**20


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over {MAX_FILE_BYTES // 2**20} MiB, too large for settings; check its name")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; pass a text file, saved as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def read_toml(path: Path, syntax_hint: str) -> dict[str, Any]:
    """Its top-level keys are in lower case, with `_` for `-`."""
    import tomllib

    try:
        written = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML ({error}): {syntax_hint}") from None
    entries: dict[str, Any] = {}
    for name, value in written.items():
        key = name.strip().lower().replace("-", "_")
        if key in entries:
            raise ConfigError(f"{path} sets {key} twice: keep one")
        entries[key] = value
    return entries
