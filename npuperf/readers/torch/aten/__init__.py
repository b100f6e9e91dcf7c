"""Restates ATen's operators as ONNX's, which have rules for counting and conversion.

Each keeps its ATen name for the reader. What is restated is the work, so the order of an LSTM's gates, say, is not.
"""

from collections.abc import Sequence

from npuperf.graph import Dialect, DType, Operator, Tensor
from npuperf.ops import rule_for
from npuperf.ops.counting import blaming
from npuperf.ops.operands import require
from npuperf.readers.torch.aten import elementwise, layers, movement, recurrent, reductions, windows
from npuperf.readers.torch.aten.call import RESTATEMENTS, Call, NoRestatementError

# Importing these registers their rules.
__all__ = ["Call", "elementwise", "layers", "movement", "recurrent", "reductions", "restate", "windows"]


def restate(call: Call) -> Sequence[Tensor]:
    """Fills `call.operators`, and gives the tensors that stand for its outputs."""
    arguments = [*call.positional, *call.named.values()]
    listed = (item for one in arguments for item in (one if isinstance(one, list) else [one]))
    inputs = tuple(item for item in listed if isinstance(item, Tensor))
    itself = Operator(call.kind, inputs, tuple(call.outputs), dict(call.named), call.name, dialect=Dialect.ATEN)
    rule = RESTATEMENTS.get(f"{call.kind.partition('.')[0]}.{call.function}")
    # A plugin's rule comes first.
    if rule and not rule_for(itself) and all(tensor.dtype is not DType.OPAQUE for tensor in (*inputs, *call.outputs)):
        try:
            with blaming(itself):
                given = rule(call)
                results = [given] if isinstance(given, Tensor) else list(given)
                for result, stated in zip(results, call.outputs, strict=False):
                    require(result.shape == stated.shape, f"its output must have the shape {result.shape}")
            return [*results, *_side_results(call, results[0], call.outputs[len(results) :])]
        except NoRestatementError:
            pass
    call.operators[:] = [itself]
    return call.outputs


def _side_results(call: Call, first: Tensor, outputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Outputs that only training reads, such as a pool's indices. They are dropped unless something does."""
    if outputs:
        call.side_results = Operator(call.kind, (first,), tuple(outputs), {}, call.name, dialect=Dialect.ATEN)
        call.operators.append(call.side_results)
    return outputs
