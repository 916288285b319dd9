// Shows the answers that were worked out when the page was written. None is decided here.
const FEW = 3; // columns that leave room for words
const MARKS = { affected: ["●", "○"], unaffected: ["✓", "·"], unknown: ["?", "?"] };
const WORDS = { affected: "Affected", unaffected: "Not affected", unknown: "Unknown" };
const { releases, answers, repros } = data();
const evidenceRows = [...map.tBodies[0].rows];

const releaseOf = (heading) => releases[heading.cellIndex - 1];
const stateAt = (row, heading) => row.cells[heading.cellIndex].firstChild.classList[0];

// Releases that are compared share a Python, or its failures would pass for theirs.
function pythonOf(release, chosen, columns) {
  const compared = columns.length <= FEW ? columns.map(releaseOf) : [];
  const isShared = (python) => compared.every((one) => one.pythons.includes(python));
  const newest = compared.includes(release) ? compared[0] : null;
  const shared = newest && [newest.assumed, ...newest.likely].find(isShared);
  return chosen || shared || release.assumed;
}

function answerFor(id, index, python) {
  const number = repros[id].answers[index][releases[index].pythons.indexOf(python)];
  if (number === undefined) return null;
  const [state, basis, why, isUntried] = answers[number];
  const unknown = isUntried ? "Not tried" : WORDS.unknown;
  const words = basis === "unknown" ? unknown : `${WORDS[state]}, ${basis}`;
  return { state, basis, why, words, mark: MARKS[state][basis === "measured" ? 0 : 1] };
}

function paint(row, heading, inWords) {
  const { id } = row.dataset;
  const { torch, python } = heading.dataset;
  const { state, basis, why, words, mark } = answerFor(id, heading.cellIndex - 1, python);
  const button = element("button", `${state} ${basis}`, mark);
  if (inWords) button.append(element("b", "", ` ${words}`), element("small", "", ` ${why}`));
  button.title = button.ariaLabel = `${torch}, Python ${python}. ${words}: ${why}`;
  button.tabIndex = -1;
  button.dataset.open = `${id}@${torch}`;
  row.cells[heading.cellIndex].replaceChildren(button);
}

// First what affects the newest release shown, and of that, what came last.
// Where a few releases are compared, what differs between them comes before all that.
function urgency(row, columns) {
  const states = columns.map((heading) => stateAt(row, heading));
  const first = states.indexOf("affected");
  if (first < 0) return [2, states.includes("unknown") ? 0 : 1, 0];
  const differs = columns.length <= FEW && new Set(states).size > 1;
  return [differs ? 0 : 1, first, states.lastIndexOf("affected")];
}

function arrange(columns, chosen) {
  const inWords = columns.length <= FEW;
  map.classList.toggle("few", inWords);
  find(".key").hidden = inWords;
  for (const heading of columns) {
    const python = pythonOf(releaseOf(heading), chosen, columns);
    const painted = `${python} ${inWords}`;
    if (heading.dataset.painted === painted) continue;
    Object.assign(heading.dataset, { python, painted });
    find("small", heading).textContent = `py${python}`;
    for (const row of evidenceRows) paint(row, heading, inWords);
  }
  const ranked = evidenceRows.map((row) => [row, urgency(row, columns)]);
  ranked.sort(([, a], [, b]) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]);
  for (const [row] of ranked) {
    find(".avoid", row).hidden = !inWords || !columns.some((one) => stateAt(row, one) === "affected");
    map.tBodies[0].append(row);
  }
}

