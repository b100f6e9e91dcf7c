"""What every back end says of a graph in its schedules."""

from npuperf.backends.support import Objection
from npuperf.graph import Operator
from npuperf.ops import count_macs
from npuperf.runtimes import cpu_accesses, cpu_work
from npuperf.schedule import Fallback, PassShape, ScheduledPass


def cpu_pass_of(operator: Operator, objection: Objection, ifm_shape: str, ofm_shape: str) -> ScheduledPass:
    return ScheduledPass(
        operator.name,
        (operator.type_name,),
        PassShape("cpu", ifm_shape, ofm_shape),
        count_macs(operator),
        cpu_work=cpu_work(operator),
        fallback=_fallback_of(operator, objection),
        cpu_accesses=cpu_accesses(operator),
    )


def _fallback_of(operator: Operator, objection: Objection) -> Fallback:
    return Fallback(
        name=operator.name,
        operator_type=operator.type_name,
        input_shapes=tuple(tensor.shape for tensor in operator.inputs if tensor),
        output_shapes=tuple(tensor.shape for tensor in operator.outputs),
        rule=objection.rule,
        found=objection.found,
        remedy=objection.remedy,
    )
