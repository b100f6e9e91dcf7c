// The plot is divided into this many cells across and up, and each kind of point is drawn once in a cell.
const CELLS = [160, 70];
const MOST_CURVE_POINTS = 200;
const UNITS = [
  [/_time$/, 1e3, "ms"], [/_memory_used$/, 1, "KiB"], [/clock$/, 1e-6, "MHz"], [/^energy/, 1e6, "µJ"],
  [/^area$/, 1, "mm²"], [/^mac_utilisation$/, 100, "%"], [/^average_power$/, 1e3, "mW"], [/_latency$/, 1, "cycles"],
];
const byId = (id) => document.getElementById(id);
const onFront = new Set(data.front);
const everyRow = Array.from({ length: data.rows }, (_, row) => row);

const columns = new Map(data.columns.map(({ name, numeric, levels, codes }) => {
  // A varied size is in bytes, as in the .ini file.
  const isSize = data.varied.includes(name) && /(_size|_capacity)$/.test(name);
  const [, factor, unit] = isSize ? [null, 1 / 1024, "KiB"] : UNITS.find(([pattern]) => pattern.test(name)) ?? [null, 1, ""];
  const values = numeric ? levels.map((level) => (level === null ? null : level * factor)) : levels;
  const value = (row) => values[codes[row]] ?? null;
  const title = numeric && unit ? `${name} (${unit})` : name;
  const text = (row) => (numeric && value(row) !== null ? rounded(value(row)) : value(row) ?? "");
  return [name, { name, title, numeric, value, text, levels, unit: numeric ? unit : "" }];
}));
const time = columns.get("inference_time"), networks = columns.get("network");
const fits = (row) => columns.get("fits")?.value(row) !== "no";
const setting = (name, row) => `${name} = ${columns.get(name).text(row)} ${columns.get(name).unit}`.trim();
const chosen = (id) => columns.get(byId(id).value);
let validRows = [];

function drawPareto(view = {}) {
  const pair = [chosen("across"), chosen("up")], logarithmic = byId("logarithmic").checked;
  const place = (column, row) => (logarithmic ? Math.log10(column.value(row)) : column.value(row));
  const rows = validRows.filter((row) => pair.every((column) => Number.isFinite(place(column, row)) && column.value(row) !== null));
  const ranges = [view.x, view.y].map((range, at) => range ?? rows.reduce(
    ([low, high], row) => [Math.min(low, place(pair[at], row)), Math.max(high, place(pair[at], row))], [Infinity, -Infinity]));
  const cell = (at, row) => Math.floor((CELLS[at] * (place(pair[at], row) - ranges[at][0])) / (ranges[at][1] - ranges[at][0] || 1));
  const kinds = [
    ["Does not fit", (row) => !onFront.has(row) && !fits(row), { color: "#e8b4ae", size: 5, symbol: "x" }],
    ["Other points", (row) => !onFront.has(row) && fits(row), { color: "#b4bfd0", size: 6 }],
    ["Pareto front", (row) => onFront.has(row), { color: ACCENT, size: 9, line: { color: "#fff", width: 1 } }],
  ];
  // The front claims the cells that its markers cover, so that hovering there finds it and not a point beneath.
  const around = (row) => [-1, 0, 1].flatMap((dx) => [-1, 0, 1].map((dy) => `${cell(0, row) + dx},${cell(1, row) + dy}`));
  const claimed = new Set(rows.filter((row) => onFront.has(row)).flatMap(around));
  const traces = kinds.map(([name, belongs, marker]) => {
    const cells = new Map();
    for (const row of rows.filter(belongs)) {
      const [x, y] = [cell(0, row), cell(1, row)];
      const inView = x >= 0 && x <= CELLS[0] && y >= 0 && y <= CELLS[1];
      if (inView && (onFront.has(row) || !claimed.has(x + "," + y))) cells.set(x + "," + y, row);
    }
    const shown = [...cells.values()], named = [...new Set([...pair.map((column) => column.name), ...data.varied])];
    const text = shown.map((row) => named.map((key) => plain(setting(key, row))).join("<br>"));
    return { name, mode: "markers", x: shown.map(pair[0].value), y: shown.map(pair[1].value), marker, text, hoverinfo: "text" };
  });
  const scale = (range) => ({ type: logarithmic ? "log" : "linear", ...(range ? { range, autorange: false } : { autorange: true }) });
  const axes = { xaxis: axis(plain(pair[0].title), scale(view.x)), yaxis: axis(plain(pair[1].title), scale(view.y)) };
  return draw("pareto", traces, { height: 440, showlegend: true, ...axes });
}

