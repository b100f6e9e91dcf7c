"""How fast an array multiplies each pair of types."""

import re
from functools import cache

# The names in a config, by the names that tensors have.
TYPE_NAMES = {
    "int4": "int4",
    "uint4": "int4",
    "int8": "int8",
    "uint8": "int8",
    "int16": "int16",
    "float8": "fp8",
    "float16": "fp16",
    "bfloat16": "bf16",
}
_TYPE = "|".join(dict.fromkeys(TYPE_NAMES.values()))
_ENTRY = re.compile(rf"({_TYPE})x({_TYPE})[:=](\d{{1,4}}(?:\.\d*)?|\.\d+)")


@cache
def parsed_rates(entries: tuple[str, ...]) -> dict[tuple[str, str], float]:
    rates: dict[tuple[str, str], float] = {}
    for entry in entries:
        match = _ENTRY.fullmatch(entry.lower())
        if not match or not float(match[3]):
            raise ValueError(
                f"cannot read {entry!r}: write feature maps x weights : a rate above 0, with no spaces, "
                f"as in int8xint4:2; the types are {_TYPE.replace('|', ', ')}"
            )
        if (match[1], match[2]) in rates:
            raise ValueError(f"{match[1]}x{match[2]} has two rates; keep one")
        rates[match[1], match[2]] = float(match[3])
    return rates


def rate_for(entries: tuple[str, ...], ifm_type: str, weight_type: str) -> float:
    """Weights that have no rate of their own are widened: to int8, or else to the feature map's type."""
    rates, ifm = parsed_rates(entries), TYPE_NAMES.get(ifm_type, ifm_type)
    weights = TYPE_NAMES.get(weight_type, "int4" if weight_type.endswith("int2") else weight_type)
    widened = (weights, "int8", ifm) if weights == "int4" else (weights, ifm)
    by_width = 8 / max(8, int("".join(filter(str.isdigit, ifm)) or 8))
    return next((rates[ifm, one] for one in widened if (ifm, one) in rates), by_width)
