const columns = new Map(data.columns.map((column) => [column.name, readColumn(column)]));
columns.get("name").full = (row) => data.names[row];
columns.get("bound").colour = (row) => data.colours[row];
let chosen = null;

// Frames the time from a pass's first bar to its last, and dims the others. The zoom stays, unless it hides the pass.
function markInTimeline(index) {
  const { data: traces, layout } = byId("timeline");
  const selectedpoints = traces.map((trace) => (trace.customdata ?? []).flatMap((pass, at) => (pass === index ? [at] : [])));
  const times = traces.flatMap((trace, at) => (trace.base ? [] : selectedpoints[at].flatMap((bar) => [trace.x[bar], trace.x[bar] + trace.width[bar]])));
  const [x0, x1] = [Math.min(...times), Math.max(...times)], [left, right] = layout.xaxis.range;
  const changes = { shapes: times.length ? [{ type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, line: { color: "#dd4b3e", width: 1.5 } }] : [] };
  if (times.length && (x1 < left || x0 > right)) changes["xaxis.range"] = [...data.charts.timeline.layout.xaxis.range];
  Plotly.update("timeline", { selectedpoints: index === null ? null : selectedpoints, "unselected.marker.opacity": 0.4 }, changes);
}

function choose(index) {
  chosen = index;
  const cell = (name) => columns.get(name).withUnit(index);
  if (index === null) showChoice(null, []);
  else showChoice(`Pass ${index}: ${data.names[index]}`, [`${cell("operators")}: ${cell("time")}, bound by ${cell("bound")}. ${data.reasons[index]}`]);
  table.markChosen();
  if (byId("timeline")) markInTimeline(index);
}

async function goToRow(index) {
  choose(index);
  goTo(await table.reveal());
}

const table = dataTable(byId("passes"), {
  columns: [...columns.values()],
  rows: range(data.names.length),
  rowClass: (row) => (data.over_budget.includes(row) ? "over" : ""),
  isChosen: (row) => row === chosen,
  choose: (row) => {
    choose(row);
    goTo(byId("choice"));
  },
});
const showChoice = choiceBox(table, choose);
for (const button of document.querySelectorAll("button[data-pass]")) button.onclick = () => goToRow(Number(button.dataset.pass));

for (const name of ["tradeoff", "timeline", "traffic"]) if (byId(name)) draw(name, data.charts[name]);
onMarkClick("timeline", choose);
for (const name of ["arena", "roofline"].filter(byId)) {
  const select = byId(`${name}-area`);
  select.onchange = () => draw(name, data.charts[select.value]);
  select.onchange();
  onMarkClick(name, goToRow);
}
