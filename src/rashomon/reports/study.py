"""A study's results as a paper's table, in Markdown, CSV and LaTeX."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from rashomon.reports import text
from rashomon.reports.statements import NEW_ANNOTATORS_CAUTION, lucky_seeds_caution, seen_caution, statement
from rashomon.reports.text import counted
from rashomon.reports.typesetting import LANGUAGES, Language
from rashomon.spec.cells import as_text
from rashomon.spec.comparison import UNEQUAL_STEPS, Difference
from rashomon.tasks.metric import Unit

ALPHA = 0.05
STUDY_FILES = ("table.md", "table.csv", "table.tex")


@dataclass(frozen=True)
class Control:
    """A row that was trained for as many steps as another, and that other row's result against it."""

    row: str
    difference: Difference


@dataclass(frozen=True)
class StudyCell:
    """One metric of one row in one column."""

    scores: tuple[float, ...]
    """One for each seed."""
    against_baseline: Difference | None
    """None in the baseline's own row."""
    seen_share: float = 0.0
    """Of the scored rows, those whose text this model trained on."""
    unit: Unit = "percent"
    higher_is_better: bool = True
    collapsed: int = 0
    """The seeds that give every example the same answer."""
    steps: float | None = None
    """The optimizer steps of one seed."""
    control: Control | None = None
    has_new_annotators: bool = False

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)


Cells = Mapping[tuple[str, str, str], StudyCell]
"""By row, column and metric. There may be gaps."""


def study_tables(
    rows: Sequence[str], columns: Sequence[str], baseline: str, cells: Cells, split: str
) -> dict[str, str]:
    """The content of each of `STUDY_FILES`.

    Args:
        rows: The models' names, from the top.
        columns: The columns' names, from the left. A study without columns has one, named "".
        baseline: The row that the others were tested against.
        cells: The scores.
        split: Where the scores come from.

    >>> cells = {("plain", "", "f1"): StudyCell((0.50, 0.52), None)}
    >>> study_tables(["plain"], [""], "plain", cells, "test")["table.md"].splitlines()[2]
    '| plain   | **51.00 ± 1.41** |'
    """
    tables = {"table.csv": _csv(cells, split)}
    for language in LANGUAGES:
        tables[f"table.{language.suffix}"] = study_table(rows, columns, baseline, cells, split, language)
    return tables


def study_table(
    rows: Sequence[str], columns: Sequence[str], baseline: str, cells: Cells, split: str, language: Language
) -> str:
    """The table and its caption in one language."""
    return language.table(_grid(rows, columns, cells, language), _caption(baseline, cells, split, language))


def _grid(rows: Sequence[str], columns: Sequence[str], cells: Cells, language: Language) -> list[list[str]]:
    printed_columns = [["Model", *map(language.escape, rows)]]
    for column in columns:
        metrics = dict.fromkeys(metric for _, of_column, metric in cells if of_column == column)
        for metric in metrics:
            found = [cells.get((row, column, metric)) for row in rows]
            heading = language.escape(_heading(column, metric, cells))
            printed_columns.append([heading, *_entries(found, language)])

        steps = {row: cell.steps for (row, of_column, _), cell in cells.items() if of_column == column}
        known = list(filter(None, steps.values()))
        if known and (max(known) >= UNEQUAL_STEPS * min(known) or _controls(cells)):
            entries = [f"{steps[row]:,.0f}" if steps.get(row) else text.UNKNOWN for row in rows]
            printed_columns.append([language.escape(f"{column} steps".strip()), *entries])
    return [list(line) for line in zip(*printed_columns, strict=True)]


def _heading(column: str, metric: str, cells: Cells) -> str:
    """The caption names the metrics, so a column repeats its metric only where there are several."""
    has_one_metric = len({name for _, _, name in cells}) == 1
    return column if column and has_one_metric else f"{column} {metric}".strip()


def _entries(column: Sequence[StudyCell | None], language: Language) -> list[str]:
    """A collapsed model can top a column, as with accuracy on a rare label, but it has learned nothing."""
    contenders = [cell for cell in column if cell and not cell.collapsed]
    best = max(contenders, key=lambda cell: cell.mean if cell.higher_is_better else -cell.mean, default=None)

    entries = []
    for cell in column:
        if cell is None:
            entries.append(text.UNKNOWN)
            continue
        entry = text.spread(cell.scores, language.plus_minus, cell.unit)
        if cell.collapsed:
            entry += f" {language.dagger}"
        elif best and text.score(cell.mean, cell.unit) == text.score(best.mean, best.unit):
            entry = language.bold(entry)
        tested = cell.against_baseline
        if tested and tested.verdict != "inconclusive":
            entry += f" {language.up if tested.difference > 0 else language.down}"
        entries.append(entry)
    return entries


