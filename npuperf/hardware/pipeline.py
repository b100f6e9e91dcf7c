"""The units of a streaming NPU. Only `backend=streaming` reads these; its convolution units are the array's `cores`."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Count, Cycles, PositiveBytes, Rate


class Pipeline(Part):
    pooling_units: Count = Field(2, description="Pooling units that one epoch can chain")
    activation_units: Count = Field(2, description="Activation units that one epoch can chain")
    arithmetic_units: Count = Field(4, description="Arithmetic units that one epoch can chain; a layer takes one")
    stream_engines: Count = Field(10, description="Tensors that one epoch can read or write, weights included")
    stream_bytes_per_cycle: Rate = Field(4, description="What one tensor's stream delivers to the convolution units")
    copy_bytes_per_cycle: Rate = Field(1, description="The rate at which stream engines join, slice or pad tensors")
    sort_bytes_per_cycle: Rate = Field(1, description="The rate at which a dilated layer's maps are sorted into phases")
    pointwise_filters: Count = Field(24, description="Filters of a 1x1 convolution that share one reading of its input")
    unit_channels: Count = Field(128, description="The largest batch of input channels that a convolution unit takes")
    line_buffer_bytes: PositiveBytes = Field(2048, description="A convolution unit's room for one row of its input")
    window_cycles: Rate = Field(1, description="Cycles for one input of a window, where units share out its channels")
    broadcast_cycles: Cycles = Field(0, description="Cycles for one output of arithmetic that broadcasts a feature map")
    channel_setup_cycles: Cycles = Field(0, description="Cycles to load one output channel's scale before an epoch")
    scale_channels: Count = Field(512, description="Scales that fit the units; a wider layer stops for each filter")
    pool_channels: Count = Field(2048, description="The most channels of a global pool; a deeper one runs on the CPU")
