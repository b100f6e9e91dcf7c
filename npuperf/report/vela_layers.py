"""The passes in the form of Vela's per-layer CSV, for the scripts that read it."""

from collections.abc import Iterator

from npuperf.estimation import Estimate
from npuperf.report.plain import csv_text

_ACCESS_COLUMNS = {
    "SRAM AC": "cycles_sram_access",
    "DRAM AC": "cycles_dram_access",
    "OnFlash AC": "cycles_on_chip_flash_access",
    "OffFlash AC": "cycles_off_chip_flash_access",
}
_COLUMNS = (
    *("Original Operator", "NNG Operator", "Target", "Staging Usage", "Peak% (Staging)", "Op Cycles"),
    *("Network% (cycles)", "NPU", *_ACCESS_COLUMNS, "MAC Count", "Network% (MAC)", "Util% (MAC)", "Name"),
)
# Vela writes most of TFLite's names in title case. These are the others.
_SPELLINGS = {
    "ASSIGN_VARIABLE": "VariableWrite",
    "AVERAGE_POOL_2D": "AvgPool",
    "BATCH_MATMUL": "BatchMatMul",
    "CONCATENATION": "Concat",
    "LOGISTIC": "Sigmoid",
    "MAX_POOL_2D": "MaxPool",
    "TRANSPOSE_CONV": "TransposeConv2D",
}
_ENGINES = {"convolution": "Conv2D", "depthwise": "DepthwiseConv2D", "reduce": "ReduceSum", "cpu": "Passthrough"}


def per_layer_csv(estimate: Estimate) -> str:
    return csv_text(_rows(estimate), _COLUMNS)


def _rows(estimate: Estimate) -> Iterator[dict[str, object]]:
    peak_bytes = max((row["sram_used"] for row in estimate.pass_rows), default=0)
    for row in estimate.pass_rows:
        original = _spelt(row["operators"].partition(" ")[0])
        is_dense = original == "FullyConnected" and row["placement"] == "NPU"
        values = (
            original,
            original if is_dense else _ENGINES.get(row["engine"], original),
            row["placement"],
            row["sram_used"],
            _percent(row["sram_used"], peak_bytes),
            row["cycles_total"],
            _percent(row["cycles_total"], estimate.cycles_total),
            row["cycles_npu"],
            *(row.get(column) for column in _ACCESS_COLUMNS.values()),
            row["nn_macs"],
            _percent(row["nn_macs"], estimate.nn_macs),
            100 * row["mac_utilisation"],
            row["name"],
        )
        yield dict(zip(_COLUMNS, values, strict=True))


def _spelt(operator_type: str) -> str:
    return _SPELLINGS.get(
        operator_type, operator_type.title().replace("_", "") if operator_type.isupper() else operator_type
    )


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0
