// The map's filters and keys.
const ROWS_AT_A_TIME = 200; // laying out thousands of rows would stall every keystroke
const FIELDS = ["torch", "python", "q", "area"];
const map = find("#map");

const wordsOf = (text) => text.toLowerCase().split(/[\s,]+/).filter(Boolean);
const literally = (word) => word.replace(/[^\w]/g, "\\$&");

const SIGNALS = {
  SIGSEGV: "segmentation fault|segfault(?:s|ed)?",
  SIGBUS: "bus error",
  SIGFPE: "floating[ -]point exception",
  SIGILL: "illegal instruction",
  SIGABRT: "aborted",
};
const bareVersion = (word) => word.replace(/^(torch)?(==|v)?|[.*]+$/g, "");

// 2.8 is 2.8.0+cu128, and so is cu128. Where a column has no such tag, 2.8.0+cu128 is 2.8.0.
function isNamed(torch, word) {
  const version = torch.includes("+") ? word : word.replace(/\+.*/, "");
  return new RegExp(`(^|\\+)${literally(version)}($|[.+])`).test(torch);
}

// What a shell calls a crash is looked for as its signal.
function searchWords(text) {
  const named = Object.entries(SIGNALS).reduce(
    (rest, [signal, words]) => rest.replace(new RegExp(`\\b(${words})\\b:?`, "gi"), signal),
    text.replace(/\(core dumped\)/gi, ""),
  );
  return wordsOf(named);
}

