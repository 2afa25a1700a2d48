// Ties each Differential Data Map to its filters and its table. A `row` is a position in the embedded
// columns, and an `index` is a position among the points that the filters leave on the map.

const MEASURED = ["confidence", "variability", "correctness"].flatMap((measure) =>
  ["a", "b", "change"].map((side) => `${measure}_${side}`),
);
const DRAWN = [...MEASURED, "entropy", "title", "about", "size", "alpha", "plain_size", "plain_alpha"];

/** Adds the columns that tooltips, search and the dots' looks need. */
function describePoints(columns) {
  const { id, text, labels, annotator, label, examples, entropy, moved } = columns;
  if (id) {
    columns.title = text.map((text) => opening(text));
    columns.about = id.map((id, row) =>
      [labels[row].join(", "), annotator[row] && `annotator ${annotator[row]}`, `id ${id}`].filter(Boolean).join(" · "),
    );
    columns.searched = id.map((id, row) => `${id}\n${text[row]}`.toLowerCase());
  } else {
    columns.title = label ?? annotator.map((name) => `Annotator ${name}`);
    columns.about = examples.map(
      (count, row) => counted(count, "training example") + (entropy ? `, entropy ${entropy[row].toFixed(2)} bits` : ""),
    );
    columns.searched = (label ?? annotator).map((name) => name.toLowerCase());
  }

  let [size, alpha] = [9, 0.9];
  if (moved.length > 1000) [size, alpha] = [4.5, 0.7];
  if (moved.length > 10000) [size, alpha] = [3, 0.5];
  columns.size = moved.map((moved) => (moved ? size + 0.5 : size * 0.8));
  columns.alpha = moved.map((moved) => (moved ? alpha + 0.1 : alpha * 0.35));
  columns.plain_size = moved.map(() => size);
  columns.plain_alpha = moved.map(() => alpha);
  return columns;
}

const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** A range that holds the changes and the noise box, and some of every quadrant. */
function rangeOfChanges(changes, noise = 0) {
  const rise = Math.max(largest(changes), noise);
  const fall = Math.max(largest(changes.map((change) => -change)), noise);
  const least = Math.max(rise, fall, 0.1) / 4;
  const [start, end] = [-Math.max(fall, least), Math.max(rise, least)];
  const margin = 0.07 * (end - start);
  return { start: start - margin, end: end + margin };
}

class MapExplorer {
  constructor(name, showOnExamplesMap) {
    const { columns, ownLabels, ...whole } = embedded(`rows-${name}`);
    this.name = name;
    /** `total`, the quadrants' `counts` before any thinning, and the `noise`. */
    this.whole = whole;
    /** With several labels an example, these are means over its labels. */
    this.means = describePoints(readColumns(columns));
    /** And these are the measures of each of those labels. */
    this.ownLabels = ownLabels && readColumns(ownLabels);
    /** The selected rows, which outlast any filter. Null if nothing was selected, and empty if a box was. */
    this.selection = null;
    this.order = null;

    this.controls = byId(`controls-${name}`);
    this.quadrants = [...byId(`quadrants-${name}`).children];
    this.list = new RowList(name);
    this.plot = views[name].model;
    this.ownMaps = name === "examples" ? [views["examples-a"].model, views["examples-b"].model] : [];
    this.sources = [this.plot, ...this.ownMaps].map((plot) => plot.renderers[0].data_source);

    for (const select of this.controls.querySelectorAll("[data-filter]")) {
      addOptions(select, columns[select.dataset.filter].values.flat());
    }
    this.listenToPage(showOnExamplesMap);
    for (const plot of [this.plot, ...this.ownMaps]) this.listenToMap(plot);
    this.filter();
  }

  listenToPage(showOnExamplesMap) {
    whenChanged(this.controls, (control) => ("colour" in control.dataset ? this.colour() : this.filter()));
    this.list.clear.addEventListener("click", () => this.select(null));
    this.quadrants.forEach((button, quadrant) => {
      button.addEventListener("click", () => {
        this.select(new Set(this.shown.filter((row) => this.columns.quadrant[row] === quadrant)));
      });
    });
    this.list.element.addEventListener("click", ({ target }) => {
      const heading = target.closest("[data-sort]");
      if (heading) this.sortBy(heading);
      if (target.dataset.shows) showOnExamplesMap(`[data-filter=${target.dataset.shows}]`, target.textContent);
    });
  }

  listenToMap(plot) {
    const { selected } = plot.renderers[0].data_source;
    selected.properties.indices.change.connect(() => {
      if (this.isUpdating) return;
      const rows = Array.from(selected.indices, (index) => this.shown[index]);
      this.select(rows.length ? new Set(rows) : null);
    });
    // A click beside the points clears the selection. A box or a lasso around none of them selects none.
    plot.on_event("selectiongeometry", (event) => {
      if (!selected.indices.length) this.select(event.geometry.type === "point" ? null : new Set());
    });
    plot.on_event("reset", () => {
      this.select(null);
      this.zoomOut();
    });
    // While a drag tool is active, Bokeh keeps swipes from scrolling the page.
    if (matchMedia("(pointer: coarse)").matches) {
      for (const tool of plot.toolbar.gestures.pan.tools) tool.active = false;
    }
    if (this.name === "labels") {
      let pending;
      for (const changed of [plot.x_range.change, plot.y_range.change, plot.properties.inner_width.change]) {
        changed.connect(() => {
          clearTimeout(pending);
          pending = setTimeout(() => this.nameLabels(), 100);
        });
      }
    }
  }

