const { summary, passes, areas, colours } = data;
const KIB = 1024;
const [timeScale, timeName] = timeUnit(summary.inference_time);
// Outlines part a few wide boxes, but would drown many narrow ones.
const outline = { color: "#fff", width: passes.length > 150 ? 0 : 0.6 };
const areaColour = (area) => (area.key === "Sram" ? "#12866f" : "#dd7418");
const share = (pass) => pass.time / (summary.inference_time || 1);
const byBound = (some) => Object.keys(colours).map((bound) => [bound, some.filter((pass) => pass.bound === bound)]).filter(([, found]) => found.length);
passes.forEach((pass, index) => (pass.index = index));

const describe = (pass) => [
  `<b>${pass.index}: ${plain(shortened(pass.name, 60))}</b>`,
  `${plain(shortened(pass.operators, 60))} → ${shortened(pass.ofm_shape, 40)}`,
  `${duration(pass.time)} (${percent(share(pass))}), bound by ${pass.bound}`,
  pass.cpu_reason ? plain(pass.cpu_reason.replace(/(.{60}\S*) /g, "$1\n")).replace(/\n/g, "<br>") : `MAC utilisation ${percent(pass.mac_utilisation)}`,
].join("<br>");

const line = (more) => ({ type: "line", line: { color: BAD, width: 1.2, dash: "dash" }, ...more });
const label = (text, more) => ({ text, showarrow: false, font: { size: 11, color: BAD }, bgcolor: "rgba(255,255,255,.85)", ...more });

function chooser(id, options, selected, show) {
  const select = document.getElementById(id);
  select.append(...options.map((area) => new Option(area.label, area.key, false, area === selected)));
  select.parentElement.hidden = options.length < 2;
  select.onchange = () => show(options[select.selectedIndex]);
  if (options.length) select.onchange();
}

function drawTradeoff() {
  const x = data.tradeoff.map((point) => point.budget_bytes / KIB), y = data.tradeoff.map((point) => point.inference_time * timeScale);
  const hovertemplate = `%{x:,.4~f} KiB: %{y:.4~g} ${timeName}<extra></extra>`;
  draw("tradeoff", [
    { name: "Fastest schedule within the budget", x, y, mode: "lines+markers", line: { shape: "hv", color: ACCENT }, hovertemplate },
    { name: "This estimate", x: [summary.sram_memory_used], y: [summary.inference_time * timeScale], mode: "markers", hovertemplate,
      marker: { symbol: "circle-open", size: 14, color: BAD, line: { width: 2 } } },
  ], { height: 260, xaxis: axis("SRAM (KiB)"), yaxis: axis(`Inference time (${timeName})`) });
}

function drawTimeline() {
  const onNpu = passes.filter((pass) => pass.placement === "NPU"), lanes = ["Passes", "MAC array", ...areas.map((area) => area.label), "CPU"];
  const bars = (lane, some, height, color, tell = describe) => ({
    type: "bar", yaxis: "y" + (lane ? lane + 1 : ""), offset: 0, showlegend: false, hoverinfo: "text", marker: { color, line: outline },
    x: some.map((pass) => pass.start_time * timeScale), width: some.map((pass) => pass.time * timeScale),
    y: some.map(height), hovertext: some.map(tell),
  });
  const busy = (lane, cycles, color, what) => {
    const some = onNpu.filter(cycles), height = (pass) => Math.min(cycles(pass) / (pass.cycles_total || 1), 1);
    return bars(lane, some, height, color, (pass) => `${describe(pass)}<br><b>${what}: ${whole(cycles(pass))} cycles</b>`);
  };
  const gaps = passes.map((pass, at) => {
    const start_time = at ? passes[at - 1].start_time + passes[at - 1].time : 0;
    return { start_time, time: pass.start_time - start_time };
  }).filter((gap) => gap.time > 1e-12);
  const traces = [
    ...byBound(passes).map(([name, some]) => ({ ...bars(0, some, () => 1, colours[name]), name, showlegend: true })),
    busy(1, (pass) => pass.cycles_npu, "#b9cff4", "Computing"),
    busy(1, (pass) => pass.cycles_useful, ACCENT, "Useful MACs"),
    ...areas.map((area, at) => busy(2 + at, (pass) => area.cycles[pass.index], areaColour(area), `${area.label} access`)),
    bars(lanes.length - 1, passes.filter((pass) => pass.placement === "CPU"), () => 1, colours.CPU),
    { ...bars(lanes.length - 1, gaps, () => 1, colours["host overhead"], (gap) => `Host overhead: ${duration(gap.time)}`), name: "host overhead", showlegend: true },
  ];
  const layout = {
    height: 90 + 58 * lanes.length, barmode: "overlay", plot_bgcolor: "#f6f8fb",
    xaxis: axis(`Time (${timeName})`, { anchor: "y" + lanes.length, range: [0, summary.inference_time * timeScale] }),
  };
  lanes.forEach((name, at) => {
    const domain = [1 - (at + 0.88) / lanes.length, 1 - at / lanes.length];
    layout["yaxis" + (at ? at + 1 : "")] = axis("", { domain, range: [0, 1], fixedrange: true, showgrid: false, tickvals: [0.5], ticktext: [name + " "] });
  });
  draw("timeline", traces, layout);
}

