"""The types of an estimate's columns. docs/outputs.md gives their units and meanings."""

from collections.abc import Mapping
from typing import TypedDict, cast

# Any of the rows below, for code that takes a column's name from a user or makes it from a memory's.
Row = Mapping[str, object]


def number_in(row: Row, column: str) -> float:
    return cast(float, row[column])


class Totals(TypedDict):
    """The columns that several models on one board have too."""

    network: str
    accelerator_configuration: str
    system_config: str
    memory_mode: str
    inferences_per_second: float
    inference_time: float
    sram_memory_used: float
    dram_memory_used: float
    on_chip_flash_memory_used: float
    off_chip_flash_memory_used: float
    total_original_weights: int
    total_npu_encoded_weights: int
    nn_macs: int
    cycles_total: int
    npu_time: float
    cpu_time: float
    host_overhead_time: float
    cpu_operators: int
    npu_operators: int
    npu_runs: int
    fits: bool | None
    misses_by_bytes: int
    command_stream_bytes: int
    cpu_constant_bytes: int
    tensor_arena_bytes: int
    model_file_bytes: int
    expected_error_percent: float | None
    energy: float | None
    average_power: float | None
    cpu_assumed_time: float
    runs: bool | None
    reason: str
    duty_cycle: float
    waiting_power: float | None
    waiting_share: float | None
    battery_life: float | None
    power_reason: str
    l2_memory_used: float


class _Traffic(TypedDict):
    sram_feature_map_read_bytes: int
    sram_feature_map_write_bytes: int
    sram_weight_read_bytes: int
    sram_weight_write_bytes: int
    sram_total_bytes: int
    dram_feature_map_read_bytes: int
    dram_feature_map_write_bytes: int
    dram_weight_read_bytes: int
    dram_weight_write_bytes: int
    dram_total_bytes: int
    on_chip_flash_feature_map_read_bytes: int
    on_chip_flash_feature_map_write_bytes: int
    on_chip_flash_weight_read_bytes: int
    on_chip_flash_weight_write_bytes: int
    on_chip_flash_total_bytes: int
    off_chip_flash_feature_map_read_bytes: int
    off_chip_flash_feature_map_write_bytes: int
    off_chip_flash_weight_read_bytes: int
    off_chip_flash_weight_write_bytes: int
    off_chip_flash_total_bytes: int
    l2_feature_map_read_bytes: int
    l2_feature_map_write_bytes: int
    l2_weight_read_bytes: int
    l2_weight_write_bytes: int
    l2_total_bytes: int


class Summary(Totals, _Traffic):
    experiment: str
    core_clock: float
    arena_cache_size: float
    sram_bandwidth: float
    dram_bandwidth: float
    on_chip_flash_bandwidth: float
    off_chip_flash_bandwidth: float
    weights_storage_area: str
    feature_map_storage_area: str
    batch_size: int
    passes_before_fusing: int
    passes_after_fusing: int
    nn_tops: float
    cycles_npu: int
    cycles_sram_access: int
    cycles_dram_access: int
    cycles_on_chip_flash_access: int
    cycles_off_chip_flash_access: int
    cpu_operator_types: str
    sram_budget_bytes: int | None
    bound: str
    peak_macs_per_cycle: int
    mac_utilisation: float
    cycles_useful: int
    cycles_underuse: int
    cycles_stall: int
    host: str
    energy_mac: float | None
    energy_local_ram: float | None
    energy_sram: float | None
    energy_dram: float | None
    energy_on_chip_flash: float | None
    energy_off_chip_flash: float | None
    energy_cpu: float | None
    energy_static: float | None
    area: float | None
    cycles_padding: int
    area_mac: float | None
    area_output_stage: float | None
    area_weight_decoder: float | None
    area_control: float | None
    area_local_ram: float | None
    area_buffers: float | None
    area_interfaces: float | None
    area_sram: float | None
    l2_bandwidth: float
    cycles_l2_access: int
    energy_l2: float | None
    area_l2: float | None


class _PassTraffic(TypedDict):
    bytes_sram_total_total: int
    bytes_sram_total_read: int
    bytes_sram_total_write: int
    bytes_sram_weights_total: int
    bytes_sram_weights_read: int
    bytes_sram_weights_write: int
    bytes_sram_feature_map_total: int
    bytes_sram_feature_map_read: int
    bytes_sram_feature_map_write: int
    bytes_dram_total_total: int
    bytes_dram_total_read: int
    bytes_dram_total_write: int
    bytes_dram_weights_total: int
    bytes_dram_weights_read: int
    bytes_dram_weights_write: int
    bytes_dram_feature_map_total: int
    bytes_dram_feature_map_read: int
    bytes_dram_feature_map_write: int
    bytes_on_chip_flash_total_total: int
    bytes_on_chip_flash_total_read: int
    bytes_on_chip_flash_total_write: int
    bytes_on_chip_flash_weights_total: int
    bytes_on_chip_flash_weights_read: int
    bytes_on_chip_flash_weights_write: int
    bytes_on_chip_flash_feature_map_total: int
    bytes_on_chip_flash_feature_map_read: int
    bytes_on_chip_flash_feature_map_write: int
    bytes_off_chip_flash_total_total: int
    bytes_off_chip_flash_total_read: int
    bytes_off_chip_flash_total_write: int
    bytes_off_chip_flash_weights_total: int
    bytes_off_chip_flash_weights_read: int
    bytes_off_chip_flash_weights_write: int
    bytes_off_chip_flash_feature_map_total: int
    bytes_off_chip_flash_feature_map_read: int
    bytes_off_chip_flash_feature_map_write: int
    bytes_l2_total_total: int
    bytes_l2_total_read: int
    bytes_l2_total_write: int
    bytes_l2_weights_total: int
    bytes_l2_weights_read: int
    bytes_l2_weights_write: int
    bytes_l2_feature_map_total: int
    bytes_l2_feature_map_read: int
    bytes_l2_feature_map_write: int


class PassRow(_PassTraffic):
    name: str
    operators: str
    placement: str
    streaming_strategy: str
    block_config_height: int
    block_config_width: int
    block_config_input_channels: int
    block_config_output_channels: int
    cycles_total: int
    cycles_npu: int
    cycles_sram_access: int
    cycles_dram_access: int
    cycles_on_chip_flash_access: int
    cycles_off_chip_flash_access: int
    nn_macs: int
    sram_used: int
    engine: str
    ifm_shape: str
    ofm_shape: str
    kernel: str
    micro_block: str
    repeats: int
    cascade: int
    stripe_height: int
    encoded_weight_bytes: int
    mac_utilisation: float
    cycles_useful: int
    cycles_underuse: int
    cycles_stall: int
    bound: str
    start_time: float
    time: float
    energy: float | None
    cpu_reason: str
    pass_index: int
    work_kinds: str
    largest_map_bytes: int
    cycles_l2_access: int
