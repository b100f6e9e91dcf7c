"""How an estimate's charts colour and describe its passes."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, groupby
from textwrap import wrap

from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.estimation.rows import PassRow, number_in
from npuperf.estimation.summary import HOST_BOUND
from npuperf.explore.column_units import GIB_PER_SECOND
from npuperf.hardware import Area, Config
from npuperf.report.charts import NEUTRAL, plain
from npuperf.report.figures import duration
from npuperf.report.labels import short_labels
from npuperf.report.page import typeset

LABEL_WIDTH = 48
# One hue a resource: blues for the NPU's own units, greens for the SRAM, and warm ones for the memories outside.
# A memory has one colour for its bandwidth, and a paler one for its latency.
_SRAM_COLOURS = ("#12967c", "#6cc5b0")
_OTHER_MEMORY_COLOURS = (("#dd7418", "#f3bc6c"), ("#cf4d6f", "#eda3b6"), ("#8f9a1f", "#cbd277"))


class PassMarks:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        rows = estimate.pass_rows
        labels = short_labels((row["name"] for row in rows), LABEL_WIDTH)
        self.labels = [labels[row["name"]] for row in rows]
        self.tensor_labels = short_labels((one.name for one in estimate.allocations), LABEL_WIDTH)
        self.shares = [row["time"] / (estimate.inference_time or 1) for row in rows]
        self.colours = {row["bound"]: NEUTRAL for row in rows} | _colours(estimate.config)
        self.descriptions = list(map(self._described, rows))
        self.used_areas = [
            area for area in estimate.config.areas if number_in(estimate.summary, f"{area.column}_total_bytes")
        ]

    def cascades(self) -> dict[int, list[int]]:
        """The passes of each."""
        runs = groupby(self.estimate.pass_rows, lambda row: row["cascade"])
        return {number: [row["pass_index"] for row in rows] for number, rows in runs if number}

    def peak_bytes_per_second(self, area: Area) -> float:
        return GIB_PER_SECOND.in_multiples(number_in(self.estimate.summary, f"{area.column}_bandwidth"), "B/s")

    def _described(self, row: PassRow) -> str:
        index = row["pass_index"]
        lines = [
            f"{counted(row['operators'].split())} → {counted(row['ofm_shape'].split())}",
            f"{typeset(duration(row['time']))} ({self.shares[index]:.1%}), bound by {row['bound']}",
        ]
        if self.estimate.config.has_npu:
            lines.append(row["cpu_reason"] or f"MAC utilisation {row['mac_utilisation']:.1%}")
        parts = (plain(part) for line in lines for part in wrap(line, LABEL_WIDTH, max_lines=4))
        return "<br>".join([f"<b>{index}: {plain(self.labels[index])}</b>", *parts])


def counted(words: Sequence[str]) -> str:
    """A word that is repeated stands once, with its count."""
    return " ".join(word if count == 1 else f"{word} ({count} times)" for word, count in Counter(words).items())


def on_two_lines(name: str) -> str:
    """For the tick of a lane or a bar."""
    return "<br>".join(f"{plain(line)} " for line in wrap(name, 12, break_long_words=False, break_on_hyphens=False))


def _colours(config: Config) -> dict[str, str]:
    words = backend_of(config).words
    colours = {words.array: "#3b78dc", words.output: "#8db4f2", words.decoder: "#5d4fd0", words.start: NEUTRAL}
    colours |= {HOST_BOUND: "#a9b2c1", "CPU": "#b04fbe"}
    others = [area for area in dict.fromkeys([*config.areas, *config.memories]) if area is not Area.SRAM]
    for area, shades in [(Area.SRAM, _SRAM_COLOURS), *zip(others, cycle(_OTHER_MEMORY_COLOURS), strict=False)]:
        colours[f"{config.label(area)} bandwidth"], colours[f"{config.label(area)} latency"] = shades
    return colours
