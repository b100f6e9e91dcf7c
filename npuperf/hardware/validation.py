"""How far estimates for a kind of hardware have been checked."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount


class Validation(Part):
    expected_error_percent: Amount | None = Field(
        None, description="The error that nine in ten validation runs stay within; left out if there were none"
    )
    validated_against: str = Field("", description="The measurements behind that figure, in a few words")
    board_checked: bool | None = Field(None, description="For a board: whether it was compared with measurements")
