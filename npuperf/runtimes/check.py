"""Whether a runtime has a kernel for everything that is left to the CPU."""

from collections.abc import Collection, Iterable
from functools import cache
from pkgutil import resolve_name

from npuperf.graph import Graph, Operator, Toolchain
from npuperf.readers.tflite.compiled import STALE_PLAN
from npuperf.runtimes.runtime import Refusal, Runtime
from npuperf.schedule import Verdict

# Each is imported when it is first used. The first three are the values of the key `runtime`.
RUNTIMES = {
    "tflite-micro": "npuperf.runtimes.tflite_micro.operators:TFLITE_MICRO",
    "litert": "npuperf.runtimes.litert:LITERT",
    "other": "npuperf.runtimes.vendor:VENDORS",
    "executorch": "npuperf.runtimes.executorch.operators:EXECUTORCH",
}
_BEFORE_EXPORT = "npuperf.runtimes.executorch.operators:BEFORE_EXPORT"
_NO_TOSA_RUNTIME = "a TOSA graph comes with no runtime for the operators that are left to the CPU"
_STALE = "its OfflineMemoryAllocation metadata is for other tensors, which TFLite Micro refuses"
_MOST_NAMED = 4


class KernelCheck:
    """For one model. Each operator is put to each runtime once, however many NPUs leave it to the CPU."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._refusal = graph, cache(_refusal)

    def verdict(self, on_cpu: Collection[Operator], runtime: str, own_kernels: Iterable[str]) -> Verdict:
        """`runtime` is a key of RUNTIMES, or "tosa"."""
        if runtime == "tosa":
            return Verdict(doubts=(_NO_TOSA_RUNTIME,) if on_cpu else ())
        is_export = runtime == "executorch" and not self._graph.is_compiled
        where, declared = _BEFORE_EXPORT if is_export else RUNTIMES[runtime], set(map(_spelling, own_kernels))
        refused: dict[str, list[tuple[Refusal, Operator]]] = {}
        for operator in on_cpu:
            refusal = self._refusal(where, operator)
            if refusal and declared.isdisjoint(map(_spelling, (refusal.kernel, operator.type_name))):
                refused.setdefault(refusal.text, []).append((refusal, operator))
        obstacles = _sentences([group for group in refused.values() if group[0][0].is_certain])
        if runtime == "tflite-micro" and STALE_PLAN in self._graph.notes:
            obstacles = (_STALE, *obstacles)
        return Verdict(obstacles, _sentences([group for group in refused.values() if not group[0][0].is_certain]))


def runtime_of(graph: Graph, hosts: str, *, is_vendors: bool) -> str:
    """`is_vendors` if the NPU comes with tools that take any model and build the firmware in their own way."""
    if is_vendors:
        return "litert" if hosts == "litert" else "other"
    return hosts if graph.toolchain is Toolchain.TFLITE else graph.toolchain.value


def _refusal(where: str, operator: Operator) -> Refusal | None:
    runtime: Runtime = resolve_name(where)
    return runtime.refusal(runtime, operator)


def _spelling(name: str) -> str:
    """ExecuTorch's own messages write aten::add."""
    return name.replace("::", ".").casefold()


def _sentences(groups: list[list[tuple[Refusal, Operator]]]) -> tuple[str, ...]:
    """One for each kind of refusal, which names the first operator that meets it."""
    sentences = []
    for (refusal, operator), *others in groups[:_MOST_NAMED]:
        which = f"'{operator.name}' has {refusal.found}" if refusal.found else f"'{operator.name}'"
        sentences.append(f"{refusal.text} ({which}, and {len(others)} more)" if others else f"{refusal.text} ({which})")
    if rest := groups[_MOST_NAMED:]:
        sentences.append(f"likewise {', '.join(dict.fromkeys(group[0][0].kernel for group in rest))}")
    return tuple(sentences)
