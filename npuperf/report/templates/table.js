// Tabulator sorts, filters, pages and prints. This tells it how to read our columns, and what a filter means.
const PAGE_ROWS = 100, MOST_PRINTED_ROWS = 2000, LETTER_PIXELS = 7.6, MOST_LETTERS = 20;
// The signs of `value - limit` that each comparison accepts.
const COMPARISONS = { "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1], "=": [0], "==": [0], "!=": [-1, 1] };
const CONDITION = /\s*(<=|>=|!=|==?|<|>)?\s*(-?[\d.,]+(?:e[-+]?\d+)?)\s*([^\s<>=!]*)\s*/gy;

// A column as the page's data has it, with functions of a row's number.
function readColumn(column) {
  const { numeric, exact, levels, codes } = column;
  const format = (value) => (value === null ? "" : !numeric ? value : exact ? value.toLocaleString("en-US", { maximumSignificantDigits: 15 }) : rounded(value));
  const value = (row) => levels[codes[row]], text = (row) => format(value(row));
  return { ...column, format, value, text, withUnit: (row) => `${text(row)} ${column.unit}`.trim() };
}

// A filter as a test of a row, or null if it cannot be read. A number equals the limit if it is shown as the limit.
function readFilter(column, typed) {
  if (column.choices) return column.choices[typed];
  const text = typed.trim().toLowerCase(), number = (digits) => Number(digits.replaceAll(",", ""));
  if (!column.numeric) return (row) => `${column.text(row)}\n${column.full?.(row) ?? ""}`.toLowerCase().includes(text);
  const found = [...text.matchAll(CONDITION)];
  const conditions = found.map(([, sign = "=", digits, unit]) => {
    const multiple = unit ? column.multiples[unit.replace(/[µμ]/, "u").replace("²", "2")] : 1;
    return [COMPARISONS[sign], Number((number(digits) * multiple).toPrecision(12))];
  });
  if (found.map(([part]) => part).join("") !== text || conditions.some(([, limit]) => Number.isNaN(limit))) return null;
  const side = (value, limit) => (number(column.format(value)) === limit ? 0 : Math.sign(value - limit));
  const passes = column.levels.map((value) => value !== null && conditions.every(([signs, limit]) => signs.includes(side(value, limit))));
  return (row) => passes[column.codes[row]];
}

function columnDefinition(column) {
  const { name, title, numeric, choices } = column;
  // A heading may break after these signs, and a text at its spaces.
  const heading = plain(title).replace(/[_:]/g, "$&<wbr>"), texts = column.levels.slice(0, 1000).map(column.format);
  const longest = (words) => words.reduce((most, word) => Math.max(most, word.length * (/[A-Z]{3}/.test(word) ? 1.15 : 1)), 0);
  const words = longest(texts.flatMap((text) => text.split(" "))) + (column.colour ? 2 : 0), isLong = longest(texts) > MOST_LETTERS;
  const letters = Math.max(longest(title.split(/[_: ]/)) + 2, words, choices ? 12 : 5, name === "reason" ? MOST_LETTERS : 0);
  const filter = { typed: "", test: null };
  const select = (cell, rendered, success) => element("select", { onchange: (event) => success(event.target.value), ariaLabel: `Filter ${title}` },
    new Option("All", ""), ...Object.keys(choices).map((choice) => new Option(choice)));
  return {
    field: name, title: heading, titlePrint: heading, titleFormatter: () => element("button", { innerHTML: heading }),
    cssClass: numeric ? "number" : name, headerWordWrap: true, resizable: "header", variableHeight: true,
    minWidth: Math.round(16 + LETTER_PIXELS * Math.min(letters, MOST_LETTERS) * (name === "reason" ? 2 : 1)), widthGrow: isLong ? 3 : 1,
    formatter: (cell) => {
      const row = cell.getData().id, dot = column.colour ? [element("span", { className: "dot", style: `background: ${column.colour(row)}` })] : [];
      return element("div", { title: numeric ? "" : column.full?.(row) ?? column.text(row) }, ...dot, column.text(row));
    },
    sorter: (_a, _b, first, second, _column, direction) => {
      const [a, b] = [first, second].map((row) => column.value(row.getData().id));
      // Empty cells go last in both directions.
      return ((a === null) - (b === null)) * (direction === "asc" ? 1 : -1) || (a > b) - (a < b);
    },
    headerFilter: choices ? select : "input", headerFilterLiveFilter: !choices,
    headerFilterPlaceholder: numeric ? "<, >, =" : "text",
    headerFilterParams: { elementAttributes: { "aria-label": `Filter ${title}`, autocomplete: "off" } },
    headerFilterFunc: (typed, _value, { id }) => {
      if (typed !== filter.typed) Object.assign(filter, { typed, test: readFilter(column, typed) });
      return filter.test?.(id) ?? true;
    },
  };
}

// A row is a number.
function dataTable(section, { columns, rows, rowClass, isChosen, choose }) {
  const count = element("p", { className: "muted count", role: "status" }), problem = element("p", { className: "bad problem", role: "alert" });
  const holder = element("div");
  section.append(count, problem, holder);
  section.style.setProperty("--columns", columns.length);
  const table = new Tabulator(holder, {
    data: rows.map((id) => ({ id })), columns: columns.map(columnDefinition), nestedFieldSeparator: false,
    layout: "fitColumns", maxHeight: 640, renderVertical: "basic", keybindings: false, headerFilterLiveFilterDelay: 0, placeholder: "No rows match",
    pagination: rows.length > PAGE_ROWS, paginationSize: PAGE_ROWS, paginationButtonCount: 3,
    printAsHtml: true, printStyled: false, printRowRange: () => table.getRows("active").slice(0, MOST_PRINTED_ROWS),
    rowFormatterPrint: false,
    rowFormatter: (row) => {
      row.getElement().tabIndex = -1;
      row.getElement().dataset.kind = rowClass(row.getData().id);
    },
  });
  const markChosen = () => table.getRows("display").forEach((row) => row.getElement().classList.toggle("chosen", isChosen(row.getData().id)));
  table.on("renderComplete", markChosen);
  table.on("rowClick", (_event, row) => choose(row.getData().id));
  table.on("dataFiltered", (_filters, passed) => {
    const unread = table.getHeaderFilters().map(({ field, value }) => [columns.find(({ name }) => name === field), value]).filter((pair) => !readFilter(...pair));
    problem.textContent = unread.map(([{ title, unit }, typed]) => `"${typed}" is no filter for ${title}: try >=5 ${unit}`.trim()).join(". ");
    const cut = passed.length > MOST_PRINTED_ROWS ? [element("span", { className: "printed" }, `, of which the first ${whole(MOST_PRINTED_ROWS)} are printed`)] : [];
    count.replaceChildren(`${whole(passed.length)} of ${whole(rows.length)} rows`, ...cut);
  });
  // The rows are one stop for Tab, and the arrow keys move among them.
  holder.addEventListener("keydown", (event) => {
    const { target, key } = event, isRow = target.matches(".tabulator-row");
    if (isRow && key === "Enter") return target.click();
    const next = isRow ? { ArrowDown: target.nextSibling, ArrowUp: target.previousSibling }[key] : key === "ArrowDown" && target.querySelector(".tabulator-row");
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest" });
  });

  // Turns to the chosen row, and drops the filters if they hide it.
  async function reveal() {
    const find = () => table.getRows("active").find((row) => isChosen(row.getData().id));
    if (!find()) table.clearHeaderFilter();
    const row = find();
    if (table.options.pagination && !row.getElement().isConnected) await row.pageTo();
    const scroller = holder.querySelector(".tabulator-tableholder");
    scroller.scrollTop = row.getElement().offsetTop - scroller.clientHeight / 2;
    return row.getElement();
  }

  return { reveal, markChosen };
}
