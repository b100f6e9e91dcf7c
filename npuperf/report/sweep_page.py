"""A sweep as one HTML page: the best design, the Pareto plot, a curve for each varied key, and the table."""

from collections.abc import Iterator

from npuperf.explore.sweeping.job import MEETS, REASON
from npuperf.explore.sweeping.run import Sweep
from npuperf.explore.sweeping.search import Search
from npuperf.hardware.keys import Selection, keys_of
from npuperf.report.advice_text import flags
from npuperf.report.page import page_column, render
from npuperf.report.sweep_text import point_table

# All of the summary's columns would make 100,000 points too heavy for a browser; the CSV has the rest.
_FIGURES = ("inference_time", "sram_memory_used", "mac_utilisation", "energy", "area", "fits", "runs", "bound", REASON)


def sweep_html(sweep: Sweep, title: str) -> str:
    job, table = sweep.job, sweep.table
    varied, networks = [axis.key for axis in job.axes], [graph.name for graph in job.graphs]
    objectives = (job.goal, *job.front_objectives)
    asked = [one.column for one in objectives] + [one.column for one in job.requirements]
    names = [name for name in dict.fromkeys([*varied, *asked, *_FIGURES]) if table[name].dropna().ne("").any()]
    data = {
        # Row r of a column is design r // len(networks), on network r % len(networks).
        "columns": [page_column(name, table[name].tolist(), exact=name in varied) for name in names],
        "networks": page_column("network", networks),
        "varied": varied,
        "objectives": [one.column for one in job.front_objectives],
        "maximised": ["mac_utilisation", *(one.column for one in objectives if one.is_maximised)],
        "feasible": table[MEETS].tolist()[:: len(networks)],
        "front": sweep.front_points,
        "best": sweep.best_point,
    }
    return render(
        "sweep.html",
        title=title,
        data=data,
        sweep=sweep,
        best=[] if sweep.best_point is None else point_table(sweep, [sweep.best_point]),
        bases=list(_bases(sweep)),
        is_search=isinstance(sweep.space, Search),
    )


def _bases(sweep: Sweep) -> Iterator[tuple[str, list[str]]]:
    """Each config's name and flags, and the sections that it uses where they are not varied."""
    varied = {axis.key for axis in sweep.job.axes}
    for name, config in sweep.job.configs.items():
        settings = {key: value for key, value in config.source.overrides.items() if key not in varied}
        sections = [f"{key.name} = {config.value(key.name)}" for key in keys_of(Selection) if key.name not in varied]
        yield f"{name} {flags(settings)}".strip(), sections
