"""Lets files and flags that were written for an earlier release keep working."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount, Count, PositiveShare, Share

if TYPE_CHECKING:
    from npuperf.hardware.ini import Section, Setting


class Retired(Part):
    """Keys that are still read, and change nothing. Each description says what took the key's place."""

    overlap_loss: Share | None = Field(None, description="Kernels, DMA and their waits are timed one by one")
    port_balance: Share | None = Field(None, description="`AREA_pause_cycles` says when a memory answers nothing")
    staging_bytes_per_cycle: Amount | None = Field(None, description="The `nominal_` keys steer weight staging")
    min_kernel_steps: Count | None = Field(None, description="`min_piece_steps` holds for every kind of kernel")
    stream_occupancy: PositiveShare | None = Field(
        None, description="The `_stream_bytes` keys give the bytes in flight"
    )


# A key that once switched several things also sets the keys that were split from it, unless they are stated beside it.
SPLIT_KEYS: Mapping[str, tuple[str, ...]] = {
    "native_resize": ("native_transpose", "native_arg_max", "native_transposed_conv")
}


def with_split_keys(layer: Mapping[str, "Setting"]) -> dict[str, "Setting"]:
    return {new: layer[old] for old, parts in SPLIT_KEYS.items() if old in layer for new in parts} | dict(layer)


def upgraded(section: "Section", notes: list[str]) -> "Section":
    """The first release wrote every key of an NPU into resolved and calibrated files.

    Such a section keeps its values, and takes the keys that are newer than it from the shipped NPU of its name.
    """
    if section.inherit or not section.settings.keys() >= Retired.model_fields.keys():
        return section
    settings = {key: setting for key, setting in section.settings.items() if key not in Retired.model_fields}
    notes.append(
        f"{section.file} is from an earlier npuperf: {', '.join(Retired.model_fields)} are retired, and its other "
        "timing constants have since been fitted again. To get those, start from a shipped config or calibrate again"
    )
    return section._replace(settings=settings, extends_shipped=True)


def retirement_notes(settings: Mapping[str, "Setting"]) -> list[str]:
    retired = Retired.model_fields.items()
    return [f"{key} is retired and has no effect. {info.description}" for key, info in retired if key in settings]
