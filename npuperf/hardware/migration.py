"""Brings the keys of files that an earlier release may have written up to date. A file does not show its age."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")

# With what took each one's place.
RETIRED = {
    "overlap_loss": "kernels, DMA and their waits are timed one by one",
    "port_balance": "`AREA_pause_cycles` says when a memory answers nothing",
    "staging_bytes_per_cycle": "the `nominal_` keys steer weight staging",
    "min_kernel_steps": "`min_piece_steps` holds for every kind of kernel",
    "stream_occupancy": "the `_stream_bytes` keys give the bytes in flight",
}
RESIZE = "native_resize"
_SPLIT_FROM_RESIZE = ("native_transpose", "native_arg_max", "native_transposed_conv")


def canonical(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def is_from_first_release(names: Iterable[str]) -> bool:
    """It wrote every key of an NPU into resolved and calibrated files."""
    return RETIRED.keys() <= set(map(canonical, names))


def implied_by_resize(stated: Iterable[str]) -> list[str]:
    """The keys that `native_resize` once set too, and that are not stated beside it."""
    names = set(map(canonical, stated))
    return [name for name in _SPLIT_FROM_RESIZE if name not in names] if RESIZE in names else []


def migrated(entries: Mapping[str, T], where: str, notes: list[str]) -> dict[str, T]:
    """One section of an `.ini` file, or one table of a sweep's."""
    kept = without_retired(entries, where, notes)
    if implied := implied_by_resize(kept):
        notes.append(f"{where}: {RESIZE} is taken for {', '.join(implied)} too; state those to set them apart")
        kept |= dict.fromkeys(implied, next(value for name, value in kept.items() if canonical(name) == RESIZE))
    return kept


def without_retired(entries: Mapping[str, T], where: str, notes: list[str]) -> dict[str, T]:
    if is_from_first_release(entries):
        notes.append(
            f"{where} is from an earlier npuperf: {', '.join(RETIRED)} are retired, and its other timing constants "
            "have since been fitted again. To get those, start from a shipped config or calibrate again"
        )
    else:
        retired = (name for name in map(canonical, entries) if name in RETIRED)
        notes += (f"{where}: {name} is retired and has no effect: {RETIRED[name]}" for name in retired)
    return {name: value for name, value in entries.items() if canonical(name) not in RETIRED}
