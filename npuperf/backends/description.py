"""What every back end says of a graph in its schedules."""

from npuperf.backends.support import Objection
from npuperf.graph import Operator
from npuperf.schedule import Fallback


def fallback_of(operator: Operator, objection: Objection) -> Fallback:
    return Fallback(
        name=operator.name,
        operator_type=operator.type_name,
        input_shapes=tuple(tensor.shape for tensor in operator.inputs if tensor),
        output_shapes=tuple(tensor.shape for tensor in operator.outputs),
        rule=objection.rule,
        found=objection.found,
        remedy=objection.remedy,
    )
