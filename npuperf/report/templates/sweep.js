// The plot is divided into this many cells across and up, and each kind of design is drawn once in a cell.
const CELLS = [160, 70];

const columns = new Map(data.columns.map((column) => [column.name, readColumn(column)]));
const status = columns.get("status"), keys = data.varied.map((name) => columns.get(name));
const designs = range(status.codes.length / data.rows_each), onFront = new Set(data.front);
const designOf = (row) => Math.floor(row / data.rows_each);
const rowsOf = (design) => range(data.rows_each).map((network) => design * data.rows_each + network);
const statusOf = (design) => status.value(design * data.rows_each);
let chosen = null, view = [];

// A design's value on the chosen network, or its worst on all of them.
function valueOf(column, design) {
  const values = rowsOf(design).map(column.value), network = byId("network").selectedIndex;
  if (network) return values[network - 1];
  if (!column.numeric || values.includes(null)) return column.numeric ? null : values[0];
  return data.more_is_better.includes(column.name) ? Math.min(...values) : Math.max(...values);
}

const setting = (column, value) => `${column.name} = ${value === null ? "none" : `${column.format(value)} ${column.unit}`.trim()}`;
const scale = () => (byId("logarithmic").checked ? "log" : "linear");

function drawPareto() {
  const pair = ["across", "up"].map((id) => columns.get(byId(id).value)), type = scale();
  const place = (value) => (value === null ? NaN : type === "log" ? Math.log10(value) : value);
  const points = designs.filter((design) => statusOf(design) !== "invalid")
    .map((design) => ({ design, at: pair.map((column) => valueOf(column, design)) })).filter(({ at }) => at.map(place).every(Number.isFinite));
  const ranges = [0, 1].map((side) => view[side] ?? points.reduce(
    ([low, high], { at }) => [Math.min(low, place(at[side])), Math.max(high, place(at[side]))], [Infinity, -Infinity]));
  const cellOf = ({ at }) => at.map((value, side) => Math.floor((CELLS[side] * (place(value) - ranges[side][0])) / (ranges[side][1] - ranges[side][0] || 1)));
  // The front claims the cells that its markers cover, so that the pointer there finds it and not a design beneath.
  const around = ([x, y]) => [-1, 0, 1].flatMap((dx) => [-1, 0, 1].map((dy) => `${x + dx},${y + dy}`));
  const claimed = new Set(points.filter(({ design }) => onFront.has(design)).map(cellOf).flatMap(around));
  const isFree = (cell) => !claimed.has(String(cell)), anywhere = () => true;
  const named = [...new Set([...pair, ...keys])];
  const describe = ({ design }) => [`<b>${statusOf(design)}</b>`, ...named.map((column) => plain(setting(column, valueOf(column, design))))].join("<br>");

  const filled = (trace, belongs, mayLieIn) => {
    const cells = new Map();
    for (const point of points.filter(({ design }) => belongs(design))) {
      const cell = cellOf(point);
      if (cell.every((index, side) => index >= 0 && index <= CELLS[side]) && mayLieIn(cell)) cells.set(String(cell), point);
    }
    const shown = [...cells.values()], [x, y] = [0, 1].map((side) => shown.map(({ at }) => at[side]));
    return { ...trace, x, y, customdata: shown.map(({ design }) => design), text: shown.map(describe) };
  };
  const [infeasible, feasible, front, best] = data.pareto.data, is = (wanted) => (design) => statusOf(design) === wanted;
  const ring = { ...front, name: "Chosen", marker: { ...front.marker, size: 20, symbol: "circle-open", line: { width: 2 } } };
  const traces = [
    filled(infeasible, is("infeasible"), isFree),
    filled(feasible, is("feasible"), isFree),
    filled(front, (design) => onFront.has(design), anywhere),
    filled(best, is("best"), anywhere),
    filled(ring, (design) => design === chosen, anywhere),
  ];
  // What was chosen in the legend and the mode bar stays.
  const drawn = byId("pareto"), layout = { ...structuredClone(data.pareto.layout), dragmode: drawn.layout?.dragmode };
  traces.forEach((trace, at) => (trace.visible = drawn.data?.[at].visible));
  [layout.xaxis, layout.yaxis].forEach((axis, side) => {
    Object.assign(axis, { type }, view[side] ? { range: view[side], autorange: false } : { autorange: true });
    axis.title.text = plain(pair[side].title);
  });
  return draw("pareto", { data: traces, layout });
}

function drawAll() {
  view = [];
  data.curves[byId("network").selectedIndex][byId("up").value].forEach((curve, at) => {
    curve.layout.yaxis.type = scale();
    if (keys[at].numeric) curve.layout.xaxis.type = scale();
    draw(byId("curves").children[at], curve);
  });
  return drawPareto();
}

function choose(design) {
  chosen = design;
  const listed = (some, row) => some.filter((column) => column.value(row) !== null).map((column) => setting(column, column.value(row))).join(", ");
  const figures = [...columns.values()].filter((column) => column.numeric && !keys.includes(column));
  const line = (row) => [columns.get("network")?.text(row), listed(figures, row), columns.get("reason")?.text(row)].filter(Boolean).join("; ");
  if (design === null) showChoice(null, []);
  else showChoice(`${listed(keys, rowsOf(design)[0])} (${statusOf(design)})`, rowsOf(design).map(line));
  table.markChosen();
  if (data.pareto) drawPareto();
}

const among = (...wanted) => (row) => wanted.includes(status.value(row));
status.choices = {
  "Feasible": among("best", "front", "feasible"),
  "Pareto front": (row) => onFront.has(designOf(row)),
  "Not feasible": among("infeasible", "invalid"),
  "Invalid": among("invalid"),
};
const table = dataTable(byId("points"), {
  columns: [...columns.values()],
  rows: data.statuses.flatMap((wanted) => designs.filter((design) => statusOf(design) === wanted)).flatMap(rowsOf),
  rowClass: status.value,
  isChosen: (row) => designOf(row) === chosen,
  choose: (row) => {
    choose(designOf(row));
    goTo(byId("choice"));
  },
});
const showChoice = choiceBox(table, choose);

if (data.pareto) {
  for (const id of ["network", "across", "up", "logarithmic"]) byId(id).onchange = drawAll;
  drawAll().then((plot) => {
    onMarkClick("pareto", choose);
    plot.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((key) => key.includes("range"))) return;
      view = [plot.layout.xaxis, plot.layout.yaxis].map((axis) => (axis.autorange ? undefined : [...axis.range]));
      drawPareto();
    });
  });
}
