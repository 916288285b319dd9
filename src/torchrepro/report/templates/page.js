// What all pages share: the address, the dialog and the copy buttons.
// HTML comes only from the templates, which escape it; any other text enters through textContent.
const find = (selector, parent = document) => parent.querySelector(selector);
const findAll = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const dialog = find("dialog");

let parsed = null;
const data = () => (parsed ??= JSON.parse(find("#data").textContent));

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function setCommand(figure, line) {
  const words = line.split(" ").flatMap((word) => [" ", element("span", "", word)]);
  find("pre", figure).replaceChildren(...words.slice(1));
}

async function copy(button) {
  const text = button.nextElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // There is no clipboard over plain http, or in some frames.
    getSelection().selectAllChildren(text);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
}

// The address holds all state. Controls only change it, and `redraw` makes the page follow.
const address = () => new URLSearchParams(location.hash.slice(1));
let redraw = null;

// Steps with the same `cause`, such as the keystrokes in one field, are one step for Back.
function go(changes, cause = null) {
  const next = address();
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  const method = cause && history.state === cause ? "replaceState" : "pushState";
  history[method](cause, "", `#${next}`);
  redraw();
}

// `fill(box, key)` puts a heading and the rest into the dialog, if the key names something.
function start(fill, filter) {
  let shown = null;
  redraw = () => {
    filter?.(address());
    const key = address().get("open");
    if (key === shown && dialog.open) return;
    const box = find("#opened");
    box.replaceChildren();
    if (key) fill(box, key);
    const heading = find("h2", box);
    shown = key;
    if (!heading) return dialog.close();
    find("#heading").replaceChildren(...heading.childNodes);
    heading.remove();
    if (!dialog.open) dialog.showModal();
    box.scrollTop = 0;
    box.focus(); // so that the keys scroll it
  };
  addEventListener("popstate", redraw);
  dialog.addEventListener("close", () => {
    if (dialog.open || !address().has("open")) return;
    if (history.state === "open") history.back();
    else go({ open: "" });
  });
  // A drag that starts inside and ends outside is a click on the dialog too, as is the reverse.
  const ends = {};
  for (const kind of ["pointerdown", "pointerup"]) {
    addEventListener(kind, ({ target }) => (ends[kind] = target));
  }
  const isOnBackdrop = () => ends.pointerdown === dialog && ends.pointerup === dialog;
  addEventListener("click", ({ target }) => {
    const opener = target.closest("[data-open]");
    if (opener) go({ open: opener.dataset.open }, "open");
    else if (target.matches(".copy")) copy(target);
    else if (target === dialog && isOnBackdrop()) dialog.close();
  });
  redraw();
}
