"""Numbers as people write them: `512KiB`, `400MHz`, `5ms`, `1e9`."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema

Units = Mapping[str, Decimal | int]

BYTES: dict[str, int] = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "kB": 10**3, "MB": 10**6, "GB": 10**9}
HERTZ: Units = {"Hz": 1, "kHz": 10**3, "MHz": 10**6, "GHz": 10**9}
SECONDS: Units = {"s": 1, "ms": Decimal("1e-3"), "us": Decimal("1e-6"), "μs": Decimal("1e-6"), "ns": Decimal("1e-9")}
BYTES_PER_SECOND: Units = {f"{name}/s": size for name, size in (BYTES | {"TB": 10**12}).items()}
CYCLES: Units = {"cycle": 1, "cycles": 1}
PER_SECOND: Units = {"Hz": 1, "kHz": 1000, "fps": 1}


def _with_small_prefixes(symbol: str, size: int = 1) -> dict[str, Decimal]:
    powers = {"": 0, "m": -3, "u": -6, "μ": -6, "n": -9}
    return {prefix + symbol: size * Decimal(10) ** power for prefix, power in powers.items()}


WATTS, JOULES, AMPERES, VOLTS = map(_with_small_prefixes, "WJAV")
_STORED_ENERGY = JOULES | _with_small_prefixes("Wh", 3600)
_CHARGE = _with_small_prefixes("Ah", 3600)

# Far above any hardware, and low enough that products of settings stay finite.
LARGEST = 2**48
SMALLEST = 1e-9

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*([^\W\d][\w/]*|%|)", re.IGNORECASE)


def quantity(text: str, units: Units) -> float:
    """The number in `text`, in the base unit of `units`."""
    if re.search(r"\d,\d", text):
        raise ValueError("a comma could mark decimals or thousands; write a point for decimals, and no other marks")
    match = _QUANTITY.fullmatch(text.strip())
    factors = {"": 1} | {name.casefold(): factor for name, factor in units.items()}
    if not match or match[2].casefold() not in factors:
        raise ValueError("expected a number" + (f", with or without a unit ({', '.join(units)})" if units else ""))
    value = float(Decimal(match[1]) * factors[match[2].casefold()])
    if not math.isfinite(value):
        raise ValueError("the number is too large")
    return value


def _reads(units: Units) -> Callable[[object], object]:
    return lambda value: quantity(value, units) if isinstance(value, str) else value


@dataclass(frozen=True)
class Duration:
    """A latency that is stated as a time, and not in cycles."""

    seconds: float

    def __str__(self) -> str:
        return f"{self.seconds * 1e9:.12g}ns"


def as_duration(value: object) -> Duration | None:
    """None unless the value has a unit of time."""
    if isinstance(value, str) and (match := _QUANTITY.fullmatch(value.strip())) and match[2].casefold() in SECONDS:
        value = Duration(quantity(value, SECONDS))
    if isinstance(value, Duration) and not 0 <= value.seconds <= 1:
        raise ValueError("a latency should be between 0 and 1s")
    return value if isinstance(value, Duration) else None


def _bandwidth(value: object) -> object:
    if isinstance(value, str) and "b/s" in value and value != value.lower():
        raise ValueError("a small b stands for bits; give bytes, as in 12.8GB/s")
    number = _reads(BYTES_PER_SECOND)(value)
    if isinstance(number, int | float) and 0 < number < 1000 and "/" not in str(value):
        raise ValueError("that is only so many bytes a second; add a unit, as in 12.8GB/s")
    return number


def at_a_voltage(text: str, units: Units, electric_units: Units, examples: str) -> float:
    """Power or energy, as such or as current or charge at a voltage. A bare number could be any of them."""
    amount, is_electric, voltage = text.partition("@")
    try:
        if re.search(r"[^\W\d]\s*$", amount) or float(amount) == 0:
            return quantity(amount, electric_units) * quantity(voltage, VOLTS) if is_electric else quantity(text, units)
    except ValueError as error:
        if "comma" in str(error):
            raise
    raise ValueError(f"expected a number with its unit, and a voltage for a current or a charge, as in {examples}")


def _watts(value: object) -> object:
    return at_a_voltage(value, WATTS, AMPERES, "110mW or 33mA@3.3V") if isinstance(value, str) else value


def _battery(value: object) -> object:
    return at_a_voltage(value, _STORED_ENERGY, _CHARGE, "2Wh or 500mAh@3.7V") if isinstance(value, str) else value


def _extents(value: object) -> object:
    return [extent.strip() for extent in value.lower().split("x")] if isinstance(value, str) else value


def _read_by(read: Callable[[object], object], schema: Callable[..., CoreSchema], **limits: float) -> GetPydanticSchema:
    """As `Field(**limits)` with a `BeforeValidator`. Pydantic is slow to work those out for each of 200 keys."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_before_validator_function(read, schema(**limits)))


def _whole(least: int, most: int, units: Units) -> GetPydanticSchema:
    return _read_by(_reads(units), core_schema.int_schema, ge=least, le=most)


def _real(least: float, most: float, units: Units) -> GetPydanticSchema:
    return _read_by(_reads(units), core_schema.float_schema, ge=least, le=most)


Bytes = Annotated[int, _whole(0, LARGEST, BYTES)]
PositiveBytes = Annotated[int, _whole(1, 2**32, BYTES)]
Hertz = Annotated[float, _real(1, LARGEST, HERTZ)]
Seconds = Annotated[float, _real(0, LARGEST, SECONDS)]
Cycles = Annotated[float, _real(0, 10**9, CYCLES)]
# `Key.parse` takes a time as well, before this type is asked.
Latency = Annotated[float, _real(0, 10**9, {**CYCLES, **SECONDS})]
Bandwidth = Annotated[float, _read_by(_bandwidth, core_schema.float_schema, gt=0, le=LARGEST)]
Watts = Annotated[float, _read_by(_watts, core_schema.float_schema, ge=0, le=10**6)]
BatteryEnergy = Annotated[float, _read_by(_battery, core_schema.float_schema, gt=0, le=LARGEST)]
PerSecond = Annotated[float, _read_by(_reads(PER_SECOND), core_schema.float_schema, gt=0, le=10**9)]
Amount = Annotated[float, _real(0, 10**9, {})]
Rate = Annotated[float, _real(SMALLEST, 10**9, {})]
Share = Annotated[float, _real(0, 1, {})]
PositiveShare = Annotated[float, _real(SMALLEST, 1, {})]
SmallCount = Annotated[int, _whole(1, 256, {})]
Count = Annotated[int, _whole(1, 2**24, {})]
CountOrZero = Annotated[int, _whole(0, 2**24, {})]
# Height x width x channels.
Box = Annotated[tuple[Count, Count, Count], BeforeValidator(_extents)]
