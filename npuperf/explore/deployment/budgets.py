"""Which SRAM budgets to give Vela, and which of its files to keep."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npuperf.estimation import Estimate
from npuperf.explore.deployment.settings import VelaSettings
from npuperf.explore.together import Arenas, joint_limits

# Into how many steps the way from the first budget down to what `Size` takes is cut.
_STEPS = 4


def excess_bytes(estimates: Sequence[Estimate], settings: VelaSettings, arenas: Arenas) -> int:
    """By how much the models together overrun the worst of their limits."""
    return max((limit.excess_bytes for limit in joint_limits(estimates, settings.config, arenas)), default=0)


def budgeted_bytes(estimate: Estimate, settings: VelaSettings) -> int:
    return estimate.footprint.working_bytes.get(settings.budgeted_area, 0)


def first_budgets(predicted: Sequence[Estimate], settings: VelaSettings, arenas: Arenas) -> Sequence[int | None]:
    """What each plan takes, and a share of the room that is left beside the interpreters and the stored models."""
    stated = (one for one in joint_limits(predicted, settings.config, arenas) if one.area is settings.budgeted_area)
    room_bytes = min((limit.limit_bytes - limit.needed_bytes for limit in stated), default=None)
    if room_bytes is None:
        return [None] * len(predicted)
    sizes = [budgeted_bytes(estimate, settings) for estimate in predicted]
    if arenas == "shared" or settings.has_cache:
        return [max(max(sizes) + room_bytes, 0)] * len(sizes)
    return [max(size + room_bytes // len(sizes), 0) for size in sizes]


def smaller_budgets(first_bytes: int, overrun_bytes: int, least_bytes: int) -> list[int]:
    """Vela takes a budget as a target, and its use does not fall steadily with it. So no bisection would hold."""
    steps = (least_bytes + (first_bytes - least_bytes) * step // _STEPS for step in range(_STEPS))
    budgets = {first_bytes - overrun_bytes, *steps}
    return sorted((budget for budget in budgets if least_bytes <= budget < first_bytes), reverse=True)


class _Choice(NamedTuple):
    busy_time: float
    needed_bytes: tuple[int, ...]
    estimates: tuple[Estimate, ...]


def best_choice(
    options: Sequence[Sequence[Estimate]], settings: VelaSettings, rates: Mapping[str, float], arenas: Arenas
) -> tuple[Estimate, ...]:
    """One of each model's files: those that fit in the least time at their rates, or else those that miss by least."""
    usual_rate = min(rates.values(), default=1)

    def choice_of(*estimates: Estimate) -> _Choice:
        busy_time = sum(one.inference_time * rates.get(one.network, usual_rate) for one in estimates)
        needed = tuple(limit.needed_bytes for limit in joint_limits(estimates, settings.config, arenas))
        return _Choice(busy_time, needed, estimates)

    kept = [_Choice(0, (), ())]
    for own in options:
        longer = [choice_of(*choice.estimates, one) for choice in kept for one in own]
        kept = []
        # A choice is dropped if a faster one needs no more of any memory, so their number stays small.
        for choice in sorted(longer, key=lambda choice: (choice.busy_time, choice.needed_bytes)):
            if not any(all(map(int.__le__, faster.needed_bytes, choice.needed_bytes)) for faster in kept):
                kept.append(choice)
    return min(kept, key=lambda choice: excess_bytes(choice.estimates, settings, arenas)).estimates
