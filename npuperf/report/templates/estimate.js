const { summary, passes, areas, colours } = data;
const [kibName, KIB] = scales.size[0];
const usedAreas = areas.filter((area) => area.bytes.some(Boolean));
const byBound = (some) => Object.keys(colours).map((bound) => [bound, some.filter((pass) => pass.bound === bound)]).filter(([, found]) => found.length);
const wrapped = (text) => plain(text.replace(/(.{40}\S*) /g, "$1\n")).replace(/\n/g, "<br>");
let chosen = null;

const describe = (pass) => [
  `<b>${pass.pass_index}: ${plain(pass.label)}</b>`,
  wrapped(`${pass.operators} → ${pass.ofm_shape}`),
  `${duration(pass.time)} (${percent(pass.time / (summary.inference_time || 1))}), bound by ${pass.bound}`,
  pass.cpu_reason ? wrapped(pass.cpu_reason) : `MAC utilisation ${percent(pass.mac_utilisation)}`,
].join("<br>");

const onTwoLines = (name) => name.replace(/(.{6}\S*) /, "$1 <br>") + " ";
const line = (more) => ({ type: "line", line: { color: BAD, width: 1.2, dash: "dash" }, ...more });
const label = (text, more) => ({ text, showarrow: false, font: { size: 11 }, ...more });

{% include "timeline.js" %}


function chooser(id, options, selected, show) {
  const select = byId(id);
  select.append(...options.map((area) => new Option(area.label, area.key, false, area === selected)));
  select.parentElement.hidden = options.length < 2;
  select.onchange = () => show(options[select.selectedIndex]);
  select.onchange();
}

function drawTradeoff() {
  const x = data.tradeoff.map((point) => point.budget_bytes / KIB), y = data.tradeoff.map((point) => point.inference_time / timeSize);
  const hovertemplate = `%{x:,.4~f} ${kibName}: %{y:.4~g} ${timeName}<extra></extra>`;
  draw("tradeoff", [
    { name: "Fastest within the budget", x, y, mode: "lines+markers", line: { shape: "hv", color: ACCENT }, hovertemplate },
    { name: "This estimate", x: [data.sram_bytes / KIB], y: [summary.inference_time / timeSize], mode: "markers", hovertemplate,
      marker: { symbol: "circle-open", size: 14, color: BAD, line: { width: 2 } } },
  ], { height: 260, xaxis: axis(`SRAM (${kibName})`), yaxis: axis(`Inference time (${timeName})`) });
}

function tensorBoxes(held) {
  const palette = ["#6f9be3", "#f0b264", "#6cc5b0", "#b79ad6"];
  const kinds = [...new Set(["feature map", "weight buffer", ...held.map((one) => one.kind)])];
  return kinds.map((name, at) => {
    const some = held.filter((one) => one.kind === name);
    return {
      type: "bar", name, offset: 0, hoverinfo: "text", customdata: some.map((one) => one.first_pass),
      marker: { color: palette[at % palette.length], line: { color: "rgba(255,255,255,.6)", width: passes.length > 150 ? 0 : 0.6 } },
      x: some.map((one) => one.first_pass - 0.5), width: some.map((one) => one.last_pass - one.first_pass + 1),
      base: some.map((one) => one.offset_bytes / KIB), y: some.map((one) => one.size_bytes / KIB),
      text: passes.length > 40 ? [] : some.map((one) => plain(one.label)),
      textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: { color: "#10203d", size: 11 },
      hovertext: some.map((one) => `<b>${plain(one.label)}</b><br>${size(one.size_bytes)} at ${whole(one.offset_bytes)}<br>passes ${one.first_pass} to ${one.last_pass}`),
    };
  }).filter((trace) => trace.x.length);
}

function drawArena(area) {
  const held = data.allocations.filter((one) => one.area === area.key), traces = tensorBoxes(held);
  const top = held.reduce((most, one) => Math.max(most, (one.offset_bytes + one.size_bytes) / KIB), 0);
  const shapes = [], annotations = [], pixelsPerPass = (byId("arena").clientWidth - 80) / passes.length;
  for (const number of new Set(passes.map((pass) => pass.cascade).filter(Boolean))) {
    const [x0, x1] = [passes.findIndex((pass) => pass.cascade === number) - 0.5, passes.findLastIndex((pass) => pass.cascade === number) + 0.5];
    shapes.push({ type: "rect", layer: "below", yref: "paper", x0, x1, y0: 0, y1: 1, fillcolor: FAINT, line: { color: FAINT, width: 1 } });
    if ((x1 - x0) * pixelsPerPass > 64) annotations.push(label(`cascade ${number}`, { x: x0, xanchor: "left", y: 1, yref: "paper", yanchor: "top" }));
  }
  if (area.key === "Sram") {
    const peak = data.peak_pass, budget = summary.sram_budget_bytes / KIB, live = passes.map((pass) => pass.sram_used / KIB);
    traces.push({
      name: "in use", mode: "lines", x: range(passes.length + 1).map((index) => index - 0.5), y: [...live, live.at(-1)],
      line: { shape: "hv", color: NEUTRAL, width: 1.5 }, hoverinfo: "skip", visible: passes.length > 300 ? "legendonly" : true,
    });
    shapes.push(line({ x0: peak, x1: peak, y0: 0, y1: top * 1.05 }));
    annotations.push(label(`peak: ${size(passes[peak].sram_used)}`, { x: peak, y: top * 1.05, yanchor: "bottom", xanchor: peak < passes.length / 2 ? "left" : "right" }));
    if (budget && budget < top * 1.2) {
      shapes.push(line({ xref: "paper", x0: 0, x1: 1, y0: budget, y1: budget, line: { color: BAD, width: 1, dash: "dot" } }));
      annotations.push(label(`budget: ${size(budget * KIB)}`, { xref: "paper", x: 1, y: budget, yanchor: "bottom" }));
    }
  }
  draw("arena", traces, {
    height: 340, barmode: "overlay", showlegend: true, shapes, annotations, uniformtext: { minsize: 10, mode: "hide" },
    xaxis: axis("Pass", { range: [-0.5, passes.length - 0.5], showgrid: false, ...(passes.length < 12 && { dtick: 1 }) }),
    yaxis: axis(`${area.label} address (${kibName})`, { range: [0, top * 1.24] }),
  });
}

