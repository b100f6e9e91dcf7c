"""Which operators a back end's own rules leave to the CPU."""

from collections.abc import Sequence

from npuperf.backends.support import Objection, place, prepare
from npuperf.backends.support.operands import Operands
from npuperf.backends.support.rule import Rule
from npuperf.graph import Graph, Operator
from npuperf.hardware.support import Support
from npuperf.rewrites.folding import folded

CPU_ONLY = Objection("The estimate is for the CPU alone.", "--cpu-only", "Leave the flag out to use the NPU.")


def as_compiled(graph: Graph, support: Support) -> Graph:
    """A compiler that takes only static shapes works out beforehand all that depends on nothing else."""
    return prepare(folded(graph), support)


def objections_to(graph: Graph, support: Support, rules: Sequence[Rule]) -> dict[Operator, Objection]:
    """`rules` come after those that hold on every accelerator, and may rely on them."""
    general = place(graph, support)
    found = {operator: general.get(operator) or _first_broken(operator, rules) for operator in graph.operators}
    return {operator: objection for operator, objection in found.items() if objection}


def _first_broken(operator: Operator, rules: Sequence[Rule]) -> Objection | None:
    for rule in rules:
        if operator.builtin in rule.kinds and (found := rule.check(Operands(operator))) is not None:
            return Objection(rule.text, found, rule.remedy)
    return None
