"""The CPU that calls the accelerator and runs the operators that it cannot."""

from pydantic import Field

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount, Cycles, Hertz, Seconds


class Host(Part):
    """Cycles here are the CPU's."""

    cpu_clock_hz: Hertz | None = Field(None, alias="cpu_clock", description="The CPU's clock; the NPU's if left out")
    cpu_conv_mac_cycles: Cycles = Field(description="Cycles for one integer MAC of a convolution")
    cpu_depthwise_mac_cycles: Cycles = Field(description="Cycles for one integer MAC of a depthwise convolution")
    cpu_dense_mac_cycles: Cycles = Field(description="Cycles for one integer MAC whose weight is used only once")
    cpu_float_mac_cycles: Cycles = Field(description="Cycles for one floating-point MAC")
    cpu_requantise_cycles: Cycles = Field(description="Cycles to scale and store one output of a layer with MACs")
    cpu_operation_cycles: Cycles = Field(description="Cycles for one elementwise or pooling operation")
    cpu_nonlinear_cycles: Cycles = Field(description="Cycles for one exponential, division or the like")
    cpu_convert_cycles: Cycles = Field(description="Cycles to quantise, dequantise or cast one element")
    cpu_copy_byte_cycles: Cycles = Field(description="Cycles to move one byte")
    cpu_dispatch_cycles: Cycles = Field(description="Cycles that the interpreter spends on each operator")
    handover_seconds: Seconds = Field(alias="handover_time", description="Time to start the NPU and hear back, once")
    invoke_seconds: Seconds = Field(alias="invoke_time", description="Fixed time of one invoke call")
    cpu_energy_pj_per_cycle: Amount = Field(description="The CPU's energy while it works")
