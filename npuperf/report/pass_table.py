"""A table of passes for the terminal."""

from npuperf.estimation import Estimate
from npuperf.report.figures import duration, shortened
from npuperf.report.plain import printable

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
    rows = [
        (
            str(index),
            shortened(printable(row["name"]), 28),
            shortened(printable(row["operators"]), 24),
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
    widths = [max(map(len, column)) for column in zip(_HEADER, *rows, strict=True)]
    return "".join(
        "  ".join(
            cell.ljust(width) if at in _LEFT_ALIGNED else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        + "\n"
        for row in (_HEADER, *rows)
    )
