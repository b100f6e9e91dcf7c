// The plot is divided into this many cells across and up, and each kind of design is drawn once in a cell.
const CELLS = [160, 70];
const MOST_CURVE_POINTS = 200;

const columns = new Map(data.columns.map((column) => [column.name, readColumn(column)]));
const networkNames = readColumn(data.networks), networks = range(data.networks.codes.length);
const designs = range(data.feasible.length), onFront = new Set(data.front);
const time = columns.get("inference_time");
const designOf = (row) => Math.floor(row / networks.length);
const everyRowOf = (design) => networks.map((network) => design * networks.length + network);
const rowsOf = (design) => (byId("network").value === "" ? everyRowOf(design) : [design * networks.length + Number(byId("network").value)]);
const isValid = (design) => time !== undefined && everyRowOf(design).every((row) => time.value(row) !== null);
const statusOf = (design) => (onFront.has(design) ? "front" : data.feasible[design] ? "feasible" : isValid(design) ? "infeasible" : "invalid");
const reasonOf = (row) => columns.get("reason")?.text(row) || (data.feasible[designOf(row)] ? "" : "another network fails");
const validDesigns = designs.filter(isValid);
const axisChoice = (id) => columns.get(byId(id).value);
let chosen = null, view = {};

// A design's value on the chosen network, or its worst on all of them.
function valueOf(column, design) {
  const values = rowsOf(design).map(column.value);
  if (!column.numeric || values.includes(null)) return column.numeric ? null : values[0];
  return data.maximised.includes(column.name) ? Math.min(...values) : Math.max(...values);
}

const setting = (column, value) => `${column.name} = ${value === null ? "none" : `${column.format(value)} ${column.unit}`.trim()}`;

function drawPareto() {
  const pair = [axisChoice("across"), axisChoice("up")], logarithmic = byId("logarithmic").checked;
  const place = (value) => (value === null ? NaN : logarithmic ? Math.log10(value) : value);
  const points = validDesigns.map((design) => ({ design, at: pair.map((column) => valueOf(column, design)) })).filter(({ at }) => at.map(place).every(Number.isFinite));
  const ranges = [view.x, view.y].map((zoomed, side) => zoomed ?? points.reduce(
    ([low, high], { at }) => [Math.min(low, place(at[side])), Math.max(high, place(at[side]))], [Infinity, -Infinity]));
  const cellOf = ({ at }) => at.map((value, side) => Math.floor((CELLS[side] * (place(value) - ranges[side][0])) / (ranges[side][1] - ranges[side][0] || 1)));
  // The front claims the cells that its markers cover, so that the pointer there finds it and not a design beneath.
  const around = ([x, y]) => [-1, 0, 1].flatMap((dx) => [-1, 0, 1].map((dy) => `${x + dx},${y + dy}`));
  const claimed = new Set(points.filter(({ design }) => onFront.has(design)).map(cellOf).flatMap(around));
  const isFree = (cell) => !claimed.has(String(cell)), anywhere = () => true;
  const named = [...new Set([...pair, ...data.varied.map((name) => columns.get(name))])];
  const describe = ({ design }) => [`<b>${statusOf(design)}</b>`, ...named.map((column) => plain(setting(column, valueOf(column, design))))].join("<br>");

  const trace = (name, belongs, mayLieIn, marker) => {
    const cells = new Map();
    for (const point of points.filter(({ design }) => belongs(design))) {
      const cell = cellOf(point);
      if (cell.every((index, side) => index >= 0 && index <= CELLS[side]) && mayLieIn(cell)) cells.set(String(cell), point);
    }
    const shown = [...cells.values()], [x, y] = [0, 1].map((side) => shown.map(({ at }) => at[side]));
    return { name, mode: "markers", x, y, marker, customdata: shown.map(({ design }) => design), text: shown.map(describe), hoverinfo: "text" };
  };
  const traces = [
    trace("Infeasible", (design) => !data.feasible[design], isFree, { color: BAD, opacity: 0.65, size: 6, symbol: "x" }),
    trace("Feasible", (design) => statusOf(design) === "feasible", isFree, { color: NEUTRAL, opacity: 0.8, size: 6 }),
    trace("Pareto front", (design) => onFront.has(design), anywhere, { color: ACCENT, size: 9 }),
    trace("Best", (design) => design === data.best, anywhere, { color: "#e8a013", size: 15, symbol: "star" }),
    trace("Chosen", (design) => design === chosen, anywhere, { color: ACCENT, size: 20, symbol: "circle-open", line: { width: 2 } }),
  ];
  const scale = (zoomed) => ({ type: logarithmic ? "log" : "linear", ...(zoomed ? { range: zoomed, autorange: false } : { autorange: true }) });
  const axes = { xaxis: axis(plain(pair[0].title), scale(view.x)), yaxis: axis(plain(pair[1].title), scale(view.y)) };
  return draw("pareto", traces, { height: 440, showlegend: true, ...axes });
}

