"""Which operators an accelerator takes."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from npuperf.hardware.part import Part

OperatorRules = Literal["ethos-u55", "ethos-u85", "generic"]
Kind = Annotated[str, StringConstraints(to_upper=True)]
# Vela also takes this one name without its underscore.
IgnoredKind = Annotated[Kind, AfterValidator(lambda kind: "ARG_MAX" if kind == "ARGMAX" else kind)]


class Support(Part):
    """What decides whether an operator runs on the accelerator or falls back to the CPU."""

    operator_rules: OperatorRules = Field(
        default="generic",
        description="The set of placement rules: ethos-u55 (also the U65), ethos-u85, or generic for any other design",
    )
    precisions: tuple[Literal["int4", "int8", "int16", "fp8", "fp16", "bf16"], ...] = Field(
        default=("int8", "int16"),
        min_length=1,
        description="Feature-map precisions that the accelerator computes in; those in `mac_rates` are added",
    )
    supported_operators: tuple[Kind, ...] | None = Field(
        default=None,
        description="If given, only operators of these kinds (TFLite builtin names) may run on the accelerator",
    )
    unsupported_operators: tuple[Kind, ...] = Field(
        default=(),
        description="Kinds of operator (TFLite builtin names) that always fall back to the CPU",
    )
    ignore_ops: tuple[IgnoredKind, ...] = Field(
        default=(),
        description="Kinds of operator (TFLite builtin names) that the compiler is told to leave on the CPU",
    )