function drawRoofline(area) {
  const work = (pass) => pass.nn_macs || pass.ofm_shape.split("x").reduce((product, extent) => product * extent, 1);
  const shown = passes.filter((pass) => pass.cycles_total && area.bytes[pass.pass_index] && work(pass));
  const intensity = (pass) => work(pass) / area.bytes[pass.pass_index], longest = Math.max(...shown.map((pass) => pass.time));
  const peak = summary.peak_macs_per_cycle, rate = area.peak_bytes_per_second / summary.core_clock, ridge = peak / rate;
  const x = [Math.min(ridge / 8, ...shown.map(intensity)) / 2, ridge, Math.max(ridge * 2, ...shown.map(intensity)) * 2];
  const roof = {
    x, y: x.map((one) => Math.min(peak, one * rate)), mode: "lines", line: { color: NEUTRAL, width: 1.5 }, showlegend: false,
    hoverinfo: "text", text: `${whole(peak)} MACs/cycle; ${bandwidth(area.peak_bytes_per_second)}, or ${rounded(rate)} bytes/cycle`,
  };
  const points = byBound(shown).map(([name, some]) => ({
    name, mode: "markers", x: some.map(intensity), y: some.map((pass) => work(pass) / pass.cycles_total),
    text: some.map(describe), hoverinfo: "text", customdata: some.map((pass) => pass.pass_index),
    marker: {
      color: colours[name], opacity: 0.85, line: { color: "#fff", width: 0.6 },
      size: some.map((pass) => 6 + 12 * Math.sqrt(pass.time / longest)), symbol: some.map((pass) => (pass.nn_macs ? "circle" : "diamond")),
    },
  }));
  const decades = { type: "log", dtick: 1, exponentformat: "none" };
  draw("roofline", [roof, ...points], { height: 360, xaxis: axis(`MACs per byte of ${area.label} traffic`, decades), yaxis: axis("MACs per cycle", decades) });
}

function drawTraffic() {
  const purposes = [["feature_map_read", "Feature maps read", ACCENT], ["feature_map_write", "Feature maps written", "#9dbdf2"],
    ["weight_read", "Weights read", "#dd7418"], ["weight_write", "Weights staged", "#f3bc6c"], ["rest", "Commands and tables", "#a3adbd"]];
  const bytes = (area, key) => summary[`${area.column}_${key}_bytes`]
    ?? purposes.slice(0, -1).reduce((rest, [other]) => rest - bytes(area, other), bytes(area, "total"));
  const traces = purposes.map(([key, name, color]) => ({
    type: "bar", orientation: "h", name, marker: { color }, y: usedAreas.map((area) => onTwoLines(area.label)), x: usedAreas.map((area) => bytes(area, key)),
    hoverinfo: "text", hovertext: usedAreas.map((area) => `${name}: ${whole(bytes(area, key))} bytes`),
  }));
  draw("traffic", traces, {
    height: 300, barmode: "stack", bargap: 0.45,
    yaxis: axis("", { showgrid: false, autorange: "reversed" }), xaxis: axis("", { tickformat: "~s", ticksuffix: "B" }),
  });
}

function choose(index) {
  const pass = passes[(chosen = index)];
  byId("choice").hidden = false;
  byId("choice").firstChild.replaceChildren(
    element("b", {}, `Pass ${index}: ${pass.name}`),
    element("p", { className: "muted" }, `${pass.operators}: ${duration(pass.time)}, bound by ${pass.bound}. ${pass.cpu_reason}`),
  );
  markInTimeline(index);
  return table.reveal();
}

const tableColumns = new Map(data.columns.map((column) => [column.name, readColumn(column)]));
tableColumns.get("name").full = (row) => passes[row].name;
tableColumns.get("bound").colour = (row) => colours[passes[row].bound];
const table = dataTable(byId("passes"), {
  columns: [...tableColumns.values()],
  main: tableColumns.get("time"),
  allRows: () => range(passes.length),
  rowClass: (row) => (data.over_budget.includes(row) ? "over" : ""),
  isChosen: (row) => row === chosen,
  choose: (row) => {
    choose(row);
    goTo(byId("choice"));
  },
});
byId("choice").lastChild.onclick = () => goTo(table.reveal());
for (const button of document.querySelectorAll("button[data-pass]")) button.onclick = () => goTo(choose(Number(button.dataset.pass)));

if (byId("tradeoff")) drawTradeoff();
if (byId("timeline")) drawTimeline();
if (byId("arena")) chooser("arena-area", areas.filter((area) => data.allocations.some((one) => one.area === area.key)), areas[0], drawArena);
if (byId("traffic")) {
  chooser("roofline-area", usedAreas, usedAreas.find((area) => summary.bound.startsWith(area.label)), drawRoofline);
  drawTraffic();
}
onMarkClick("timeline", choose);
for (const chart of ["arena", "roofline"]) onMarkClick(chart, (index) => goTo(choose(index)));
