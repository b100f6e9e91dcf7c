"""What a kind of NPU calls its parts."""

from typing import NamedTuple


class Words(NamedTuple):
    # What can limit a pass, apart from the memories and the CPU.
    array: str = "MAC array"
    output: str = "output stage"
    decoder: str = "weight decoder"
    start: str = "start-up"
    cores: str = "cores"
    passes: str = "passes"
    # Whether the summary names each memory by its `part`, and not by its `label`.
    names_parts: bool = True
    # A note for models that share the NPU.
    on_taking_turns: str = ""
