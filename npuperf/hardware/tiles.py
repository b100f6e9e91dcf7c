"""The tiles of a co-processor. Only `backend=coprocessor` reads these; its tiles are the array's `cores`."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Bytes, Count, PositiveBytes, PositiveShare, Rate


class Tiles(Part):
    tile_efficiency: PositiveShare = Field(1, description="Share of its cycles in which a tile's lanes have operands")
    tile_window_macs: Rate = Field(16, description="Depthwise or pooling MACs that one tile does in a cycle")
    broadcast_bytes_per_cycle: Rate | None = Field(
        None, description="The rate at which a layer's weights reach all the tiles; no limit if left out"
    )
    tile_weight_bytes: PositiveBytes | None = Field(
        None, description="The weights that one tile can keep for dense layers; no limit but the SRAM's if left out"
    )
    tile_map_bytes: Bytes = Field(0, description="A tile's own memory for feature maps; 0 if they share the SRAM")
    bilinear_side: Count = Field(128, description="The longest side of a map that a bilinear resize can double")