// A version is found only as whole parts, so 2.1 is neither in 1.12.1 nor in 2.16.0.
function patternOf(word) {
  const signal = word.toUpperCase();
  if (Object.hasOwn(SIGNALS, signal)) return new RegExp(`${signal}|${SIGNALS[signal]}`, "i");
  // A report's address may be that of a comment or of a tab, and GitHub mixes up its two kinds.
  const [, repository, number] = word.match(/([\w.-]+\/[\w.-]+)\/(?:issues|pull)\/(\d+)/) ?? [];
  if (number) return new RegExp(`${literally(repository)}/(issues|pull)/${number}(?!\\d)`, "i");
  const isWhole = /^(\d+(\.\d+)+|#\d+)$/.test(word);
  const text = literally(word.replace(/^#(?=\d)/, ""));
  return new RegExp(isWhole ? `(?<![\\d.])${text}(?!\\d)` : text, "i");
}

// The templates write these five entities and no others.
function textOf(html) {
  const entities = { "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&amp;": "&" };
  const unlabelled = html.replace(/<(dt|figcaption|button)\b.*?<\/\1>/g, " ");
  const linked = unlabelled.replace(/<a href="([^"]*)">/g, " $1 ");
  return linked.replace(/<[^>]*>/g, "").replace(/&#?\w+;/g, (entity) => entities[entity]);
}

// Returns the function that applies an address. Of the `view`:
//   hasPython(heading, python)  whether a column exists for that Python, which may be ""
//   detailsOf(row)              the HTML that the search also looks in
//   arrange(columns, python)    optional: fills and orders the rows for the columns shown
//   summarize(columns, rows)    optional: describes what the filters leave
function startMap(view) {
  const form = find("#filters");
  const boxes = findAll("[name=state]", form);
  const headings = findAll("thead th", map).slice(1);
  const texts = new Map();
  let rowLimit = ROWS_AT_A_TIME;
  let applied = null;
  let arranged = null;

  function searchable(row) {
    if (!texts.has(row)) texts.set(row, `${row.cells[0].textContent} ${textOf(view.detailsOf(row))}`);
    return texts.get(row);
  }

  // While the torch field is empty, a release in the search does what it would do there.
  function understand({ torch, q }) {
    const versions = wordsOf(torch).map(bareVersion).filter(Boolean);
    const words = searchWords(q);
    const isRelease = (word) =>
      /^\d+\.\d/.test(bareVersion(word)) &&
      headings.some((one) => isNamed(one.dataset.torch, bareVersion(word)));
    if (versions.length || !words.some(isRelease)) return { versions, words };
    return {
      versions: words.filter(isRelease).map(bareVersion),
      words: words.filter((word) => !isRelease(word) && word !== "torch"),
    };
  }

  function showColumns(versions, python) {
    const named = headings.filter(
      (one) => !versions.length || versions.some((version) => isNamed(one.dataset.torch, version)),
    );
    const columns = named.filter((one) => view.hasPython(one, python));
    const key = [python, ...columns.map((one) => one.cellIndex)].join();
    if (key !== arranged) {
      arranged = key;
      for (const heading of headings) heading.hidden = !columns.includes(heading);
      map.style.setProperty("--columns", columns.length);
      view.arrange?.(columns, python);
      for (const row of map.tBodies[0].rows) {
        [...row.cells].slice(1).forEach((cell, i) => (cell.hidden = headings[i].hidden));
      }
    }
    return { named, columns };
  }

  function apply(asked) {
    const rows = () => [...map.tBodies[0].rows];
    const { versions, words } = understand(asked);
    const { named, columns } = showColumns(versions, asked.python);
    const patterns = words.map(patternOf);
    const inArea = rows().filter((row) => ["", row.dataset.area].includes(asked.area));
    const found = inArea.filter((row) => patterns.every((one) => one.test(searchable(row))));
    const tally = new Map(boxes.map((box) => [box.value, 0]));
    const wanted = found.filter((row) => {
      const buttons = columns.flatMap((heading) => [...row.cells[heading.cellIndex].children]);
      const states = buttons.map((button) => button.classList[0]);
      for (const state of states) tally.set(state, tally.get(state) + 1);
      return !headings.length || states.some((state) => !asked.hide.includes(state));
    });
    const shown = new Set(wanted.slice(0, rowLimit));
    for (const row of rows()) row.hidden = !shown.has(row);
    for (const box of boxes) find("b", box.parentElement).textContent = tally.get(box.value);
    find("#count").textContent = `${shown.size} of ${counted(rows().length, "row")}`;
    find("#more").hidden = shown.size === wanted.length;
    find("#empty").hidden = shown.size > 0;
    find("#empty span").textContent = whyEmpty(asked, named, columns, found, tally);
    map.parentElement.hidden = !shown.size;
    view.summarize?.(columns, found);
    fit();
    setTabStop(visibleButtons(map.tBodies[0])[0]);
  }

  function whyEmpty({ torch, python, q, area }, named, columns, found, tally) {
    if (!map.tBodies[0].rows.length) return "Nothing is listed.";
    if (headings.length && !named.length) {
      const [first, last] = [headings.at(-1), headings[0]].map((one) => one.dataset.torch);
      return `No torch here is “${torch}”. This page goes from ${first} to ${last}.`;
    }
    if (named.length && !columns.length) return `There is no build of torch ${torch} for Python ${python} here.`;
    if (!found.length && !q) return `No area here is “${area}”.`;
    if (!found.length) return `No row${area && ` in ${area}`} mentions “${q}”.`;
    if ([...tally.values()].some(Boolean)) return "What is left is of a kind that is unticked.";
    return "These rows were not run on these builds.";
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const hide = boxes.filter((box) => !box.checked).map((box) => box.value).join(" ");
    if (target.name === "state") go({ hide });
    else go({ [target.name]: target.value }, target.type === "search" ? target.name : null);
  });
  find("#empty button").addEventListener("click", () => {
    go(Object.fromEntries([...FIELDS, "hide"].map((name) => [name, ""])));
    form.elements.q.focus();
  });
  find("#more").addEventListener("click", () => {
    rowLimit *= 3;
    apply(applied);
  });
  addEventListener("resize", fit);
  listenToKeys();

  return (parameters) => {
    const asked = { hide: wordsOf(parameters.get("hide") ?? "") };
    for (const name of FIELDS) {
      const field = form.elements[name];
      asked[name] = parameters.get(name) ?? "";
      if (field.value !== asked[name]) field.value = asked[name]; // which would move the caret
    }
    for (const box of boxes) box.checked = !asked.hide.includes(box.value);
    if (JSON.stringify(asked) === JSON.stringify(applied)) return;
    rowLimit = ROWS_AT_A_TIME;
    apply((applied = asked));
  };
}

// A map that fits scrolls with the page. A wider one needs a box of its own.
function fit() {
  map.parentElement.classList.toggle("fits", map.offsetWidth <= map.parentElement.offsetWidth);
}

const isShown = (button) => !button.closest("[hidden]");
const visibleButtons = (parent) => findAll("tr:not([hidden]) > :not([hidden]) > button", parent);

// The map is one stop for Tab, however many cells it has.
let tabStop = null;
function setTabStop(button) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = button;
  if (tabStop) tabStop.tabIndex = 0;
}

function neighbour(button, key) {
  const cell = button.parentElement;
  const line = ["ArrowUp", "ArrowDown"].includes(key)
    ? findAll(`tr > :nth-child(${cell.cellIndex + 1}) > button`, map).filter(isShown)
    : visibleButtons(cell.parentElement);
  const here = line.indexOf(button);
  const [before, after, last] = [here - 1, here + 1, line.length - 1];
  const places = { ArrowUp: before, ArrowLeft: before, ArrowDown: after, ArrowRight: after };
  return line[{ ...places, Home: 0, End: last }[key]];
}

function listenToKeys() {
  map.addEventListener("focusin", ({ target }) => setTabStop(target));
  map.addEventListener("keydown", (event) => {
    const next = event.altKey || event.metaKey ? null : neighbour(event.target, event.key);
    if (next) event.preventDefault();
    next?.focus();
  });
}
