"""What a meter at a board's supply reads, and how the board is used."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import BatteryEnergy, CountOrZero, Hertz, PerSecond, Watts


class Power(Part):
    """What an external memory adds is that memory's own key, as in `OffChipFlash_power`."""

    idle_watts: Watts | None = Field(None, alias="idle_power", description="What the board draws while it is awake")
    sleep_watts: Watts | None = Field(
        None, alias="sleep_power", description="What it draws between invokes; `idle_power` if left out"
    )
    npu_watts: Watts | None = Field(None, alias="npu_power", description="What the NPU adds while it works")
    cpu_watts: Watts | None = Field(None, alias="cpu_power", description="What the CPU adds while it runs operators")
    clock_hz: Hertz | None = Field(
        None, alias="power_clock", description="The `core_clock` at which those hold; any, if left out"
    )
    power_measured_at: str = Field("", description="What the meter included, such as the whole board at its socket")
    power_readings: CountOrZero | None = Field(None, description="How many readings stand behind these figures")
    rate_hz: PerSecond | None = Field(None, alias="rate", description="Invokes a second; flat out if left out")
    battery_joules: BatteryEnergy | None = Field(
        None, alias="battery", description="The battery's usable energy, as 2Wh or 500mAh@3.7V"
    )
