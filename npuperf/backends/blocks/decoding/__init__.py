"""An Ethos-U command stream to the commands that the costing reads. It knows no model format."""

from npuperf.backends.blocks.decoding.addresses import Access, AccessKind
from npuperf.backends.blocks.decoding.payload import Target
from npuperf.backends.blocks.decoding.stream import CommandStream, decode

__all__ = ["Access", "AccessKind", "CommandStream", "Target", "decode"]
