// The lists of held-out examples and of annotators' scores.

class HeldOutList {
  constructor() {
    const { columns, total } = embedded("rows-held-out");
    this.total = total;
    this.columns = readColumns(columns);
    this.controls = byId("controls-held-out");
    this.hasSeveralLabels = "severalLabels" in this.controls.dataset;
    this.list = new RowList("held-out");
    /** A cell of a confusion matrix, if one was clicked. No control shows it. */
    this.cell = null;

    const { id, text, context, annotator, fixed, broken } = this.columns;
    const note = (verb) => (labels) => {
      if (!labels.length) return "";
      return this.hasSeveralLabels ? `${verb}: ${labels.join(", ")}.` : `${verb}.`;
    };
    this.columns.fixedNote = fixed.map(note("Fixed"));
    this.columns.brokenNote = broken.map(note("Broken"));
    this.columns.about = id.map((id, row) => (annotator[row] ? `annotator ${annotator[row]} · id ${id}` : `id ${id}`));
    this.searched = id.map((id, row) => `${id}\n${context[row]}\n${text[row]}`.toLowerCase());

    const answers = [columns.labels, columns.prediction_a, columns.prediction_b];
    addOptions(this.control("label"), answers.flatMap(({ values }) => values.flat()));
    if (this.control("annotator")) addOptions(this.control("annotator"), columns.annotator.values);
    // Python and JavaScript write JSON differently, and `showOnly` finds a slice by its JSON.
    for (const option of this.control("slice")?.options ?? []) {
      if (option.value) option.value = JSON.stringify(JSON.parse(option.value));
    }
    whenChanged(this.controls, () => this.filter());
    this.list.clear.addEventListener("click", () => {
      this.cell = null;
      this.filter();
    });
    this.filter();
  }

  control(name) {
    return this.controls.querySelector(`[data-query=${name}]`);
  }

  /** Lists the examples of one label, annotator, slice or cell, as `page_tables.py` names them. */
  showOnly({ cell = null, slice, ...named }) {
    const values = { ...named, slice: slice && JSON.stringify(slice) };
    for (const select of this.controls.querySelectorAll("select")) choose(select, values[select.dataset.query] ?? "");
    this.controls.querySelector("input").value = "";
    this.cell = cell;
    this.filter();
    this.controls.scrollIntoView();
  }

  filter() {
    const { columns, cell } = this;
    const [outcome, label, annotator, slice] = ["outcome", "label", "annotator", "slice"].map(
      (name) => this.control(name)?.value,
    );
    const sought = soughtIn(this.controls);
    // With several labels an example, one label's list is about what B did to that label.
    const subject = this.hasSeveralLabels && (label || cell?.conditions[0][1]);
    const is = (change, row) => (subject ? columns[change][row].includes(subject) : columns[change][row].length > 0);

    const tests = [];
    if (outcome) tests.push((row) => is(outcome, row));
    if (label) tests.push((row) => ["labels", "prediction_a", "prediction_b"].some((name) => columns[name][row].includes(label)));
    if (annotator) tests.push((row) => columns.annotator[row] === annotator);
    if (slice) {
      const [column, value] = JSON.parse(slice);
      tests.push((row) => columns[column][row] === value);
    }
    for (const [column, name, isThere] of cell?.conditions ?? []) {
      tests.push((row) => columns[column][row].includes(name) === isThere);
    }
    if (sought) tests.push((row) => this.searched[row].includes(sought));

    // The rows are stored by how many seeds agree, and the sort keeps that order among equals.
    const rows = [...columns.id.keys()].filter((row) => tests.every((test) => test(row)));
    const changed = (row) => Number(is("fixed", row) || is("broken", row));
    rows.sort((one, other) => changed(other) - changed(one));

    const [fixed, broken] = ["fixed", "broken"].map((change) => rows.filter((row) => is(change, row)).length);
    let status = `${thousands(rows.length)} of ${counted(this.total, "example")}`;
    if (cell) status += `, where ${cell.name}`;
    status += `: ${thousands(fixed)} fixed and ${thousands(broken)} broken${subject ? ` for “${subject}”` : ""}.`;
    if (fixed + broken > 1) status += " The changes on which most seeds agree come first.";
    this.list.show(columns, rows, status, sought);
    this.list.clear.hidden = !cell;
  }
}

class AnnotatorList {
  constructor(showExamples) {
    const { columns, total } = embedded("rows-annotator-scores");
    this.total = total;
    this.columns = readColumns(columns);
    this.controls = byId("controls-annotator-scores");
    this.list = new RowList("annotator-scores");
    whenChanged(this.controls, () => this.filter());
    this.filter();

    const source = views["annotator-scores"]?.model.renderers.find(({ name }) => name === "points").data_source;
    source?.selected.properties.indices.change.connect(() => {
      const [index] = source.selected.indices;
      if (index === undefined) return;
      source.selected.indices = [];
      showExamples({ annotator: source.data.annotator[index] });
    });
  }

  filter() {
    const { annotator, verdict } = this.columns;
    const wanted = this.controls.querySelector("select").value;
    const sought = soughtIn(this.controls);
    const rows = [...annotator.keys()].filter(
      (row) => (!wanted || verdict[row] === wanted) && annotator[row].toLowerCase().includes(sought),
    );
    this.list.show(this.columns, rows, `${thousands(rows.length)} of ${counted(this.total, "annotator")}.`);
  }
}
