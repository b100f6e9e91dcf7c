"""What the parts of a hardware description have in common."""

from pydantic import BaseModel, ConfigDict


class Part(BaseModel):
    """A frozen, flat group of settings. Each field is one `.ini` key: its alias if it has one, else its name."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, allow_inf_nan=False, defer_build=True)
