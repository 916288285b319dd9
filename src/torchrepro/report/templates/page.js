// Foreign text enters the page through textContent only.
const ROWS_AT_A_TIME = 200; // laying out thousands of rows would stall every keystroke
const find = (selector) => document.querySelector(selector);
const map = find("#map");
const filters = find("#filters");
let rowLimit = ROWS_AT_A_TIME;
let tabStop = null;
let details = null;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function open(button) {
  details ??= JSON.parse(find("#details").textContent);
  const { heading, facts, blocks } = details[button.value];
  const list = element("dl", "");
  for (const [label, text, isLink] of facts) {
    const value = element("dd", "");
    value.append(isLink ? Object.assign(element("a", text), { href: text }) : text);
    list.append(element("dt", label), value);
  }
  const sections = blocks.flatMap(([label, text]) => [element("h3", label), element("pre", text)]);
  find("#heading").textContent = heading;
  find("#opened").replaceChildren(list, ...sections);
  find("dialog").showModal();
}

function hasWords(text, query) {
  return query.toLowerCase().split(/[\s+]/).every((word) => text.toLowerCase().includes(word));
}

function applyFilters() {
  const form = new FormData(filters);
  const states = new Set(form.getAll("state"));
  const [, ...headings] = map.tHead.rows[0].cells;
  for (const heading of headings) heading.hidden = !hasWords(heading.textContent, form.get("build"));
  const rows = [...map.tBodies[0].rows];
  let matching = 0;
  for (const row of rows) {
    const [name, ...cells] = row.cells;
    const wanted =
      hasWords(`${name.textContent} ${name.title}`, form.get("repro")) &&
      ["", row.dataset.area].includes(form.get("area")) &&
      filterCells(cells, headings, states);
    matching += wanted;
    row.hidden = !wanted || matching > rowLimit;
  }
  const shown = Math.min(matching, rowLimit);
  find("#count").textContent = `Showing ${shown} of ${rows.length} rows.`;
  find("#more").hidden = shown === matching;
  setTabStop(visibleButtons(map)[0]);
}

// Returns whether anything is left to see.
function filterCells(cells, headings, states) {
  let any = false;
  cells.forEach((cell, column) => {
    cell.hidden = headings[column].hidden;
    for (const button of cell.children) {
      button.hidden = cell.hidden || !states.has(button.classList[0]);
      any ||= !button.hidden;
    }
  });
  return any;
}

function visibleButtons(parent, cell = "td") {
  return [...parent.querySelectorAll(`tr:not([hidden]) > ${cell} > button:not([hidden])`)];
}

// The map is one stop for Tab, however many cells it has.
function setTabStop(button) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = button;
  if (tabStop) tabStop.tabIndex = 0;
}

function neighbour(button, key) {
  const cell = button.parentElement;
  const line = ["ArrowUp", "ArrowDown"].includes(key)
    ? visibleButtons(map, `td:nth-child(${cell.cellIndex + 1})`)
    : visibleButtons(cell.parentElement);
  const here = line.indexOf(button);
  const [before, after, last] = [here - 1, here + 1, line.length - 1];
  const places = { ArrowUp: before, ArrowLeft: before, ArrowDown: after, ArrowRight: after };
  return line[{ ...places, Home: 0, End: last }[key]];
}

if (map) {
  map.addEventListener("click", ({ target }) => target.matches("button") && open(target));
  map.addEventListener("focusin", ({ target }) => setTabStop(target));
  map.addEventListener("keydown", (event) => {
    const next = event.altKey || event.metaKey ? null : neighbour(event.target, event.key);
    if (next) event.preventDefault();
    next?.focus();
  });
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("input", () => {
    rowLimit = ROWS_AT_A_TIME;
    applyFilters();
  });
  find("#more").addEventListener("click", () => {
    rowLimit *= 3;
    applyFilters();
  });
  applyFilters();
}