function drawArena(area) {
  const isSram = area.key === "Sram", held = data.allocations.filter((one) => one.area === area.key);
  const palette = ["#6f9be3", "#f0b264", "#6cc5b0", "#b79ad6"];
  const kinds = [...new Set(["feature map", "weight buffer", ...held.map((one) => one.kind)])];
  const traces = kinds.map((name, at) => {
    const some = held.filter((one) => one.kind === name);
    return {
      type: "bar", name, offset: 0, hoverinfo: "text", marker: { color: palette[at % palette.length], line: outline },
      x: some.map((one) => one.first_pass - 0.5), width: some.map((one) => one.last_pass - one.first_pass + 1),
      base: some.map((one) => one.offset_bytes / KIB), y: some.map((one) => one.size_bytes / KIB),
      text: passes.length > 40 ? [] : some.map((one) => plain(shortened(one.name, 24))),
      textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: { color: "#10203d", size: 11 },
      hovertext: some.map((one) => `<b>${plain(shortened(one.name, 60))}</b><br>${size(one.size_bytes)} at ${whole(one.offset_bytes)}<br>passes ${one.first_pass} to ${one.last_pass}`),
    };
  }).filter((trace) => trace.x.length);
  const shapes = [], annotations = [], used = summary[area.column + "_memory_used"];
  for (const number of new Set(passes.map((pass) => pass.cascade).filter(Boolean))) {
    const [x0, x1] = [passes.findIndex((pass) => pass.cascade === number) - 0.5, passes.findLastIndex((pass) => pass.cascade === number) + 0.5];
    shapes.push({ type: "rect", layer: "below", yref: "paper", x0, x1, y0: 0, y1: 1, fillcolor: "#edf0f5", line: { color: "#cbd2dd", width: 1 } });
    if (x1 - x0 > passes.length / 18) annotations.push({ text: `cascade ${number}`, x: x0, xanchor: "left", y: 1, yref: "paper", yanchor: "top", showarrow: false, font: { size: 11 } });
  }
  const top = held.reduce((most, one) => Math.max(most, (one.offset_bytes + one.size_bytes) / KIB), 0);
  if (isSram) {
    const peak = data.peak_pass, budget = summary.sram_budget_bytes / KIB;
    const live = passes.map((pass) => pass.sram_used / KIB);
    traces.push({
      name: "in use", mode: "lines", x: [...passes.map((pass) => pass.index - 0.5), passes.length - 0.5], y: [...live, live.at(-1)],
      line: { shape: "hv", color: "#1b2433", width: 1.2 }, hoverinfo: "skip", visible: passes.length > 300 ? "legendonly" : true,
    });
    shapes.push(line({ x0: peak, x1: peak, y0: 0, y1: top * 1.05 }));
    annotations.push(label(`peak: ${size(used * KIB)}`, { x: peak, y: top * 1.05, yanchor: "bottom", xanchor: peak < passes.length / 2 ? "left" : "right" }));
    if (budget && budget < top * 1.2) {
      shapes.push(line({ xref: "paper", x0: 0, x1: 1, y0: budget, y1: budget, line: { color: "#1b2433", width: 1, dash: "dot" } }));
      annotations.push(label(`budget: ${size(budget * KIB)}`, { xref: "paper", x: 1, y: budget, yanchor: "bottom", font: { size: 11 } }));
    }
  }
  draw("arena", traces, {
    height: 340, barmode: "overlay", showlegend: true, shapes, annotations, uniformtext: { minsize: 10, mode: "hide" },
    xaxis: axis("Pass", { range: [-0.5, passes.length - 0.5], showgrid: false, ...(passes.length < 12 && { dtick: 1 }) }),
    yaxis: axis(`${area.label} address (KiB)`, { range: [0, top * 1.24] }),
  });
}

