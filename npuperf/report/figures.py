"""Quantities as people read them."""

from npuperf.explore.column_units import BYTES, SECONDS, unit_of
from npuperf.report.plain import printable


def duration(seconds: float) -> str:
    return SECONDS.text(seconds)


def size(size_bytes: float) -> str:
    return BYTES.text(size_bytes)


def figure(column: str, value: object) -> str:
    """A cell of any column, with its unit."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value != value:
        return "unknown"
    return unit_of(column).text(value) if isinstance(value, int | float) else printable(str(value))


def shape(dimensions: tuple[int, ...]) -> str:
    return "x".join(map(str, dimensions)) or "scalar"


def shortened(name: str, width: int) -> str:
    """Converters put what tells tensors apart at the end of their names."""
    return name if len(name) <= width else "..." + name[3 - width :]
