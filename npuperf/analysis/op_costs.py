"""Tables of what each kind of operation costs, which turn counts into one weighted cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from npuperf.errors import ConfigError, closest
from npuperf.ops import Counts
from npuperf.text_files import SHIPPED, read_toml

# Each key of a table, with the field of Counts that it weighs.
KINDS = {
    "mac": "macs",
    "add": "adds",
    "multiply": "multiplies",
    "divide": "divides",
    "comparison": "comparisons",
    "logic": "logic_ops",
    "square_root": "square_roots",
    "exponential": "exponentials",
    "logarithm": "logarithms",
    "power": "powers",
    "hyperbolic": "hyperbolics",
    "trigonometric": "trigonometrics",
}
_PREFIX = "op-costs-"
_SYNTAX = "write lines such as `divide = 4.5`, with a decimal point, no unit, and # before a title or comment"
_MAX_COST = 10**12


@dataclass(frozen=True)
class OpCosts:
    name: str
    origin: str
    costs: Mapping[str, float]

    def weigh(self, counts: Counts) -> float:
        """An exact int when the costs are whole numbers."""
        total: float = sum(cost * getattr(counts, KINDS[kind]) for kind, cost in self.costs.items())
        return total


def read_op_costs(source: str | Path) -> OpCosts:
    """A shipped table by name, or a TOML file. Kinds that a file leaves out keep their default cost."""
    if isinstance(source, str) and source.lower() in _shipped():
        return _shipped()[source.lower()]
    if not Path(source).is_file():
        raise ConfigError(f"there is no cost table '{source}': name a TOML file, or one of {', '.join(_shipped())}")
    return _read(Path(source))


@cache
def _shipped() -> dict[str, OpCosts]:
    return {table.name: table for table in map(_read, sorted(SHIPPED.glob(f"{_PREFIX}*.toml")))}


def _read(path: Path) -> OpCosts:
    entries = read_toml(path, _SYNTAX)
    origin = str(entries.pop("origin", f"The file {path.name}, which states no origin."))
    if not entries:
        raise ConfigError(f"{path} holds no costs: write lines such as `divide = 4`")
    costs = {kind: _cost(path, kind, value) for kind, value in entries.items()}
    if missing := [kind for kind in KINDS if kind not in costs]:
        origin += f" From the default table: {', '.join(missing)}."
        costs = {**read_op_costs("default").costs, **costs}
    return OpCosts(path.stem.removeprefix(_PREFIX), origin, costs)


def _cost(path: Path, kind: str, value: object) -> float:
    if kind not in KINDS:
        guess = closest(kind, KINDS) or next((name for name in KINDS if name.startswith(kind)), None)
        advice = f"did you mean '{guess}'?" if guess else f"the keys are origin, {', '.join(KINDS)}, in no section"
        raise ConfigError(f"{path} has the unknown key '{kind}': {advice}")
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MAX_COST:
        raise ConfigError(f"{path}: {kind} = {value!r} must be a number from 0 to 10^12, without quotes")
    return int(value) if value == int(value) else value
