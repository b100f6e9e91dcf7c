"""How far estimates for a kind of hardware have been checked."""

from enum import StrEnum

from pydantic import Field, field_validator

from npuperf.hardware.part import Part
from npuperf.hardware.system import Area
from npuperf.hardware.units import Amount, Bytes, CountOrZero

# Raised in each release that times the same commands differently, since a calibration's error then no longer holds.
TIMING_MODEL = 3


class WorkKind(StrEnum):
    """Work that takes a path of its own through an NPU, so that measurements of other work say little about it."""

    # Types. The first kind that applies to a pass is the one that reports name.
    INT16 = "16-bit"
    INT32 = "32-bit"
    FLOAT = "floating-point"
    NARROW_WEIGHTS = "narrow-weight"
    SPARSE = "sparse"
    # Ways to walk a layer.
    BATCHED = "batched"
    DILATED = "dilated"
    UPSCALING = "upscaling"
    TRANSPOSING = "transposing"
    # Layers.
    CONVOLUTION = "convolution"
    POINTWISE = "pointwise"
    DEPTHWISE = "depthwise"
    DENSE = "dense"
    MATMUL = "matmul"
    RECURRENT = "recurrent"
    POOLING = "pooling"
    ELEMENTWISE = "elementwise"
    SOFTMAX = "softmax"
    COPYING = "copying"
    # Feature maps in external memory.
    SPILLING = "spilling"
    HOST_OVERHEAD = "host-overhead"


class Coverage(Part):
    """What an NPU's measured runs leave open. These only ever widen the expected error."""

    unmeasured_work: tuple[WorkKind, ...] = Field(
        (), description="Kinds of work that took a real share of no measured run"
    )
    most_map_bytes: Bytes | None = Field(None, description="The largest feature maps that took a real share of a run")
    most_layer_weight_bytes: Bytes | None = Field(None, description="The same for the weights of a layer")
    most_sram_latency: Amount | None = Field(None, description="The longest latency of the SRAM in those runs")
    most_external_latency: Amount | None = Field(None, description="The same for the other memories")
    least_sram_scale: Amount | None = Field(None, description="The lowest clock scale of the SRAM in those runs")
    least_external_scale: Amount | None = Field(None, description="The same for the other memories")
    plan_error_percent: Amount | None = Field(
        None, description="How far a plan's cycles are from those of the compiled file, for nine in ten networks"
    )
    export_error_percent: Amount | None = Field(None, description="The same for a PyTorch export or a TOSA graph")


class Validation(Part):
    expected_error_percent: Amount | None = Field(
        None, description="The error that nine in ten validation runs stay within; left out if there were none"
    )
    validated_against: str = Field("", description="The measurements behind that figure, in a few words")
    sram_error_percent: Amount | None = Field(
        None, description="How far the least arena is from the compiler's, for nine in ten networks"
    )
    constants_error_percent: Amount | None = Field(None, description="The same for the size of the NPU's constants")
    board_checked: bool | None = Field(None, description="For a board: whether it was compared with measurements")
    validated_runs: CountOrZero | None = Field(None, description="For a board: how many runs it was checked on")
    mean_error_percent: Amount | None = Field(None, description="Their mean error, each network family left out")
    validated_memories: tuple[str, ...] = Field(
        (), description="Where those runs had arena+constants, as `Sram+Dram`; empty if the error holds anywhere"
    )
    timing_model: CountOrZero | None = Field(None, description="For a calibration: the version of the timing model")

    @property
    def is_outdated(self) -> bool:
        """The first two releases wrote no version. Their calibrations are known by how they speak of the runs."""
        if self.timing_model is None:
            return self.validated_against.startswith("your ") and self.validated_against.endswith("of the fit in turn")
        return self.timing_model != TIMING_MODEL

    @field_validator("validated_memories")
    @classmethod
    def _are_pairs(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        if not set(pairs) <= {f"{arena}+{constants}" for arena in Area for constants in Area}:
            raise ValueError("write the arena's memory, a plus and the constants' memory, as in Sram+OffChipFlash")
        return pairs