def _caption(baseline: str, cells: Cells, split: str, language: Language) -> str:
    headings = [text.heading(metric, one.unit, one.higher_is_better) for (*_, metric), one in cells.items()]
    metrics = text.listing(list(dict.fromkeys(headings)))
    seed_counts = [len(cell.scores) for cell in cells.values()]
    fewest, most = min(seed_counts), max(seed_counts)
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    averaged = f"mean{language.plus_minus}standard deviation over {seeds}" if most > 1 else "one seed each"
    sentences = [
        f"{split.title()} {language.escape(metrics)}: {averaged}.",
        "The best of each column is bold.",
    ]

    tests = [cell.against_baseline for cell in cells.values() if cell.against_baseline]
    if any(not found.untested for found in tests):
        sentences.append(
            f"{language.up} and {language.down} mark scores significantly higher and lower than those of "
            f"{language.escape(baseline)}, by a t test over both seeds and texts, with Holm's correction "
            "over the rows."
        )
        if fewest == 1:
            sentences.append("Where a model has one seed, a mark is about that run: other seeds may differ.")
    if any(found.untested for found in tests):
        sentences.append("Rows with two or three seeds, or with too few texts, were not tested.")
    if any(cell.collapsed for cell in cells.values()):
        sentences.append(
            f"{language.dagger} marks a model that collapsed: at least one of its seeds gives every example "
            "the same answer. It is never bold."
        )

    seen_shares = {cell.seen_share for cell in cells.values()}
    seen = seen_caution({split: max(seen_shares)}, at_most=len(seen_shares) > 1)
    plain = [_near_the_line(baseline, cells), *_controls(cells), seen, _new_annotators(cells)]
    return " ".join([*sentences, *map(language.escape, filter(None, plain))])


def _new_annotators(cells: Cells) -> str | None:
    """A study may have a column for each kind of split."""
    are_new = [cell.has_new_annotators for cell in cells.values()]
    if not any(are_new):
        return None
    if all(are_new):
        return NEW_ANNOTATORS_CAUTION
    return "Scores on new annotators are from before a model is fitted to any of their ratings."


def _near_the_line(baseline: str, cells: Cells) -> str | None:
    rows = [
        row
        for (row, _, _), cell in cells.items()
        if cell.against_baseline and lucky_seeds_caution(cell.against_baseline, ALPHA, baseline, row)
    ]
    if not rows:
        return None
    names = text.listing(list(dict.fromkeys(rows)))
    return f"For {names}, a mark is near the line, with too few seeds to rule out rare failed runs."


def _controls(cells: Cells) -> list[str]:
    """Each row's verdict against its equal-steps control."""
    return [
        f"On {f'{column} {metric}'.strip()}, against its equal-steps control, "
        + statement(cell.control.difference, ALPHA, a=cell.control.row, b=row)
        for (row, column, metric), cell in cells.items()
        if cell.control
    ]


def _csv(cells: Cells, split: str) -> str:
    records = []
    for (row, column, metric), cell in cells.items():
        tested, control = cell.against_baseline, cell.control
        records.append(
            {
                "model": row,
                "column": column,
                "metric": metric,
                "seeds": len(cell.scores),
                "mean": cell.mean,
                "std": statistics.stdev(cell.scores) if len(cell.scores) > 1 else None,
                "difference": tested and tested.difference,
                "test": tested and tested.paper.test,
                "p_value": tested and tested.paper.p_value,
                "p_holm": tested and tested.paper.p_holm,
                "bootstrap_p": tested and tested.verdict_p,
                "verdict": tested and tested.verdict,
                "split": split,
                "seen_share": cell.seen_share,
                "higher_is_better": cell.higher_is_better,
                "collapsed_seeds": cell.collapsed,
                "steps": cell.steps,
                "control": control and control.row,
                "control_difference": control and control.difference.difference,
                "control_verdict": control and control.difference.verdict,
            }
        )
    return as_text(pd.DataFrame(records)).to_csv(index=False, lineterminator="\n", float_format="%.6g")
