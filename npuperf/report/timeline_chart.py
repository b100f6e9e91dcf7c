"""The timeline: a lane for each unit, and one for each memory that is used."""

from collections.abc import Iterator, Sequence

from npuperf.backends.table import backend_of
from npuperf.estimation.spans import Span, Track, bandwidth_steps
from npuperf.estimation.summary import HOST_BOUND
from npuperf.explore.column_units import BYTES_PER_SECOND, SECONDS
from npuperf.hardware import Area
from npuperf.report.charts import NEUTRAL, Json, axis, chart, plain
from npuperf.report.figures import duration, size
from npuperf.report.page import typeset, unit_symbol
from npuperf.report.pass_marks import PassMarks, on_two_lines

# Outlines part a few wide bars, but would drown many narrow ones.
_MOST_OUTLINED_BARS = 150


class Timeline:
    def __init__(self, marks: PassMarks, spans: Sequence[Span]) -> None:
        self._marks, self._spans, self._estimate = marks, spans, marks.estimate
        self._symbol = SECONDS.symbol_for(marks.estimate.inference_time)
        self._seconds = float(SECONDS.multiples[self._symbol])

    def chart(self) -> Json:
        filled = ((name, [trace for trace in traces if trace["x"]]) for name, traces in self._lanes())
        lanes = [(name, traces) for name, traces in filled if traces]
        suffixes = ["", *range(2, len(lanes) + 1)]
        layout, drawn = {}, []
        for lane, ((name, traces), suffix) in enumerate(zip(lanes, suffixes, strict=True)):
            layout[f"yaxis{suffix}"] = axis(
                "",
                domain=[1 - (lane + 0.88) / len(lanes), 1 - lane / len(lanes)],
                range=[0, 1],
                fixedrange=True,
                showgrid=False,
                tickvals=[0.5],
                ticktext=[on_two_lines(name)],
            )
            drawn += [trace | {"yaxis": f"y{suffix}"} for trace in traces]
        end = max(span.end_time for span in self._spans) / self._seconds
        return chart(
            drawn,
            height=130 + 50 * len(lanes),
            barmode="overlay",
            plot_bgcolor="rgba(124,136,156,0.08)",
            showlegend=True,
            xaxis=axis(f"Time ({unit_symbol(self._symbol)})", anchor=f"y{suffixes[-1]}", range=[0, end]),
            **layout,
        )

    def _lanes(self) -> Iterator[tuple[str, list[Json]]]:
        config, marks = self._estimate.config, self._marks
        on_npu, on_dma, on_cpu, on_host = ([one for one in self._spans if one.track is track] for track in Track)
        yield "NPU", self._by_bound(on_npu)
        yield "Cascades", [self._cascades(on_npu)]
        yield backend_of(config).words.array, [self._load([span for span in on_npu if span.mac_cycles])]
        # A transfer reads and writes the same bytes.
        moved = [f"{self._title(one)}<br>{size(max(one.moved_bytes.values(), default=0))}" for one in on_dma]
        yield "DMA", [self._bars(on_dma, "#b08a3c", moved)]
        for area in marks.used_areas:
            yield config.label(area), [self._traffic(area)]
        overhead = self._bars(on_host, marks.colours[HOST_BOUND], ["Host overhead"] * len(on_host), HOST_BOUND)
        yield "CPU", [*self._by_bound(on_cpu, listed=on_npu), overhead | {"customdata": []}]

    def _title(self, span: Span) -> str:
        return f"<b>{span.pass_index}: {plain(self._marks.labels[span.pass_index])}</b>"

    def _bars(self, spans: Sequence[Span], colour: str, texts: Sequence[str], name: str = "") -> Json:
        outline = {"color": "rgba(255,255,255,0.6)", "width": 0.6 if len(self._spans) <= _MOST_OUTLINED_BARS else 0}
        return {
            "type": "bar",
            "name": plain(name),
            "legendgroup": name,
            "showlegend": bool(name),
            "offset": 0,
            "marker": {"color": colour, "line": outline},
            "x": [span.start_time / self._seconds for span in spans],
            "width": [(span.end_time - span.start_time) / self._seconds for span in spans],
            "y": [1] * len(spans),
            "customdata": [span.pass_index for span in spans],
            "hoverinfo": "text",
            "hovertext": [f"{text}<br>{_length(span)}" for span, text in zip(spans, texts, strict=True)],
        }

    def _by_bound(self, spans: Sequence[Span], listed: Sequence[Span] = ()) -> list[Json]:
        """The legend has the bounds of the `listed` spans already."""
        rows, traces = self._estimate.pass_rows, []
        in_legend = {rows[span.pass_index]["bound"] for span in listed}
        for bound, colour in self._marks.colours.items():
            own = [span for span in spans if rows[span.pass_index]["bound"] == bound]
            texts = [self._marks.descriptions[span.pass_index] for span in own]
            traces.append(self._bars(own, colour, texts, bound) | {"showlegend": bound not in in_legend})
        return traces

    def _cascades(self, on_npu: Sequence[Span]) -> Json:
        wholes, texts = [], []
        for number, passes in self._marks.cascades().items():
            if own := [span for span in on_npu if passes[0] <= span.pass_index <= passes[-1]]:
                wholes.append(Span(Track.NPU, passes[0], own[0].start_time, own[-1].end_time))
                texts.append(f"<b>Cascade {number}</b><br>The stripes of passes {passes[0]} to {passes[-1]} take turns")
        return self._bars(wholes, NEUTRAL, texts) | {"base": 0.3, "y": [0.4] * len(wholes)}

    def _load(self, spans: Sequence[Span]) -> Json:
        clock_hz = self._estimate.summary["core_clock"]
        loads = [span.mac_cycles / max((span.end_time - span.start_time) * clock_hz, span.mac_cycles) for span in spans]
        texts = [f"{self._title(span)}<br>Busy for {load:.1%}" for span, load in zip(spans, loads, strict=True)]
        return self._bars(spans, "#7aa7ee", texts) | {"y": loads}

    def _traffic(self, area: Area) -> Json:
        label, peak = self._estimate.config.label(area), self._marks.peak_bytes_per_second(area)
        steps, colour = bandwidth_steps(self._spans, area), self._marks.colours[f"{label} bandwidth"]
        return {
            "mode": "lines",
            "fill": "tozeroy",
            "fillcolor": colour,
            "line": {"shape": "hv", "width": 0, "color": colour},
            "showlegend": False,
            "x": [time / self._seconds for time, _ in steps],
            "y": [rate / peak for _, rate in steps],
            "hovertemplate": f"{plain(label)}: %{{y:.0%}} of {BYTES_PER_SECOND.text(peak)}<extra></extra>",
        }


def _length(span: Span) -> str:
    commands = f", for {span.commands:,} like commands" if span.commands > 1 else ""
    return f"This bar: {typeset(duration(span.end_time - span.start_time))}{commands}"
