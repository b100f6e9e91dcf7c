"""Chooses which of a file's entry points to read."""

import tflite

from npuperf.errors import ModelError
from npuperf.readers.tflite.options import text

_DEFAULT = "serving_default"
_MAX_SIGNATURES = 1024


def chosen_subgraph(model: tflite.Model, wanted: str | None) -> tuple[int, tuple[str, ...]]:
    """The subgraph's index, and a note that names the other signatures if there are any."""
    definitions = map(model.SignatureDefs, range(min(model.SignatureDefsLength(), _MAX_SIGNATURES)))
    subgraphs = {text(definition.SignatureKey()): definition.SubgraphIndex() for definition in definitions}
    if wanted is not None and wanted not in subgraphs:
        choices = f"choose from {', '.join(subgraphs)}" if subgraphs else "it has none, so leave the option out"
        raise ModelError(f"--signature names '{wanted}', but the model has no such signature: {choices}")
    if not subgraphs:
        return 0, ()
    # Without the usual name, an interpreter's plain invoke runs the first subgraph.
    name = wanted or (_DEFAULT if _DEFAULT in subgraphs else min(subgraphs, key=subgraphs.__getitem__))
    others = ", ".join(other for other in subgraphs if other != name)
    note = f"this is the signature {name}, and the work and weights of {others} are left out; choose with --signature"
    return subgraphs[name], (note,) if others else ()
