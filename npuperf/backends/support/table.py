"""The manual's page on supported operators, written from the rules themselves."""

from npuperf.backends.support import objections, placement
from npuperf.backends.support.kinds import KINDS, NPU_KINDS
from npuperf.backends.support.rule import Rule
from npuperf.hardware.support import OperatorRules

_FAMILIES: dict[OperatorRules, str] = {"ethos-u55": "U55, U65", "ethos-u85": "U85", "generic": "generic"}

_INTRODUCTION = f"""\
# Supported operators

<!-- Generated from the rules in npuperf/backends/support. Refresh with: python scripts/generate_docs.py -->

An operator runs on the accelerator if it keeps every rule that applies to it, and otherwise on the CPU.
`npuperf estimate --show-cpu-operations` gives the first rule that each CPU operator breaks, and the remedy. The
config's `operator_rules` selects the set: `ethos-u55` (also for the U65) and `ethos-u85` follow what Vela 5.2.0
compiles; `generic` is for other designs. Operators have their TFLite names, whatever the model's format.

Before placement, operators whose results go nowhere are dropped, and a convolution between SPACE_TO_BATCH_ND and
BATCH_TO_SPACE_ND becomes one dilated convolution.

Vela stops with an error on some operators instead of leaving them on the CPU: convolutions with computed weights,
4-bit weights, 32-bit inputs to the MAC array, batched resizes and bool inputs or outputs on the U55, among others.
Here they fall back to the CPU.

Four more reasons hold on every accelerator:

- {objections.IMPLEMENTED}
- {objections.CONFIGURED}
- {objections.PRECISION}
- {placement.WHOLE_VARIABLE}
"""


def support_table() -> str:
    """The Markdown of docs/supported-operators.md."""
    rules = list(enumerate(objections.RULES, start=1))
    general = [number for number, rule in rules if len(rule.kinds) > len(NPU_KINDS) / 2]
    lines = [
        _INTRODUCTION,
        "## Operators\n",
        f"Numbers are the rules that an operator must keep, beside {_listed(general)}, which cover most.\n",
        _row("Operator", *_FAMILIES.values()),
        _row(*["---"] * (1 + len(_FAMILIES))),
    ]
    alike: dict[tuple[str, ...], list[str]] = {}
    for kind in sorted(NPU_KINDS):
        own = [(number, rule) for number, rule in rules if kind in rule.kinds and number not in general]
        alike.setdefault(tuple(_cell(kind, family, own) for family in _FAMILIES), []).append(kind)
    lines += [_row(", ".join(kinds), *cells) for cells, kinds in alike.items()]
    lines += ["\n## Rules\n", _row("", "Rule"), _row("---:", "---")]
    for number, rule in rules:
        lines.append(_row(str(number), rule.text + (_scope(rule) if number in general else "")))
    return "\n".join(lines) + "\n"


def _cell(kind: str, family: OperatorRules, rules: list[tuple[int, Rule]]) -> str:
    if kind not in KINDS[family]:
        return "CPU"
    numbers = [number for number, rule in rules if family in rule.families]
    return _listed(numbers) or "yes"


def _scope(rule: Rule) -> str:
    """For a rule that the table of operators leaves out."""
    exempt = {kind for family in rule.families for kind in KINDS[family]} - rule.kinds
    families = ", ".join(_FAMILIES[family] for family in rule.families)
    only = f" Only on {families}." if len(rule.families) < len(_FAMILIES) else ""
    return only + (f" Not for {', '.join(sorted(exempt))}." if exempt else "")


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