function drawCurve(target, key) {
  const figure = chosen("up"), groups = new Map();
  for (const row of validRows) {
    if (figure.value(row) === null || key.value(row) === null) continue;
    if (!groups.has(key.value(row))) groups.set(key.value(row), []);
    groups.get(key.value(row)).push(figure.value(row));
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
    { ...edge, name: "upper quartile", y: at(0.75), fill: "tonexty", fillcolor: "rgba(37,99,201,.12)" },
    { x, name: "lowest", y: at(0), mode: "lines", line: { color: MUTED, width: 1, dash: "dot" } },
    { x, name: "median", y: at(0.5), mode: kept.length > 40 ? "lines" : "lines+markers", line: { color: ACCENT } },
  ];
  const type = byId("logarithmic").checked ? "log" : "linear";
  draw(target, traces, {
    height: 270, showlegend: false, hovermode: "x unified", margin: { l: 56, r: 16, t: 20, b: 44 },
    xaxis: axis(plain(key.title), { type: key.numeric ? type : "category" }),
    yaxis: axis(plain(figure.title), { type, rangemode: "tozero", hoverformat: ".4~g" }),
  });
}

function showFastest() {
  const best = validRows.filter(fits).reduce((a, b) => (a === null || time.value(b) < time.value(a) ? b : a), null);
  byId("fastest").textContent = best === null ? "None" : duration(time.value(best) / 1e3);
  const named = networks.levels.length > 1 ? ["network", ...data.varied] : data.varied;
  byId("fastest-point").textContent = best === null ? "" : named.map((key) => setting(key, best)).join(", ");
}

function drawAll() {
  validRows = everyRow.filter((row) => time.value(row) !== null && networks.value(row) === byId("network").value);
  showFastest();
  data.varied.forEach((key, at) => drawCurve(byId("curves").children[at], columns.get(key)));
  return drawPareto();
}

const numeric = [...columns.values()].filter((column) => column.numeric);
const preferred = [...new Set([...data.objectives, "inference_time", "sram_memory_used"])].filter((name) => columns.get(name)?.numeric);
["up", "across"].forEach((id, at) => byId(id).append(...numeric.map(({ name, title }) => new Option(title, name, false, name === preferred[at]))));
byId("network").append(...networks.levels.map((name) => new Option(shortened(name, 40), name)));
byId("network-choice").hidden = networks.levels.length < 2;
byId("curves").append(...data.varied.map(() => element("div")));
for (const id of ["network", "across", "up", "logarithmic"]) byId(id).onchange = drawAll;
drawAll().then((plot) => plot.on("plotly_relayout", () => {
  const view = (one) => (one.autorange ? undefined : [...one.range]);
  drawPareto({ x: view(plot.layout.xaxis), y: view(plot.layout.yaxis) });
}));

const frontColumn = { title: "front", value: (row) => (onFront.has(row) ? "front" : null), text: () => "✓" };
const tableColumns = [frontColumn, ...columns.values()].filter((column) => column !== networks || networks.levels.length > 1);
const frontFirst = [...data.front, ...everyRow.filter((row) => !onFront.has(row))];
byId("front-only").onchange = dataTable(byId("points"), tableColumns, () => (byId("front-only").checked ? data.front : frontFirst));
