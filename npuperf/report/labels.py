"""Short forms of long names that still tell them apart."""

import re
from collections import Counter
from collections.abc import Iterable


def short_labels(names: Iterable[str], width: int) -> dict[str, str]:
    """Converters join scopes with `/`, and put the names of fused layers after a `;`. The first is tried alone."""
    labels = {name: name for name in names}
    pending = [name for name in labels if len(name) > width]
    for pattern in (r"^[^;]*", r".*"):
        parts = {name: _parts(re.findall(pattern, name, re.DOTALL)[0]) for name in pending}
        sharers = Counter(part for own in parts.values() for part in own)
        tried = {name: _rarest(own, sharers, width) for name, own in parts.items()}
        uses = Counter((labels | tried).values())
        labels |= {name: label for name, label in tried.items() if uses[label] == 1}
        pending = [name for name, label in tried.items() if uses[label] > 1]
    return labels


def _parts(name: str) -> list[str]:
    return list(dict.fromkeys(re.split("[/;]", name)))


def _rarest(parts: list[str], sharers: Counter[str], width: int) -> str:
    """As many parts as fit, those that fewest names share first."""
    kept: set[str] = set()
    for part in sorted(parts, key=sharers.__getitem__):
        if not kept or len(_joined(parts, kept | {part})) <= width:
            kept.add(part)
    label = _joined(parts, kept)
    return label if len(label) <= width else f"{label[: width // 3]}...{label[width // 3 + 3 - width :]}"


def _joined(parts: list[str], kept: set[str]) -> str:
    return re.sub(r"(/?\0/?)+", "...", "/".join(part if part in kept else "\0" for part in parts))
