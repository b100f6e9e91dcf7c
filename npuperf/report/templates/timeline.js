// The timeline: a lane for each unit, and one for each memory that is used.
const [timeName, timeSize] = multipleFor(scales.time, summary.inference_time);
const spansOn = (track) => data.spans.filter((span) => span.track === track);

function spanBars(spans, color, tell, height = () => 1) {
  return {
    type: "bar", offset: 0, showlegend: false, hoverinfo: tell ? "text" : "skip",
    // Outlines part a few wide bars, but would drown many narrow ones.
    marker: { color, line: { color: "rgba(255,255,255,.6)", width: data.spans.length > 150 ? 0 : 0.6 } },
    x: spans.map((span) => span.start / timeSize), width: spans.map((span) => span.time / timeSize), y: spans.map(height),
    customdata: spans.map((span) => span.pass), hovertext: tell && spans.map(tell),
  };
}

function timelineLanes() {
  const command = (span) => `${describe(passes[span.pass])}<br><b>This ${span.track === "DMA" ? `transfer: ${size(span.bytes)} in` : "command:"} ${duration(span.time)}</b>`;
  const onNpu = spansOn("NPU"), legend = (name, trace) => ({ ...trace, name, showlegend: true });
  const byBound = Object.keys(colours).map((bound) => legend(bound, spanBars(onNpu.filter((span) => passes[span.pass].bound === bound), colours[bound], command)));
  const busy = (span) => Math.min(span.mac_cycles / (span.time * summary.core_clock || 1), 1);
  const traffic = (area) => ({
    mode: "lines", fill: "tozeroy", fillcolor: area.colour, line: { shape: "hv", width: 0, color: area.colour }, showlegend: false, hoverinfo: "text",
    x: area.steps.map(([time]) => time / timeSize), y: area.steps.map(([, rate]) => rate / area.peak_bytes_per_second),
    text: area.steps.map(([, rate]) => `${area.label}: ${bandwidth(rate)} of ${bandwidth(area.peak_bytes_per_second)}`),
  });
  const lanes = [
    ["NPU", byBound],
    [data.array, [spanBars(onNpu.filter(busy), "#7aa7ee", (span) => `${command(span)}<br>Busy for ${percent(busy(span))} of it`, busy)]],
    ["DMA", [spanBars(spansOn("DMA"), "#b08a3c", command)]],
    ...usedAreas.map((area) => [area.label, [traffic(area)]]),
    ["CPU", [
      legend("CPU", spanBars(spansOn("CPU"), colours.CPU, (span) => describe(passes[span.pass]))),
      { ...legend("host overhead", spanBars(spansOn("host overhead"), colours["host overhead"], (span) => `Host overhead: ${duration(span.time)}`)), customdata: [] },
    ]],
  ];
  return lanes.map(([name, traces]) => [name, traces.filter((trace) => trace.x.length)]).filter(([, traces]) => traces.length);
}

function drawTimeline() {
  const lanes = timelineLanes(), suffix = (lane) => (lane ? lane + 1 : "");
  const layout = {
    height: 130 + 50 * lanes.length, barmode: "overlay", plot_bgcolor: "rgba(124,136,156,.08)", showlegend: true,
    xaxis: axis(`Time (${timeName})`, { anchor: "y" + suffix(lanes.length - 1), range: [0, data.spans_end / timeSize] }),
  };
  lanes.forEach(([name], lane) => {
    const domain = [1 - (lane + 0.88) / lanes.length, 1 - lane / lanes.length];
    layout["yaxis" + suffix(lane)] = axis("", { domain, range: [0, 1], fixedrange: true, showgrid: false, tickvals: [0.5], ticktext: [onTwoLines(name)] });
  });
  draw("timeline", lanes.flatMap(([, traces], lane) => traces.map((trace) => ({ ...trace, yaxis: "y" + suffix(lane) }))), layout);
}

// Frames the time from a pass's first command to its last, and dims the bars of other passes.
function markInTimeline(index) {
  const own = data.spans.filter((span) => span.pass === index && span.track !== "host overhead");
  const [x0, x1] = [Math.min(...own.map((span) => span.start)), Math.max(...own.map((span) => span.start + span.time))].map((time) => time / timeSize);
  const shapes = own.length ? [{ type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, line: { color: BAD, width: 1.5 } }] : [];
  const selectedpoints = byId("timeline").data.map((trace) => (trace.customdata ?? []).flatMap((pass, at) => (pass === index ? [at] : [])));
  Plotly.update("timeline", { selectedpoints, "unselected.marker.opacity": 0.4 }, { shapes, "xaxis.range": [0, data.spans_end / timeSize] });
}
