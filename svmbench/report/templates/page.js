"use strict";

// Each column has its distinct `cells` in ascending order, the `values` that they stand for, and `rows` that index
// both; -1 is a missing value.
const { columns, marks, experiment } = JSON.parse(document.getElementById("run-data").textContent);
const shownColumns = columns.filter((column) => column.title && column.key !== "kind");
const runTable = document.getElementById("run-table");
const targetSwitch = document.getElementById("switch");
const filterForm = document.getElementById("filters");
const more = document.getElementById("more");
const FIRST_ROWS = 15;
const FURTHER_ROWS = 500;
const ROW_LABELS = 3;
const order = columns[0].rows.map((_, row) => row);
let limit = FIRST_ROWS;

// All that the controls show. It is kept in the browser's history, so Back restores the controls and tables together.
const tightest = targetSwitch.querySelector("[checked]").value;
let state = { target: tightest, filters: { target_gap: tightest } };

function show(next) {
  state = next;
  history.replaceState(state, "");
  for (const radio of targetSwitch.elements) radio.checked = radio.value === state.target;
  for (const part of document.querySelectorAll("[data-target]")) {
    part.toggleAttribute("hidden", part.dataset.target !== state.target);
  }
  for (const select of filterForm.elements) select.value = state.filters[select.name] ?? "";
  // Only a link from a failure sets this filter, so it is shown only then.
  filterForm.querySelector("[name=kind]")?.parentElement.toggleAttribute("hidden", !state.filters.kind);
  limit = FIRST_ROWS;
  showRuns();
}

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function kind(column, place) {
  return place < ROW_LABELS ? "label" : column.numeric ? "number" : column.key === "message" ? "prose" : "word";
}

function matchingRuns() {
  const filtered = columns.filter((column) => state.filters[column.key]);
  return order.filter((row) => filtered.every(({ key, cells, rows }) => cells[rows[row]] === state.filters[key]));
}

function showRuns() {
  const matching = matchingRuns();
  const shown = matching.slice(0, limit);
  const body = document.createElement("tbody");
  for (const row of shown) {
    const line = add(body, "tr");
    shownColumns.forEach((column, place) => {
      const textContent = column.cells[column.rows[row]] ?? (column.numeric ? "–" : "");
      add(add(line, "td", { className: kind(column, place) }), "span", { textContent });
    });
  }
  runTable.tBodies[0].replaceWith(body);
  const [count, total] = [shown.length, matching.length].map((number) => number.toLocaleString("en"));
  const runs = `${matching.length < order.length ? "matching " : ""}${matching.length === 1 ? "run" : "runs"}`;
  document.getElementById("run-count").textContent = `Showing ${count} of ${total} ${runs}.`;
  document.getElementById("export").textContent = `CSV of the ${total} ${runs}`;
  const numbers = [...body.querySelectorAll(".number")].map((cell) => cell.textContent).join("");
  const used = Object.entries(marks).filter(([mark]) => numbers.includes(mark));
  document.getElementById("run-marks").textContent = used.flat().join(" ");
  more.hidden = shown.length === matching.length;
}

function exportRuns() {
  const exported = columns.filter((column) => column.key !== "kind");
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = [
    [...exported.map((column) => column.key), "experiment_id"],
    ...matchingRuns().map((row) => [...exported.map(({ values, rows }) => values[rows[row]] ?? ""), experiment]),
  ];
  save(new Blob(lines.map((cells) => `${cells.map(quoted).join(",")}\n`), { type: "text/csv" }), "runs.csv");
}

// The first number in a cell, in seconds if it is a time. NaN where a word or a dash stands in its place.
function numberIn(cell) {
  const text = cell.textContent.replaceAll(",", "");
  const digits = text.match(/^[[≤≥≈ ]*(-?(?:inf|[\d.]+(?:e[-+]?\d+)?))/)?.[1];
  return Number(digits?.replace("inf", "Infinity")) / (/\d ms/.test(text) ? 1000 : 1);
}

// Sorts are stable, so the column sorted before breaks ties. Missing values come last either way.
function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const table = heading.closest("table");
  if (table === runTable) {
    const cells = shownColumns[heading.cellIndex].rows;
    order.sort((a, b) => (cells[a] < 0) - (cells[b] < 0) || sign * (cells[a] - cells[b]));
    return showRuns();
  }
  const rows = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, number: numberIn(cell), text: cell.textContent };
  });
  const byNumber = heading.className === "number" || rows.every(({ number }) => !isNaN(number));
  rows.sort(
    (a, b) =>
      (byNumber && (isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number))) ||
      (byNumber && !isNaN(a.number) ? 0 : sign * a.text.localeCompare(b.text, "en", { numeric: true })),
  );
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

shownColumns.forEach((column, place) => {
  const heading = add(runTable.tHead.rows[0], "th", { scope: "col", className: kind(column, place) });
  add(heading, "button", { type: "button", textContent: column.title });
});
for (const column of columns.filter((column) => column.filter)) {
  const select = add(add(filterForm, "label", { textContent: column.title }), "select", { name: column.key });
  select.append(new Option("All", ""), ...[...new Set(column.cells)].map((cell) => new Option(cell, cell)));
}

targetSwitch.addEventListener("change", ({ target: { value } }) => {
  // What the reader has unfolded at one target stays unfolded at the next.
  const title = (details) => `${details.parentElement.closest("[id]").id} ${details.firstElementChild.textContent}`;
  const open = new Set([...document.querySelectorAll("[data-target]:not([hidden]) details[open]")].map(title));
  for (const details of document.querySelectorAll("[data-target] details")) details.open = open.has(title(details));
  show({ target: value, filters: { ...state.filters, target_gap: value } });
});
filterForm.addEventListener("change", ({ target: { name, value } }) => {
  const target = name === "target_gap" && value ? value : state.target;
  show({ target, filters: { ...state.filters, [name]: value } });
});
for (const button of document.querySelectorAll(".grid th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const link of document.querySelectorAll("[data-filters]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    history.pushState(null, "", link.hash);
    show({ target: state.target, filters: JSON.parse(link.dataset.filters) });
    document.getElementById("runs").scrollIntoView();
  });
}
more.addEventListener("click", () => {
  limit += FURTHER_ROWS;
  showRuns();
});
document.getElementById("export").addEventListener("click", exportRuns);
addEventListener("popstate", (event) => show(event.state ?? state));
show(history.state ?? state);

// Row labels stick to the left while a table scrolls, each after the one before it.
const labelPlacer = new ResizeObserver((headings) => {
  for (const table of new Set(headings.map(({ target }) => target.closest("table")))) {
    let left = 0;
    table.querySelectorAll("th.label").forEach((heading, place) => {
      table.style.setProperty(`--left-${place + 1}`, `${left}px`);
      left += heading.getBoundingClientRect().width;
    });
  }
});
for (const heading of document.querySelectorAll(".grid th.label")) labelPlacer.observe(heading);

// Paper can't be unfolded.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
