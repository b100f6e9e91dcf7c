"""The list of shipped configs."""

from itertools import takewhile
from textwrap import fill

from npuperf.hardware.ini import DEFAULTS, SECTION_KINDS, read_document, shipped_files


def catalogue_text() -> str:
    lines = []
    for path in shipped_files():
        document = read_document(path)
        defaults = document.get(DEFAULTS)
        heading = takewhile(lambda line: line.startswith(";"), path.read_text(encoding="utf-8").splitlines())
        lines += [path.name, _wrapped(" ".join(line.lstrip("; ") for line in heading), "  ")]
        for key, kind in SECTION_KINDS.items():
            default = defaults.settings[key].value if defaults and key in defaults.settings else None
            names = document.names(kind) or ([str(default)] if default else [])
            if names:
                lines.append(
                    _wrapped(
                        f"{key}: " + ", ".join(f"{name}*" if name == default else name for name in names), "      "
                    )
                )
        lines.append("")
    return "\n".join([*lines, "* is the file's default. `npuperf configs FILE` prints one with every key resolved."])


def _wrapped(text: str, hanging: str) -> str:
    return fill(text, 100, initial_indent="  ", subsequent_indent=hanging, break_on_hyphens=False)
