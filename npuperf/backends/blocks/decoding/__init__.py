"""An Ethos-U command stream to the commands that the costing reads. It knows no model format."""

from npuperf.backends.blocks.decoding.addresses import Access, Role
from npuperf.backends.blocks.decoding.payload import Target
from npuperf.backends.blocks.decoding.stream import Stream, decode

__all__ = ["Access", "Role", "Stream", "Target", "decode"]
