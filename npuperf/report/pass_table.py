"""A table of passes for the terminal."""

from npuperf.estimation import Estimate
from npuperf.report.figures import duration, shortened
from npuperf.report.labels import short_labels
from npuperf.report.plain import aligned

_HEADER = (
    "#",
    "Name",
    "Operators",
    "On",
    "Output",
    "Cascade",
    "Cycles",
    "Time",
    "Share",
    "Util",
    "SRAM KiB",
    "Bound by",
)
_LEFT_ALIGNED = (1, 2, 3, 4, 11)


def pass_table_text(estimate: Estimate) -> str:
    labels = short_labels((row["name"] for row in estimate.pass_rows), 36)
    rows = [
        (
            str(index),
            labels[row["name"]],
            shortened(row["operators"], 24),
            row["placement"],
            shortened(row["ofm_shape"], 16),
            str(row["cascade"] or ""),
            f"{row['cycles_total']:,}",
            duration(row["time"]),
            f"{row['time'] / (estimate.inference_time or 1):.1%}",
            f"{row['mac_utilisation']:.0%}",
            f"{row['sram_used'] / 1024:,.1f}",
            row["bound"],
        )
        for index, row in enumerate(estimate.pass_rows)
    ]
    return "".join(f"{line}\n" for line in aligned([_HEADER, *rows], left=_LEFT_ALIGNED))
