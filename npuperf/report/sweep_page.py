"""A sweep as one HTML page: the best design, the Pareto plot, a curve for each varied key, and the table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from npuperf.errors import NpuperfError
from npuperf.explore.sweeping.job import MEETS, REASON
from npuperf.explore.sweeping.run import Sweep
from npuperf.explore.sweeping.search import Search
from npuperf.hardware.keys import Selection, keys_of
from npuperf.report.advice_text import flags
from npuperf.report.charts import Json, as_figures
from npuperf.report.files import write_files
from npuperf.report.page import Column, page_column, render
from npuperf.report.sweep_charts import MARKERS, curve_chart, pareto_chart
from npuperf.report.sweep_text import point_table

_MOST_ROWS = 250_000
# All of the summary's columns would make 100,000 points too heavy for a browser; the CSV has the rest.
_FIGURES = (
    *("inference_time", "total_load", "late_models", "sram_memory_used", "mac_utilisation", "energy", "average_power"),
    *("battery_life", "area", "fits", "runs", "bound"),
)
_STATUSES = ("best", "front", "feasible", "infeasible", "invalid")


class _Designs:
    """Row r of a column is design r // rows_each, on network r % rows_each."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, job, table = sweep, sweep.job, sweep.table
        self.rows_each = job.rows_per_point
        varied = [axis.key for axis in job.axes]
        asked = [one.column for one in (job.goal, *job.front_objectives)] + [one.column for one in job.requirements]
        own_times = [name for name in table.columns if name.endswith(":inference_time")]
        wanted = [*varied, *asked, *_FIGURES, *own_times]
        names = [name for name in dict.fromkeys(wanted) if name in table]
        if not any(config.has_npu for config in job.configs.values()):
            names = [name for name in names if name != "mac_utilisation"]
        self.columns = {
            name: page_column(name, table[name].tolist(), exact=name in varied)
            for name in names
            if table[name].dropna().ne("").any()
        }
        self.keys = [self.columns[name] for name in varied if name in self.columns]
        self.numeric = [name for name, column in self.columns.items() if column["numeric"]]
        self.more_is_better = [name for name in self.numeric if job.is_more_better(name)]
        preferred = [*(one.column for one in job.front_objectives), "inference_time", "sram_memory_used", *self.numeric]
        # The figures that go up and across.
        self.axes = [name for name in dict.fromkeys(preferred) if name in self.numeric][:2]
        is_valid = table["inference_time"].notna().to_numpy().reshape(-1, self.rows_each).all(axis=1)
        is_feasible = table[MEETS].to_numpy(bool)[:: self.rows_each]
        numbers = np.arange(sweep.points)
        holds = [numbers == sweep.best_point, np.isin(numbers, sweep.front_points), is_feasible, is_valid]
        self.statuses = np.select(holds, _STATUSES[:-1], _STATUSES[-1])

    def valid(self, network: int | None = None) -> pd.DataFrame:
        """Each valid design's values on that network, or its worst on all of them."""
        values = {}
        for name, column in self.columns.items():
            rows = np.array(column["levels"], float if column["numeric"] else object)[column["codes"]]
            rows = rows.reshape(-1, self.rows_each)
            if network is None and column["numeric"]:
                values[name] = rows.min(axis=1) if name in self.more_is_better else rows.max(axis=1)
            else:
                values[name] = rows[:, network or 0]
        designs: pd.DataFrame = pd.DataFrame(values)[self.statuses != "invalid"]
        return designs

    def pareto(self, designs: pd.DataFrame) -> Json:
        status, is_on_front = self.statuses[designs.index], designs.index.isin(self.sweep.front_points)
        belongs = (status == "infeasible", status == "feasible", is_on_front, status == "best")
        kinds = {kind: designs[own].dropna(subset=self.axes) for kind, own in zip(MARKERS, belongs, strict=True)}
        up, across = (self.columns[name] for name in self.axes)
        return pareto_chart(kinds, across, up, self.keys)

    def curves(self, designs: pd.DataFrame, name: str) -> list[Json]:
        is_more_better = name in self.more_is_better
        return [curve_chart(designs, key, self.columns[name], is_more_better=is_more_better) for key in self.keys]


def sweep_figures(sweep: Sweep) -> dict[str, Figure]:
    if not sweep.valid_points:
        return {}
    designs = _Designs(sweep)
    worst = designs.valid()
    curves = zip((key["name"] for key in designs.keys), designs.curves(worst, designs.axes[0]), strict=True)
    return as_figures({"pareto": designs.pareto(worst), **dict(curves)})


def save_sweep_page(sweep: Sweep, path: Path) -> None:
    write_files({path: sweep_html(sweep, path.stem)})


def sweep_html(sweep: Sweep, title: str) -> str:
    if sweep.points * sweep.job.rows_per_point > _MOST_ROWS:
        raise NpuperfError(f"a page holds at most {_MOST_ROWS:,} rows: sweep again with --sample for a page")
    designs = _Designs(sweep)
    networks = [graph.name for graph in sweep.job.graphs] if designs.rows_each > 1 else []
    data: Json = {
        "columns": _table_columns(designs),
        "rows_each": designs.rows_each,
        "varied": [key["name"] for key in designs.keys],
        "more_is_better": designs.more_is_better,
        "front": sweep.front_points,
        "statuses": _STATUSES,
    }
    if sweep.valid_points:
        views = [designs.valid(network) for network in (None, *range(len(networks)))]
        # The page puts the points in, since it draws only those that can be told apart at its zoom.
        data["pareto"] = designs.pareto(views[0].iloc[:0])
        data["curves"] = [{name: designs.curves(view, name) for name in designs.numeric} for view in views]
    return render(
        "sweep.html",
        title=title,
        data=data,
        sweep=sweep,
        designs=designs,
        networks=networks,
        best=[] if sweep.best_point is None else point_table(sweep, [sweep.best_point]),
        bases=list(_bases(sweep)),
        is_search=isinstance(sweep.space, Search),
        is_metered=all(config.is_metered for config in sweep.job.configs.values()),
        power_reasons=sorted(set(sweep.table["power_reason"].dropna()) - {""})[:3],
    )


def _table_columns(designs: _Designs) -> list[Column]:
    table = designs.sweep.table
    reasons = table[REASON].fillna("")
    reasons = reasons.mask(reasons.eq("") & ~table[MEETS].astype(bool), "another network fails")
    return [
        page_column("status", designs.statuses.repeat(designs.rows_each).tolist()),
        *([page_column("network", table["network"].tolist())] if designs.rows_each > 1 else []),
        *designs.columns.values(),
        *([page_column(REASON, reasons.tolist())] if reasons.ne("").any() else []),
    ]


def _bases(sweep: Sweep) -> Iterator[tuple[str, list[str]]]:
    """Each config's name and flags, and its board or the sections that it uses, where they are not varied."""
    varied = {axis.key for axis in sweep.job.axes}
    for name, config in sweep.job.configs.items():
        settings = {key: value for key, value in config.source.overrides.items() if key not in varied}
        board = config.system.board if "system_config" not in varied else ""
        hidden = (
            varied | ({"system_config"} if board else set()) | (set() if config.has_npu else {"accelerator_config"})
        )
        sections = [f"{key.name} = {config.value(key.name)}" for key in keys_of(Selection) if key.name not in hidden]
        yield f"{name} {flags(settings)}".strip(), [board, *sections] if board else sections
