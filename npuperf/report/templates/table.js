const PAGE_ROWS = 200, MOST_PRINTED_ROWS = 2000;
const COMPARISONS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "=": (a, b) => a === b, "!=": (a, b) => a !== b,
};
const CONDITION = /^([a-z_#][\w]*)?(<=|>=|!=|<|>|==?)(-?[\d.,]+(?:e[-+]?\d+)?)(\S*)$/;

// A column as the page's data has it, with functions of a row's number.
function readColumn(column) {
  const { numeric, exact, levels, codes } = column;
  const format = (value) => (!numeric ? value : exact ? value.toLocaleString("en-US", { maximumSignificantDigits: 15 }) : rounded(value));
  const texts = levels.map((level) => (level === null ? "" : format(level)));
  return { ...column, format, value: (row) => levels[codes[row]], text: (row) => texts[codes[row]] };
}

// One term of a filter as a test of a row, with words that say how it was read.
function readTerm(term, columns, main) {
  const number = (text) => Number(text.replaceAll(",", ""));
  const [, name, sign, digits, unit] = term.match(CONDITION) ?? [];
  if (!sign) {
    const inText = (column, row) => (column.full?.(row) ?? column.text(row)).toLowerCase().includes(term);
    const isEqual = (column, row) => column.text(row) !== "" && number(column.text(row)) === number(term);
    return { holds: (row) => columns.some((column) => (column.numeric ? isEqual : inText)(column, row)) };
  }
  const numeric = columns.filter((column) => column.numeric), names = (column) => [column.name, column.title].map((text) => text.toLowerCase());
  const column = !name ? main : numeric.find((one) => names(one).includes(name)) ?? numeric.find((one) => names(one).some((text) => text.includes(name)));
  if (!column) return { holds: () => false, reading: `no column of numbers is called ${name ?? "that"}` };
  const limit = Number((number(digits) * (unit ? column.multiples[unit.replace("µ", "u").replace("²", "2")] : 1)).toPrecision(12));
  if (Number.isNaN(limit)) return { holds: () => false, reading: `${digits}${unit} is no value of ${column.title}` };
  const compare = COMPARISONS[sign.replace("==", "=")];
  return { holds: (row) => column.value(row) !== null && compare(column.value(row), limit), reading: `${column.title} ${sign} ${limit}` };
}

// A sortable, filterable table that holds one page of rows at a time. A row is a number.
// `main` is the column that a bare comparison applies to, until a column of numbers is sorted.
function dataTable(section, { columns, main, allRows, rowClass, isChosen, choose }) {
  const search = section.querySelector("input[type=search]");
  const body = element("tbody"), count = element("span", { className: "muted count", role: "status" });
  const reading = element("span", { className: "muted reading" });
  const back = element("button", { textContent: "Previous" }), next = element("button", { textContent: "Next" });
  let rows = [], first = 0, sortedBy = null, direction = 1;

  const headers = columns.map((column) => {
    const onclick = () => {
      direction = sortedBy === column ? -direction : 1;
      sortedBy = column;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      refresh();
    };
    const header = element("th", { className: column.numeric ? "number" : "" }, element("button", { textContent: column.title, onclick }));
    return header;
  });
  const table = element("table", { className: "grid choices" }, element("thead", {}, element("tr", {}, ...headers)), body);
  const scroll = element("div", { className: "scroll" }, table);
  section.append(element("div", { className: "pager" }, reading, count, back, next), scroll);

  function cell(column, row) {
    const made = element("td", { className: column.numeric ? "number" : column.name, title: column.full?.(row) ?? "" });
    if (column.colour) made.append(element("span", { className: "dot", style: "background:" + column.colour(row) }));
    made.append(column.text(row));
    return made;
  }

  // The rows are one stop for Tab, and the arrow keys move among them.
  function line(row, place) {
    const made = element("tr", { className: rowClass(row), tabIndex: place ? -1 : 0, onclick: () => choose(row) }, ...columns.map((column) => cell(column, row)));
    made.classList.toggle("chosen", isChosen(row));
    made.addEventListener("keydown", (event) => {
      const action = { Enter: () => choose(row), ArrowDown: () => made.nextSibling?.focus(), ArrowUp: () => made.previousSibling?.focus() }[event.key];
      if (action) event.preventDefault();
      action?.();
    });
    return made;
  }

  function show(from, most = PAGE_ROWS) {
    const shown = rows.slice(from, from + most);
    body.replaceChildren(...shown.map(line));
    count.textContent = shown.length ? `${whole(from + 1)}–${whole(from + shown.length)} of ${whole(rows.length)}` : "No rows match";
  }

  function turnTo(from) {
    show((first = from));
    back.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= rows.length;
    back.hidden = next.hidden = rows.length <= PAGE_ROWS;
    scroll.scrollTop = 0;
  }

  function refresh() {
    const words = search.value.toLowerCase().replace(/(\w)\s+(?=[<>=!]+\s)/g, "$1").replace(/([<>=])\s+/g, "$1").split(/\s+/).filter(Boolean);
    const terms = words.map((word) => readTerm(word, columns, sortedBy?.numeric ? sortedBy : main));
    reading.textContent = terms.map((term) => term.reading).filter(Boolean).join("; ");
    rows = allRows().filter((row) => terms.every((term) => term.holds(row)));
    if (sortedBy) {
      // Empty cells go last in both directions.
      const order = (a, b) => (a === null) - (b === null) || direction * ((a > b) - (a < b));
      rows.sort((a, b) => order(sortedBy.value(a), sortedBy.value(b)));
    }
    turnTo(0);
  }

  // Turns to the chosen row, and drops a filter that hides it.
  function reveal() {
    if (!rows.some(isChosen)) {
      search.value = "";
      refresh();
    }
    const place = Math.max(rows.findIndex(isChosen), 0);
    turnTo(place - (place % PAGE_ROWS));
    const chosen = body.querySelector(".chosen");
    if (chosen) scroll.scrollTop = chosen.offsetTop - scroll.clientHeight / 2;
    return chosen;
  }

  search.oninput = refresh;
  back.onclick = () => turnTo(first - PAGE_ROWS);
  next.onclick = () => turnTo(first + PAGE_ROWS);
  addEventListener("beforeprint", () => show(0, MOST_PRINTED_ROWS));
  addEventListener("afterprint", () => show(first));
  refresh();
  return { refresh, reveal };
}

function goTo(target) {
  target?.scrollIntoView({ block: "center" });
  target?.focus({ preventScroll: true });
}
