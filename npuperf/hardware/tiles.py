"""The tiles of a co-processor. Only `backend=coprocessor` reads these; its tiles are the array's `cores`."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import PositiveShare, Rate


class Tiles(Part):
    tile_efficiency: PositiveShare = Field(1, description="Share of its cycles in which a tile's lanes have operands")
    tile_window_macs: Rate = Field(16, description="Depthwise or pooling MACs that one tile does in a cycle")