function summarize(columns, rows) {
  const having = (state, heading) => rows.filter((row) => stateAt(row, heading) === state);
  for (const heading of columns) {
    for (const total of findAll("b", heading)) total.textContent = having(total.title, heading).length;
  }
  const box = find("#verdict");
  box.hidden = !rows.length || !columns.length || columns.length > FEW;
  if (box.hidden) return;

  const among = rows.length < evidenceRows.length ? ", among those that match" : "";
  const lines = columns.map((heading) => {
    const [affected, unknown, clear] = ["affected", "unknown", "unaffected"].map(
      (state) => having(state, heading).length,
    );
    const { torch, python } = heading.dataset;
    return element(
      "p",
      "",
      element("b", "", `torch ${torch} on Python ${python}:`),
      ` ${counted(affected, "known failure")} ${affected === 1 ? "affects" : "affect"} it,`,
      ` ${clear} ${clear === 1 ? "does" : "do"} not, ${unknown} unknown${among}.`,
    );
  });
  const [newer, older] = [columns[0], columns.at(-1)];
  const [to, from] = [newer.dataset, older.dataset];
  let command = `torchrepro check ${to.torch} --python ${to.python} --code .`;
  if (newer !== older) {
    const moved = (a, b) => having("affected", a).filter((row) => stateAt(row, b) === "unaffected");
    const change = `brings ${moved(newer, older).length} and ends ${moved(older, newer).length}`;
    const open = new Set([...having("unknown", newer), ...having("unknown", older)]).size;
    const doubt = open ? ` For ${open} more, that is unknown.` : "";
    const isShared = from.python === to.python;
    const mixed = isShared ? "" : " They have no Python in common, so that changes too.";
    lines.push(element("p", "", `Moving from ${from.torch} to ${to.torch} ${change}.${doubt}${mixed}`));
    const baseline = `--from ${from.torch}${isShared ? "" : ` --from-python ${from.python}`}`;
    command = `torchrepro check ${to.torch} ${baseline} --python ${to.python} --code .`;
  }
  find("[role=status]", box).replaceChildren(...lines);
  setCommand(box, command);
}

const shownColumns = () => findAll("thead th[data-torch]:not([hidden])", map);

// Of the releases that are chosen, the newest that has the failure, or else the newest.
function chosenFor(id) {
  const columns = shownColumns();
  if (columns.length === releases.length || (columns.length > FEW && !address().has("torch"))) return;
  const row = evidenceRows.find((one) => one.dataset.id === id);
  return (columns.find((heading) => stateAt(row, heading) === "affected") ?? columns[0])?.dataset.torch;
}

// The key is a repro's id, or ID@RELEASE.
function fill(box, key) {
  const [, id, named] = Object.hasOwn(repros, key) ? [, key] : (key.match(/(.*)@(.*)/) ?? []);
  if (!Object.hasOwn(repros, id)) return;
  const { about, records, run, patches } = repros[id];
  box.innerHTML = about + records;
  const torch = named ?? chosenFor(id);
  const index = releases.findIndex((release) => release.torch === torch);
  const python = index >= 0 && pythonOf(releases[index], address().get("python"), shownColumns());
  const answer = python && answerFor(id, index, python);
  if (!answer) return;
  const said = ` on torch ${torch}, Python ${python}: ${answer.why}.`;
  const words = element("b", "", `${answer.mark} ${answer.words}`);
  find(".answer", box).append(element("p", `${answer.state} inferred`, words, said));
  find(".run figcaption", box).textContent = `Run it on ${torch}`;
  setCommand(find(".run", box), `${run} --torch ${torch} --python ${patches[python] ?? python}`);
}

for (const row of evidenceRows) {
  const { workaround } = repros[row.dataset.id];
  const advice = workaround ? `Workaround: ${workaround}` : "No workaround is known.";
  find("button", row).append(element("small", "avoid", advice));
  row.append(...releases.map(() => element("td", "")));
}
map.tHead.addEventListener("click", ({ target }) => {
  const { torch } = target.closest("th")?.dataset ?? {};
  if (torch) go({ torch: address().get("torch") === torch ? "" : torch });
});
const hasPython = (heading, python) => !python || releaseOf(heading).pythons.includes(python);
const detailsOf = (row) => repros[row.dataset.id].about;
start(fill, startMap({ hasPython, detailsOf, arrange, summarize }));
