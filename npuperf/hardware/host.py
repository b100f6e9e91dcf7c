"""The CPU that calls the accelerator and runs the operators that it cannot."""

from typing import Literal

from pydantic import Field, field_validator

from npuperf.hardware.part import Part
from npuperf.hardware.units import Amount, Bytes, Count, Cycles, Hertz, PositiveBytes, Seconds, Share

# The keys of a host that describe it and are no costs, so that a sweep cannot vary them by array arithmetic.
HOST_FIXED_KEYS = (
    *("cpu_core", "cpu_kernels", "cpu_assumed_costs", "runtime", "own_kernels", "cmsis_nn", "pointer_bytes"),
    *("cpu_cache_bytes", "cpu_positions_at_once", "cpu_bytes_in_flight"),
)


class Host(Part):
    """A core with a kernel library. Cycles here are the CPU's."""

    cpu_core: str = Field("", description="The CPU's name")
    cpu_kernels: str = Field("", description="The runtime and kernel library that the costs are for")
    cpu_assumed_costs: tuple[str, ...] = Field((), description="The costs that no measurement backs, as `pad, shuffle`")
    runtime: Literal["tflite-micro", "litert", "other"] = Field(
        description="What runs a .tflite file: tflite-micro, litert, or other for one whose kernels are not known"
    )
    own_kernels: tuple[str, ...] = Field((), description="The operators for which your firmware has its own kernels")
    cmsis_nn: Literal["helium", "dsp", "none"] = Field(
        description="What CMSIS-NN is built for, which sets its scratch: helium, dsp, or none without it"
    )
    pointer_bytes: int = Field(
        description="4 on a Cortex-M. 8 gives TFLite Micro's arena on a desktop, with no CMSIS-NN"
    )
    cpu_clock_hz: Hertz | None = Field(None, alias="cpu_clock", description="The CPU's clock; the NPU's if left out")
    cpu_cache_bytes: Bytes = Field(description="The CPU's largest data cache; 0 if it has none")
    cpu_positions_at_once: Count = Field(description="Output positions that share one reading of a layer's weights")
    cpu_bytes_in_flight: PositiveBytes = Field(description="What the CPU fetches in one round trip to external memory")
    cpu_stall_share: Share = Field(description="Share of that trip for which the core waits; 0 if it fetches ahead")
    cpu_conv_mac_cycles: Cycles = Field(description="Cycles for one 8-bit MAC of a convolution")
    cpu_depthwise_mac_cycles: Cycles = Field(description="Cycles for one 8-bit MAC of a depthwise convolution")
    cpu_dense_mac_cycles: Cycles = Field(description="Cycles for one 8-bit MAC whose weight is used only once")
    cpu_wide_mac_cycles: Cycles = Field(description="Cycles that a 16-bit input adds to one of those MACs")
    cpu_matmul_mac_cycles: Cycles = Field(description="Cycles for one integer MAC of a product of two feature maps")
    cpu_reference_mac_cycles: Cycles = Field(description="Cycles for one integer MAC that has no optimised kernel")
    cpu_float_mac_cycles: Cycles = Field(description="Cycles for one floating-point MAC")
    cpu_requantise_cycles: Cycles = Field(description="Cycles to scale and store one output of a layer or pool")
    cpu_patch_cycles: Cycles = Field(description="Cycles to start copying one pixel, as into a convolution's patch")
    cpu_pool_cycles: Cycles = Field(description="Cycles for one element of a pooling window")
    cpu_add_cycles: Cycles = Field(description="Cycles for one quantised sum, which rescales both inputs")
    cpu_multiply_cycles: Cycles = Field(description="Cycles for one quantised product")
    cpu_broadcast_cycles: Cycles = Field(description="Cycles that broadcasting adds to each output")
    cpu_prelu_cycles: Cycles = Field(description="Cycles for one element of PReLU")
    cpu_rescale_cycles: Cycles = Field(description="Cycles to take one quantised element to another scale")
    cpu_sigmoid_cycles: Cycles = Field(description="Cycles for one quantised sigmoid or tanh")
    cpu_softmax_cycles: Cycles = Field(description="Cycles for one element of a quantised softmax")
    cpu_softmax_row_cycles: Cycles = Field(0, description="Cycles that each row adds, if it takes a call of its own")
    cpu_reduce_cycles: Cycles = Field(description="Cycles for one input element of a mean, sum or the like")
    cpu_interpolate_cycles: Cycles = Field(description="Cycles for one output of a bilinear resize")
    cpu_operation_cycles: Cycles = Field(description="Cycles for one elementwise operation with no rescaling")
    cpu_nonlinear_cycles: Cycles = Field(description="Cycles for one floating-point exponential or the like")
    cpu_convert_cycles: Cycles = Field(description="Cycles to quantise or dequantise one element")
    cpu_dequantise_cycles: Cycles = Field(description="Cycles that dequantising takes on top of that")
    cpu_pad_cycles: Cycles = Field(description="Cycles for one output of a pad")
    cpu_shuffle_cycles: Cycles = Field(description="Cycles to move one element by its index, as a transpose does")
    cpu_copy_byte_cycles: Cycles = Field(description="Cycles to move one byte of a block")
    cpu_dispatch_cycles: Cycles = Field(description="Cycles that the interpreter spends on each operator")
    cpu_executorch_convert_cycles: Cycles = Field(description="Cycles for ExecuTorch to convert one element")
    cpu_executorch_nonlinear_cycles: Cycles = Field(description="Cycles for one of its exponentials or the like")
    handover_seconds: Seconds = Field(alias="handover_time", description="Time to start the NPU and hear back, once")
    invoke_seconds: Seconds = Field(alias="invoke_time", description="Fixed time of one invoke call")
    executorch_invoke_seconds: Seconds = Field(alias="executorch_invoke_time", description="The same for ExecuTorch")
    cpu_energy_pj_per_cycle: Amount = Field(description="The CPU's energy while it works")

    @field_validator("pointer_bytes")
    @classmethod
    def _check_pointers(cls, size_bytes: int) -> int:
        if size_bytes not in (4, 8):
            raise ValueError("it should be 4 or 8")
        return size_bytes

    @field_validator("cpu_assumed_costs")
    @classmethod
    def _name_costs(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        for kind in kinds:
            if f"cpu_{kind}_cycles" not in cls.model_fields:
                raise ValueError(f"there is no cpu_{kind}_cycles; name a cost by the middle of its key, as in pad")
        return kinds
