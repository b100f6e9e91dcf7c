"""Time by module, for the terminal and as CSV."""

from npuperf.estimation import Estimate
from npuperf.estimation.modules import ModuleRow, module_rows
from npuperf.report.figures import duration, shortened
from npuperf.report.plain import aligned, csv_text


def module_table_text(estimate: Estimate, depth: int) -> str:
    rows = [
        (
            shortened(row["module"], 48),
            str(row["passes"]),
            f"{row['nn_macs']:,}",
            f"{row['cycles_total']:,}",
            duration(row["time"]),
            f"{row['time'] / (estimate.inference_time or 1):.1%}",
            duration(row["cpu_time"]) if row["cpu_time"] else "",
        )
        for row in module_rows(estimate.pass_rows, depth)
    ]
    header = ("Module", "Passes", "MACs", "Cycles", "Time", "Share", "On the CPU")
    return "".join(f"{line}\n" for line in aligned([header, *rows], left=(0,)))


def per_module_csv(estimate: Estimate, depth: int) -> str:
    return csv_text(module_rows(estimate.pass_rows, depth), list(ModuleRow.__annotations__))
