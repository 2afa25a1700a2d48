// What the page's lists share. Users' words reach the page only through `textContent`, `Option` and Bokeh's
// tooltips and text glyphs, none of which reads them as markup.

const ROWS_AT_A_TIME = 40;
const TEXT_LENGTH = 400;
const TYPING_PAUSE_MS = 150;

const thousands = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;

const FORMATS = {
  change: (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(1),
  level: (value) => value.toFixed(1),
  whole: (value) => value.toFixed(0),
  list: (names) => names.join(", "),
};

/** Undoes `embedded.py`'s encoding: gives an array for each column. */
function readColumns(encoded) {
  const decode = (column) => (column.codes ? column.codes.map((code) => column.values[code]) : column);
  return Object.fromEntries(Object.entries(encoded).map(([name, column]) => [name, decode(column)]));
}

/** The start of a long text, never cut inside a character. */
function opening(text, length = TEXT_LENGTH) {
  return text.length <= length ? text : `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Shows a text, with a button for the rest of a long one. It is whole at once if `sought` is in the rest. */
function showText(element, text, sought = "") {
  const whole = text.replaceAll("\u2029", "\n"); // The parts of a pair or a dialogue.
  const start = opening(whole);
  if (start === whole || (whole.toLowerCase().includes(sought) && !start.toLowerCase().includes(sought))) {
    element.textContent = whole;
    return;
  }
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Read all" });
  button.addEventListener("click", () => (element.textContent = whole));
  element.replaceChildren(start, " ", button);
}

function addOptions(select, names) {
  const inOrder = [...new Set(names)].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);
  for (const name of inOrder) select.add(new Option(name, name));
}

/** Chooses a value, even one of which thinning has left no row. */
function choose(select, value) {
  select.value = value;
  if (select.selectedIndex < 0) select.add(new Option(value, value, false, true));
}

/** Calls `changed` when one of the controls changes, or for a search box, when typing pauses. */
function whenChanged(controls, changed) {
  let typing;
  controls.addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    if (target.type === "search") typing = setTimeout(() => changed(target), TYPING_PAUSE_MS);
    else changed(target);
  });
}

const soughtIn = (controls) => controls.querySelector("input").value.trim().toLowerCase();

/** A table that shows some rows of some columns, a few dozen at a time. */
class RowList {
  constructor(name) {
    this.element = byId(`table-${name}`);
    this.body = this.element.querySelector("tbody");
    this.more = this.element.querySelector("[data-more]");
    this.clear = this.element.querySelector("[data-clear]");
    this.more.addEventListener("click", () => this.showMore());
  }

  show(columns, rows, status, sought = "") {
    Object.assign(this, { columns, rows, sought });
    this.element.querySelector("[role=status]").textContent = status;
    this.body.replaceChildren();
    this.showMore();
    this.element.querySelector(".rows").scrollTop = 0;
  }

  showMore() {
    const shown = this.body.rows.length;
    this.body.append(...this.rows.slice(shown, shown + ROWS_AT_A_TIME).map((row) => this.line(row)));
    this.more.hidden = this.body.rows.length === this.rows.length;
  }

  line(row) {
    const line = this.element.querySelector("template").content.firstElementChild.cloneNode(true);
    line.classList.toggle("moved", Boolean(this.columns.moved?.[row]));
    for (const element of line.querySelectorAll("[data-field]")) {
      const { field, format } = element.dataset;
      const value = this.columns[field][row];
      if (format === "text") showText(element, value, this.sought);
      else element.textContent = (FORMATS[format] ?? String)(value);
      if (format === "verdict") element.className = value;
    }
    for (const button of line.querySelectorAll("[data-held-out]")) {
      const column = button.dataset.heldOut;
      button.dataset.examples = JSON.stringify({ [column]: this.columns[column][row] });
    }
    return line;
  }
}
