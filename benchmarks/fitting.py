"""What the fits of hosts and boards share: their data, the fit itself, and writing its values into a config."""

import csv
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import ceil
from pathlib import Path

import numpy as np

from npuperf.explore.calibration.solver import minimise

HERE = Path(__file__).parent
CONFIGS = HERE.parent / "configs"
# A handful of runs cannot vouch for less than this.
LEAST_EXPECTED_PERCENT = 10

# Takes each figure's values at several points, and gives log(estimate / measurement) as runs x points.
Misses = Callable[[Mapping[str, np.ndarray]], np.ndarray]


def options(description: str) -> Namespace:
    parser = ArgumentParser(description=description)
    parser.add_argument("models", type=Path, nargs="+", help="folders that hold the measured models")
    parser.add_argument("--write", action="store_true", help="put the fitted values into configs/")
    return parser.parse_args()


def rows(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def find_model(folders: Sequence[Path], name: str) -> Path:
    if found := next((path for folder in folders for path in folder.rglob(name)), None):
        return found
    raise SystemExit(f"{name} is not under {' or '.join(map(str, folders))}: name the folder that holds it")


def fit(misses: Misses, start: Mapping[str, float], used: np.ndarray, scatter: float = 0.05) -> dict[str, float]:
    """From first guesses, never from the shipped values: those have seen every network.

    `scatter` is how far measurements of one thing differ. A figure that doubles costs as much as one run that is off by
    that much, so those that the runs cannot see stay put.
    """
    first = np.log(list(start.values()))

    def residuals(logs: np.ndarray) -> np.ndarray:
        values = dict(zip(start, np.exp(logs), strict=True))
        return np.vstack([misses(values)[used], scatter / np.log(2) * (logs - first[:, None])])

    return dict(zip(start, np.exp(minimise(residuals, first, scatter)).tolist(), strict=True))


def errors_at(misses: Misses, values: Mapping[str, float]) -> np.ndarray:
    return np.expm1(misses({name: np.array([value]) for name, value in values.items()})[:, 0])


def fits_without(
    misses: Misses, start: Mapping[str, float], families: Sequence[str], scatter: float, used: np.ndarray | bool = True
) -> dict[str, dict[str, float]]:
    """For each family, the figures that the other runs give. A run with no family is never left out."""
    names = np.array(families)
    return {
        family: fit(misses, start, (names != family) & used, scatter) for family in dict.fromkeys(families) if family
    }


def left_out_errors(misses: Misses, without: Mapping[str, Mapping[str, float]], families: Sequence[str]) -> np.ndarray:
    """Each run's error with the figures that were fitted without its family."""
    errors, names = np.full(len(families), np.nan), np.array(families)
    for family, values in without.items():
        errors[names == family] = errors_at(misses, values)[names == family]
    return errors


def nine_in_ten(errors: Iterable[float]) -> float:
    return float(np.quantile(np.abs(list(errors)), 0.9, method="higher"))


def checks_of(left_out: np.ndarray) -> dict[str, str]:
    """What a config says of its errors."""
    percents = 100 * np.abs(left_out)
    expected = max(ceil(np.quantile(percents, 0.9, method="inverted_cdf")), LEAST_EXPECTED_PERCENT)
    checks = {"validated_runs": len(percents), "mean_error_percent": round(percents.mean())}
    return {key: str(value) for key, value in (checks | {"expected_error_percent": expected}).items()}


def write_values(file: str, section: str, values: Mapping[str, str]) -> None:
    """Replaces keys that the section already has, and leaves its comments alone."""
    text = (CONFIGS / file).read_text(encoding="utf-8")
    for key, value in values.items():
        line = rf"(^\[{re.escape(section)}\]\n(?:(?!\[).*\n)*?{key}=).*"
        text, found = re.subn(line, rf"\g<1>{value}", text, count=1, flags=re.MULTILINE)
        if not found:
            raise SystemExit(f"[{section}] of {file} has no {key}: add it, under a comment that says it is fitted")
    (CONFIGS / file).write_text(text, encoding="utf-8")


def write_table(page: str, table: str) -> None:
    """Replaces the table of the page that has the same headings."""
    path, headings = HERE.parent / page, table.partition("\n")[0]
    text, found = re.subn(
        rf"{re.escape(headings)}\n(\|.*\n)+", lambda _: table + "\n", path.read_text(encoding="utf-8")
    )
    if not found:
        raise SystemExit(f"{page} has no table that starts with {headings}")
    path.write_text(text, encoding="utf-8")
