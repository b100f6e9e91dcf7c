"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// For each kind of quantity, the symbols that it is read in, largest first, with their sizes.
const scales = JSON.parse(byId("scales").textContent);
// These read well on white and on the dark theme's ground, so no chart is drawn again when the theme changes.
const ACCENT = "#3b78dc", NEUTRAL = "#7c889c", BAD = "#dd4b3e", FAINT = "rgba(124,136,156,.18)", CLEAR = "rgba(0,0,0,0)";
// Fits within the margins of A4 and Letter.
const PRINTED_CHART_PIXELS = 660;

// Plotly reads tags and entities in its labels, so users' text is escaped before it goes there.
const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const whole = (value) => Math.round(value).toLocaleString("en-US");
const rounded = (value) => (Math.abs(value) >= 1000 ? whole(value) : String(Number(value.toPrecision(4))));
const percent = (share) => (100 * share).toFixed(1) + "%";
const multipleFor = (scale, value) => scale.find(([, size]) => value >= size) ?? scale.at(-1);
const quantity = (scale) => (value) => rounded(value / multipleFor(scale, value)[1]) + " " + multipleFor(scale, value)[0];
const duration = quantity(scales.time), size = quantity(scales.size), bandwidth = quantity(scales.bandwidth);
const range = (count) => Array.from({ length: count }, (_, index) => index);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function axis(title, more = {}) {
  const lines = { gridcolor: FAINT, linecolor: FAINT, zeroline: false, automargin: true };
  return { title: { text: title, standoff: 8, font: { size: 12 } }, ...lines, ...more };
}

function draw(target, traces, layout) {
  const base = {
    height: 320,
    margin: { l: 48, r: 12, t: 34, b: 44 },
    paper_bgcolor: CLEAR,
    plot_bgcolor: CLEAR,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: NEUTRAL },
    modebar: { bgcolor: CLEAR, color: NEUTRAL, activecolor: ACCENT },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: "#cbd2dd", font: { color: "#1b2433" }, align: "left" },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
  };
  const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  return Plotly.react(target, traces, { ...base, ...layout }, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}

// A mark that stands for a pass or a design carries its number as `customdata`.
function onMarkClick(chart, choose) {
  byId(chart)?.on?.("plotly_click", ({ points: [{ customdata }] }) => Number.isInteger(customdata) && choose(customdata));
}

// A chart keeps the width that it was drawn at, so paper would crop it.
const resizeCharts = (width) => document.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.relayout(chart, { width, height: chart.clientHeight }));
addEventListener("beforeprint", () => resizeCharts(PRINTED_CHART_PIXELS));
addEventListener("afterprint", () => resizeCharts(null));
