"use strict";
// Ties each map to its filters and its table. Users' words reach the page only through `textContent`,
// `Option` and Bokeh's tooltips, which escape them.

const PAGE = 40;
const FORMATS = {
  change: (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(3),
  level: (value) => value.toFixed(2),
};
const count = (number) => number.toLocaleString("en");

function readColumns(encoded) {
  const decode = (column) => (column.codes ? column.codes.map((code) => column.values[code]) : column);
  const columns = Object.fromEntries(Object.entries(encoded).map(([name, column]) => [name, decode(column)]));
  const { id, text, labels, annotator, label, moved } = columns;
  if (id) {
    columns.about = id.map((id, row) =>
      [labels[row].join(", "), annotator[row] && `annotator ${annotator[row]}`, `id ${id}`]
        .filter(Boolean)
        .join(" · "),
    );
  }
  const [size, alpha] = moved.length > 10000 ? [3, 0.5] : moved.length > 1000 ? [4.5, 0.7] : [9, 0.9];
  return Object.assign(columns, {
    size: moved.map((moved) => (moved ? size + 0.5 : size * 0.8)),
    alpha: moved.map((moved) => (moved ? alpha + 0.1 : alpha * 0.35)),
    plain_size: moved.map(() => size),
    plain_alpha: moved.map(() => alpha),
    searched: (id ?? annotator ?? label).map((key, row) => `${key}\n${text?.[row] ?? ""}`.toLowerCase()),
  });
}

class Explorer {
  constructor(name) {
    const { columns, ...whole } = embedded(`points-${name}`);
    Object.assign(this, { name, whole, columns: readColumns(columns) });
    this.controls = byId(`controls-${name}`);
    this.table = byId(`table-${name}`);
    this.plot = views[name].model;
    this.sources = Object.keys(views)
      .filter((key) => key.split("-")[0] === name)
      .map((key) => views[key].model.renderers[0].data_source);
    this.order = { column: "confidence_change", sign: 0 };

    for (const select of this.controls.querySelectorAll("[data-filter]")) {
      const names = [...new Set(columns[select.dataset.filter].values.flat())].filter(Boolean);
      for (const name of names.sort(new Intl.Collator("en", { numeric: true }).compare)) {
        select.add(new Option(name, name));
      }
    }
    this.controls.addEventListener("input", ({ target }) => {
      if ("colour" in target.dataset) return this.colourBy(target.value);
      clearTimeout(this.typing);
      if (target.type === "search") this.typing = setTimeout(() => this.filter(), 150);
      else this.filter();
    });
    this.table.addEventListener("click", ({ target }) => this.click(target));
    for (const { selected } of this.sources) {
      selected.properties.indices.change.connect(() => this.select(selected.indices));
    }
    this.filter();
  }

  /** Sets one control, and clears the others. */
  showOnly(selector, value) {
    for (const control of this.controls.querySelectorAll("select, input")) {
      control.value = control.matches(selector) ? value : "";
      // Thinning may have left none of an annotator's examples.
      if (control.selectedIndex < 0) control.add(new Option(value, value, false, true));
    }
    this.filter();
    this.controls.scrollIntoView();
  }

  filter() {
    const { columns, controls, whole } = this;
    const query = controls.querySelector("input").value.trim().toLowerCase();
    const flag = controls.querySelector("[data-flag]").value;
    const tests = [...controls.querySelectorAll("[data-filter]")]
      .filter(({ value }) => value)
      .map(({ dataset, value }) => (row) => [columns[dataset.filter][row]].flat().includes(value));
    if (flag) tests.push((row) => columns[flag][row]);
    if (query) tests.push((row) => columns.searched[row].includes(query));

    this.select([]);
    this.shown = [...columns.moved.keys()].filter((row) => tests.every((test) => test(row)));
    const entries = Object.entries(columns).map(([name, column]) => [name, this.shown.map((row) => column[row])]);
    const data = Object.fromEntries(entries);
    for (const source of this.sources) source.data = data;
    Object.entries(whole.quadrants).forEach(([corner, meaning], index) => {
      const inside = tests.length ? data.quadrant.filter((found) => found === index).length : whole.counts[index];
      this.plot.center.find(({ name }) => name === corner).text = `${meaning}: ${count(inside)}`;
    });
    this.list();
  }

  select(indices) {
    // Setting the other maps' selections comes back here.
    if (this.selecting) return;
    this.selecting = true;
    for (const { selected } of this.sources) selected.indices = indices;
    this.selecting = false;
    this.selected = Array.from(indices, (index) => this.shown[index]);
    if (this.shown) this.list();
  }

  colourBy(column) {
    for (const part of [...this.plot.renderers, ...this.plot.below]) {
      if (part.tags.length) part.visible = part.tags.includes(column);
    }
  }

  click(target) {
    const header = target.closest("[data-sort]");
    if (header) {
      const again = this.order.column === header.dataset.sort && this.order.sign < 0;
      this.order = { column: header.dataset.sort, sign: again ? 1 : -1 };
      for (const other of header.parentElement.children) other.ariaSort = null;
      header.ariaSort = again ? "ascending" : "descending";
      this.list();
    } else if ("more" in target.dataset) {
      this.listMore();
    } else if ("clear" in target.dataset) {
      this.select([]);
    } else if (target.dataset.shows) {
      explorers.examples.showOnly(`[data-filter=${target.dataset.shows}]`, target.textContent);
    }
  }

  /** Fills the table with the selection, or else with all that the filters leave. */
  list() {
    const { selected, shown, table, order } = this;
    const values = this.columns[order.column];
    const rank = order.sign ? (row) => order.sign * values[row] : (row) => -Math.abs(values[row]);
    this.listed = [...(selected.length ? selected : shown)].sort((one, other) => rank(one) - rank(other));
    table.querySelector("[role=status]").textContent =
      `${count(this.listed.length)} of ${count(this.whole.total)} ${this.name}` +
      (selected.length ? " selected" : "") +
      (order.sign || !shown.length ? "." : ", largest confidence change first.");
    table.querySelector("[data-clear]").hidden = !selected.length;
    table.querySelector("tbody").replaceChildren();
    this.listMore();
  }

  listMore() {
    const body = this.table.querySelector("tbody");
    for (const row of this.listed.slice(body.rows.length, body.rows.length + PAGE)) {
      const line = this.table.querySelector("template").content.firstElementChild.cloneNode(true);
      line.classList.toggle("moved", Boolean(this.columns.moved[row]));
      for (const cell of line.querySelectorAll("[data-field]")) {
        const value = this.columns[cell.dataset.field][row];
        cell.textContent = value === null ? "n/a" : (FORMATS[cell.dataset.format] ?? String)(value);
      }
      body.append(line);
    }
    this.table.querySelector("[data-more]").hidden = body.rows.length === this.listed.length;
  }
}

const explorers = {};
drawPlots().then(() => {
  for (const name of ["examples", "annotators", "labels"]) {
    if (name in views) explorers[name] = new Explorer(name);
  }
  byId("show-hard")?.addEventListener("click", () => explorers.examples.showOnly("[data-flag]", "hard"));
  markReady();
});