function drawRoofline(area) {
  const work = (pass) => pass.nn_macs || pass.ofm_shape.split("x").reduce((product, extent) => product * extent, 1);
  const shown = passes.filter((pass) => pass.cycles_total && area.bytes[pass.index] && work(pass));
  const intensity = (pass) => work(pass) / area.bytes[pass.index], longest = Math.max(...shown.map((pass) => pass.time));
  const peak = summary.peak_macs_per_cycle, rate = area.peak_bytes_per_cycle, ridge = peak / rate;
  const x = [Math.min(ridge / 8, ...shown.map(intensity)) / 2, ridge, Math.max(ridge * 2, ...shown.map(intensity)) * 2];
  const roof = {
    x, y: x.map((one) => Math.min(peak, one * rate)), mode: "lines", line: { color: "#1b2433", width: 1.5 }, showlegend: false,
    hoverinfo: "text", text: `${whole(peak)} MACs/cycle; ${rounded(rate)} bytes/cycle`,
  };
  const points = byBound(shown).map(([name, some]) => ({
    name, mode: "markers", x: some.map(intensity), y: some.map((pass) => work(pass) / pass.cycles_total), text: some.map(describe), hoverinfo: "text",
    marker: {
      color: colours[name], opacity: 0.85, line: { color: "#fff", width: 0.6 },
      size: some.map((pass) => 6 + 12 * Math.sqrt(pass.time / longest)), symbol: some.map((pass) => (pass.nn_macs ? "circle" : "diamond")),
    },
  }));
  const decades = { type: "log", dtick: 1, exponentformat: "none" };
  draw("roofline", [roof, ...points], { height: 360, xaxis: axis(`MACs per byte of ${area.label} traffic`, decades), yaxis: axis("MACs per cycle", decades) });
}

function drawTraffic() {
  const purposes = [["feature_map_read", "Feature maps read", "#2563c9"], ["feature_map_write", "Feature maps written", "#9dbdf2"],
    ["weight_read", "Weights read", "#dd7418"], ["weight_write", "Weights staged", "#f3bc6c"], ["rest", "Commands and tables", "#a3adbd"]];
  const bytes = (area, key) => summary[`${area.column}_${key}_bytes`]
    ?? purposes.slice(0, -1).reduce((rest, [other]) => rest - bytes(area, other), bytes(area, "total"));
  const traces = purposes.map(([key, name, color]) => ({
    type: "bar", name, marker: { color }, x: areas.map((area) => area.label), y: areas.map((area) => bytes(area, key)), hoverinfo: "text",
    hovertext: areas.map((area) => `${name}: ${whole(bytes(area, key))} bytes`),
  }));
  const total = (count) => (count >= 1e6 ? rounded(count / 1e6) + " MB" : rounded(count / 1e3) + " kB");
  const annotations = areas.map((area) => ({ x: area.label, y: bytes(area, "total"), yanchor: "bottom", showarrow: false, text: total(bytes(area, "total")) }));
  draw("traffic", traces, { height: 380, barmode: "stack", bargap: 0.55, annotations, legend: { y: 0.95 }, xaxis: axis("", { showgrid: false }), yaxis: axis("", { tickformat: "~s", ticksuffix: "B" }) });
}

function passTable() {
  const words = (title, key, width = 99) => ({ title, value: (row) => passes[row][key], text: (row) => shortened(passes[row][key], width), tip: (row) => passes[row][key] });
  const figure = (title, value, text = whole) => ({ title, numeric: true, value: (row) => value(passes[row]), text: (row) => text(value(passes[row])) });
  const kib = (bytes) => (bytes / KIB).toLocaleString("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
  dataTable(document.getElementById("passes"), [
    figure("#", (pass) => pass.index), words("Name", "name", 26), words("Operators", "operators", 20), words("On", "placement"),
    words("Output", "ofm_shape", 14), figure("Cascade", (pass) => pass.cascade || null),
    figure("Time", (pass) => pass.time, duration), figure("Share", share, percent), figure("MACs", (pass) => pass.nn_macs),
    figure("Util.", (pass) => pass.mac_utilisation, percent), figure("SRAM KiB", (pass) => pass.sram_used, kib),
    figure("Weight KiB", (pass) => pass.encoded_weight_bytes, kib),
    { ...words("Bound by", "bound"), colour: (row) => colours[passes[row].bound], tip: (row) => passes[row].cpu_reason },
  ], () => passes.map((pass) => pass.index));
}

if (document.getElementById("tradeoff")) drawTradeoff();
drawTimeline();
chooser("arena-area", areas.filter((area) => data.allocations.some((one) => one.area === area.key)), areas[0], drawArena);
const used = areas.filter((area) => area.bytes.some(Boolean));
chooser("roofline-area", used, used.find((area) => summary.bound.startsWith(area.label)), drawRoofline);
drawTraffic();
passTable();
