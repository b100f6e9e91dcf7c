"""Quantities as people read them."""


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3f} s"
    return f"{seconds * 1e3:.3f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def size(size_bytes: float) -> str:
    return f"{size_bytes / 1024:,.2f} KiB" if size_bytes >= 1024 else f"{size_bytes:.0f} B"


def shape(dimensions: tuple[int, ...]) -> str:
    return "x".join(map(str, dimensions)) or "scalar"


def shortened(name: str, width: int) -> str:
    """Converters put what tells tensors apart at the end of their names."""
    return name if len(name) <= width else "..." + name[3 - width :]
