"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// Fits within the margins of A4 and Letter.
const PRINTED_CHART_PIXELS = 660;

// Plotly and Tabulator read tags and entities in their labels, so users' text is escaped before it goes there.
const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const whole = (value) => Math.round(value).toLocaleString("en-US");
const rounded = (value) => (Math.abs(value) >= 1000 ? whole(value) : String(Number(value.toPrecision(4))));
const range = (count) => Array.from({ length: count }, (_, index) => index);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function goTo(target) {
  target?.scrollIntoView({ block: "center" });
  target?.focus({ preventScroll: true });
}

// Plotly writes into what it is given, so it gets a copy.
function draw(target, chart) {
  const { data, layout } = structuredClone(chart), modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  return Plotly.react(target, data, layout, { responsive: true, displaylogo: false, modeBarButtons });
}

// A mark that stands for a pass or a design carries its number as `customdata`.
function onMarkClick(chart, choose) {
  byId(chart)?.on("plotly_click", ({ points: [{ customdata }] }) => Number.isInteger(customdata) && choose(customdata));
}

// The box under a chart that says what is chosen. `choose(null)` chooses nothing.
function choiceBox(table, choose) {
  byId("show-row").onclick = async () => goTo(await table.reveal());
  byId("clear").onclick = () => choose(null);
  addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
  return (title, lines) => {
    byId("choice").hidden = title === null;
    byId("choice").firstChild.replaceChildren(element("b", {}, title ?? ""), ...lines.map((line) => element("p", { className: "muted" }, line)));
  };
}

// A swipe scrolls the page. Plotly gets a chart's touches only from a tap on its Zoom or Pan button to one on Reset.
let draggedChart = null;
addEventListener("touchstart", (event) => {
  const chart = event.target.closest(".js-plotly-plot"), button = event.target.closest(".modebar-btn");
  if (button) draggedChart = button.dataset.attr === "dragmode" ? chart : null;
  else if (chart && chart !== draggedChart) event.stopPropagation();
}, { capture: true });

// A chart keeps the width that it was drawn at, so paper would crop it.
const resizeCharts = (width) => document.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.relayout(chart, { width, height: chart.clientHeight }));
addEventListener("beforeprint", () => resizeCharts(PRINTED_CHART_PIXELS));
addEventListener("afterprint", () => resizeCharts(null));
