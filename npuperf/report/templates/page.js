"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const ACCENT = "#2563c9", MUTED = "#5d6b80", BAD = "#c2362b";
const PAGE_ROWS = 200;

// Plotly reads tags and entities in its labels, so users' text is escaped before it goes there.
const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
// Converters put what tells tensors apart at the end of their names.
const shortened = (text, width) => (text.length <= width ? text : "…" + text.slice(1 - width));
const whole = (value) => Math.round(value).toLocaleString("en-US");
const rounded = (value) => (Math.abs(value) >= 1000 ? whole(value) : String(Number(value.toPrecision(4))));
const percent = (share) => (100 * share).toFixed(1) + "%";
const size = (bytes) => (bytes >= 1024 ? rounded(bytes / 1024) + " KiB" : whole(bytes) + " B");
const timeUnit = (seconds) => (seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"]);
const duration = (seconds) => rounded(seconds * timeUnit(seconds)[0]) + " " + timeUnit(seconds)[1];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function axis(title, more = {}) {
  const lines = { gridcolor: "#edf0f5", linecolor: "#cbd2dd", zeroline: false, automargin: true };
  return { title: { text: title, standoff: 8, font: { size: 12 } }, ...lines, ...more };
}

function draw(target, traces, layout) {
  const base = {
    height: 320,
    margin: { l: 56, r: 16, t: 34, b: 44 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: MUTED },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: "#cbd2dd", font: { color: "#1b2433" }, align: "left" },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
  };
  const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  return Plotly.react(target, traces, { ...base, ...layout }, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}

// A sortable, filterable table that holds one page of rows at a time.
// A column is {title, value(row), text(row)?, tip(row)?, colour(row)?, numeric?}; a row is an index.
function dataTable(section, columns, allRows) {
  const search = section.querySelector("input[type=search]");
  const body = element("tbody"), count = element("span", { className: "muted count" });
  const back = element("button", { textContent: "Previous" }), next = element("button", { textContent: "Next" });
  const text = (column, row) => (column.value(row) === null ? "" : String((column.text ?? column.value)(row)));
  let rows = [], page = 0, sortedBy = null, direction = 1;

  const headers = columns.map((column) => {
    const header = element("th", { textContent: column.title, tabIndex: 0, className: column.numeric ? "number" : "" });
    header.onclick = () => {
      direction = sortedBy === column ? -direction : 1;
      sortedBy = column;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      refresh();
    };
    header.onkeydown = (event) => event.key === "Enter" && header.click();
    return header;
  });
  const table = element("table", { className: "grid" }, element("thead", {}, element("tr", {}, ...headers)), body);
  const scroll = element("div", { className: "scroll" }, table);
  section.append(scroll, element("div", { className: "pager" }, count, back, next));

  function cell(column, row) {
    const made = element("td", { className: column.numeric ? "number" : "", title: column.tip?.(row) ?? "" });
    if (column.colour) made.append(element("span", { className: "dot", style: "background:" + column.colour(row) }));
    made.append(text(column, row));
    return made;
  }

  function show(wanted) {
    page = wanted;
    const first = page * PAGE_ROWS, shown = rows.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))));
    count.textContent = shown.length ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(rows.length)}` : "No rows match";
    back.disabled = page === 0;
    next.disabled = first + PAGE_ROWS >= rows.length;
    back.hidden = next.hidden = rows.length <= PAGE_ROWS;
    scroll.scrollTop = 0;
  }

  function refresh() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const searched = columns.filter((column) => !column.numeric);
    const holds = (row, word) => searched.some((column) => (column.value(row) ?? "").toLowerCase().includes(word));
    rows = allRows().filter((row) => words.every((word) => holds(row, word)));
    if (sortedBy) {
      // Empty cells go last in both directions.
      const order = (a, b) => (a === null) - (b === null) || direction * ((a > b) - (a < b));
      rows.sort((a, b) => order(sortedBy.value(a), sortedBy.value(b)));
    }
    show(0);
  }

  search.oninput = refresh;
  back.onclick = () => show(page - 1);
  next.onclick = () => show(page + 1);
  refresh();
  return refresh;
}
