"""Reports on `--require`, so that no limit passes in a unit that the user did not mean."""

from collections.abc import Iterable, Sequence

from npuperf.cli.console import fail, note, warn
from npuperf.estimation.rows import Row
from npuperf.explore.requirements import Requirement


def gate(checks: Iterable[tuple[Requirement, Row]]) -> bool:
    """Whether each requirement holds of its row, which names its network."""
    verdicts = [(requirement, row, requirement.holds(row)) for requirement, row in checks]
    _warn_of_units(dict.fromkeys(requirement for requirement, _, _ in verdicts))
    for requirement, row, holds in verdicts:
        if holds:
            note(f"{row['network']}: {requirement.echo(row)}")
            if requirement.needs_running and row["runs"] is None:
                warn(f"{row['network']}: it is not known whether it runs; --require runs fails on that too")
        else:
            fail(f"{row['network']}: {requirement.shortfall(row)}")
    return all(holds for _, _, holds in verdicts)


def echo_limits(requirements: Sequence[Requirement]) -> None:
    _warn_of_units(requirements)
    for requirement in requirements:
        note(f"the limit on {requirement.column} is {requirement.bound}")


def _warn_of_units(requirements: Iterable[Requirement]) -> None:
    for warning in filter(None, (requirement.warning for requirement in requirements)):
        warn(warning)