function drawCurve(target, key) {
  const figure = axisChoice("up"), groups = new Map();
  for (const design of validDesigns) {
    const level = valueOf(key, design), value = valueOf(figure, design);
    if (level === null || value === null) continue;
    if (!groups.has(level)) groups.set(level, []);
    groups.get(level).push(value);
  }
  const levels = key.numeric ? [...groups.keys()].sort((a, b) => a - b) : [...groups.keys()];
  const step = Math.ceil(levels.length / MOST_CURVE_POINTS);
  const kept = levels.filter((_, at) => at % step === 0 || at === levels.length - 1);
  const sorted = kept.map((level) => Float64Array.from(groups.get(level)).sort());
  const at = (share) => sorted.map((values) => {
    const place = share * (values.length - 1);
    return (values[Math.floor(place)] + values[Math.ceil(place)]) / 2;
  });
  const x = key.numeric ? kept : kept.map(plain), edge = { x, mode: "lines", line: { width: 0 } };
  const traces = [
    { ...edge, name: "lower quartile", y: at(0.25) },
    { ...edge, name: "upper quartile", y: at(0.75), fill: "tonexty", fillcolor: "rgba(59,120,220,.18)" },
    { x, name: "lowest", y: at(0), mode: "lines", line: { color: NEUTRAL, width: 1, dash: "dot" } },
    { x, name: "median", y: at(0.5), mode: kept.length > 40 ? "lines" : "lines+markers", line: { color: ACCENT } },
  ];
  const type = byId("logarithmic").checked ? "log" : "linear";
  draw(target, traces, {
    height: 270, showlegend: false, hovermode: "x unified", margin: { l: 48, r: 12, t: 20, b: 44 },
    xaxis: axis(plain(key.title), { type: key.numeric ? type : "category" }),
    yaxis: axis(plain(figure.title), { type, rangemode: "tozero", hoverformat: ".4~g" }),
  });
}

function drawAll() {
  view = {};
  data.varied.forEach((key, at) => drawCurve(byId("curves").children[at], columns.get(key)));
  return drawPareto();
}

function choose(design) {
  chosen = design;
  const listed = (some, row) => some.filter((column) => column.value(row) !== null).map((column) => setting(column, column.value(row))).join(", ");
  const figures = numeric.filter((column) => !data.varied.includes(column.name));
  const settings = listed(data.varied.map((name) => columns.get(name)), everyRowOf(design)[0]);
  byId("choice").hidden = false;
  byId("choice").firstChild.replaceChildren(
    element("b", {}, `${settings} (${statusOf(design)})`),
    ...everyRowOf(design).map((row, network) => element("p", { className: "muted" }, `${networkNames.text(network)}: `, [listed(figures, row), reasonOf(row)].filter(Boolean).join("; "))),
  );
  if (!onFront.has(design) && byId("front-only").checked) byId("front-only").click();
  table.reveal();
  if (validDesigns.length) drawPareto();
}

const numeric = [...columns.values()].filter((column) => column.numeric);
const words = (name, text) => ({ name, title: name, value: text, text });
const frontFirst = ["front", "feasible", "infeasible", "invalid"].flatMap((status) => (status === "front" ? data.front : designs.filter((design) => statusOf(design) === status)));
const table = dataTable(byId("points"), {
  columns: [
    words("status", (row) => statusOf(designOf(row))),
    ...(networks.length > 1 ? [words("network", (row) => networkNames.text(row % networks.length))] : []),
    ...[...columns.values()].map((column) => (column.name === "reason" ? words("reason", reasonOf) : column)),
  ],
  main: time,
  allRows: () => (byId("front-only").checked ? data.front : frontFirst).flatMap(rowsOf),
  rowClass: (row) => statusOf(designOf(row)),
  isChosen: (row) => designOf(row) === chosen,
  choose: (row) => {
    choose(designOf(row));
    goTo(byId("choice"));
  },
});
byId("front-only").onchange = table.refresh;
byId("choice").lastChild.onclick = () => goTo(table.reveal());
byId("network").append(...networks.map((network) => new Option(networkNames.text(network), network)));
byId("network-choice").hidden = networks.length < 2;

if (validDesigns.length) {
  const preferred = [...new Set([...data.objectives, "inference_time", "sram_memory_used"])].filter((name) => columns.get(name)?.numeric);
  ["up", "across"].forEach((id, at) => byId(id).append(...numeric.map(({ name, title }) => new Option(title, name, false, name === preferred[at]))));
  byId("curves").append(...data.varied.map(() => element("div")));
  for (const id of ["network", "across", "up", "logarithmic"]) byId(id).addEventListener("change", drawAll);
  byId("network").addEventListener("change", table.refresh);
  drawAll().then((plot) => {
    onMarkClick("pareto", choose);
    plot.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((key) => key.includes("range"))) return;
      const zoomed = (one) => (one.autorange ? undefined : [...one.range]);
      view = { x: zoomed(plot.layout.xaxis), y: zoomed(plot.layout.yaxis) };
      drawPareto();
    });
  });
} else {
  byId("front").hidden = byId("keys").hidden = true;
}