  /** Sets one filter, and clears the others and the selection. */
  showOnly(selector, value) {
    for (const select of this.controls.querySelectorAll("select")) choose(select, select.matches(selector) ? value : "");
    this.controls.querySelector("input").value = "";
    this.selection = null;
    this.filter();
    this.controls.scrollIntoView();
  }

  /** Makes the maps, the quadrants' counts and the table follow the controls. */
  filter() {
    const { controls, whole } = this;
    const label = controls.querySelector("[data-filter=labels]")?.value;
    this.ownLabel = this.ownLabels && label ? label : null;
    const columns = (this.columns = this.ownLabel ? this.columnsOfLabel(label) : this.means);

    const annotator = controls.querySelector("[data-filter=annotator]")?.value;
    const flag = controls.querySelector("[data-flag]").value;
    const sought = soughtIn(controls);
    const tests = [];
    if (label) tests.push((row) => columns.labels[row].includes(label));
    if (annotator) tests.push((row) => columns.annotator[row] === annotator);
    if (flag) tests.push((row) => columns[flag][row]);
    if (sought) tests.push((row) => columns.searched[row].includes(sought));
    this.shown = [...columns.moved.keys()].filter((row) => tests.every((test) => test(row)));

    const drawn = DRAWN.filter((name) => name in columns);
    const data = Object.fromEntries(drawn.map((name) => [name, this.shown.map((row) => columns[name][row])]));
    this.markOnMaps([]); // The old indices may lie beyond the new points.
    for (const source of this.sources) source.data = data;
    this.quadrants.forEach((button, quadrant) => {
      const inside = this.shown.filter((row) => columns.quadrant[row] === quadrant).length;
      button.querySelector("b").textContent = thousands(tests.length ? inside : whole.counts[quadrant]);
    });
    this.zoomOut();
    this.colour();
    this.select(this.selection);
  }

  /** The columns, with one label's own measures in place of the means, for the examples that have it. */
  columnsOfLabel(label) {
    const columns = { ...this.means };
    const cells = [...this.ownLabels.label.keys()].filter((cell) => this.ownLabels.label[cell] === label);
    for (const name of [...MEASURED, "quadrant", "hard"]) {
      columns[name] = [...this.means[name]];
      for (const cell of cells) columns[name][this.ownLabels.row[cell]] = this.ownLabels[name][cell];
    }
    return columns;
  }

  /** Brings every point into view, since an earlier zoom may hold none of those that a filter leaves. */
  zoomOut() {
    const { columns, plot } = this;
    const noise = this.ownLabel ? {} : this.whole.noise; // It is the noise of means over labels.
    plot.x_range.setv(rangeOfChanges(columns.variability_change, noise.variability));
    plot.y_range.setv(rangeOfChanges(columns.confidence_change, noise.confidence));
    plot.center.find(({ name }) => name === "noise")?.setv({ visible: !this.ownLabel });
    const reach = Math.max(1, largest(columns.correctness_change.map(Math.abs)));
    plot.renderers[0].glyph.fill_color.transform.setv({ low: -reach, high: reach });

    const widest = Math.max(5, largest(columns.variability_a), largest(columns.variability_b));
    for (const own of this.ownMaps) {
      own.x_range.setv({ start: -0.03 * widest, end: 1.03 * widest });
      own.y_range.setv({ start: -2, end: 102 });
    }
    if (this.name === "labels") views.labels.ready.then(() => this.nameLabels());
  }

  colour() {
    const column = this.controls.querySelector("[data-colour]")?.value;
    for (const part of [...this.plot.renderers, ...this.plot.below]) {
      if (column && part.tags.length) part.visible = part.tags.includes(column);
    }
  }

  nameLabels() {
    const { variability_change: x, confidence_change: y, label, number } = this.columns;
    // The points that moved farthest are drawn last, and have the first claim to room.
    const rows = [...this.shown].reverse();
    nameLabels(views.labels, rows.map((row) => ({ x: x[row], y: y[row], name: label[row], number: number[row] })));
  }

  select(selection) {
    this.selection = selection;
    this.markOnMaps(selection ? [...this.shown.keys()].filter((index) => selection.has(this.shown[index])) : []);
    this.fillTable();
  }

  markOnMaps(indices) {
    this.isUpdating = true;
    for (const { selected } of this.sources) selected.indices = indices;
    this.isUpdating = false;
  }

  sortBy(heading) {
    const column = heading.dataset.sort;
    const ascending = this.order?.column === column && !this.order.ascending;
    this.order = { column, ascending };
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    this.fillTable();
  }

  /** Lists the selected rows that the filters leave, or with no selection, all that they leave. */
  fillTable() {
    const { columns, selection, order } = this;
    const rows = this.shown.filter((row) => !selection || selection.has(row));
    let rank = (row) => -Math.abs(columns.confidence_change[row]);
    if (order) rank = (row) => (order.ascending ? 1 : -1) * columns[order.column][row];
    rows.sort((one, other) => rank(one) - rank(other));

    let status = `${thousands(rows.length)} of ${counted(this.whole.total, this.name.slice(0, -1))}`;
    if (selection) status += " selected";
    status += !order && rows.length > 1 ? ", largest change in confidence first." : ".";
    if (selection?.size > rows.length) status += ` The filters hide ${thousands(selection.size - rows.length)} more.`;
    if (this.ownLabel) {
      status += ` The measures are those of “${this.ownLabel}” alone; whether an example moved is judged on all its labels.`;
    }
    this.list.show(columns, rows, status, soughtIn(this.controls));
    this.list.clear.hidden = !selection;
  }
}
