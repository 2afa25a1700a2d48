"""Any model's way in: the splits that it is given, and the table of predictions that it gives back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rashomon.data.answers import PREDICTION, PROBABILITY_PREFIX, KnownLabels, label_cells, unguarded
from rashomon.data.findings import refuse
from rashomon.data.frames import Frame, to_arrow
from rashomon.data.labels import numbers
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.tables import from_arrow, read_table
from rashomon.interop.matching import match_rows
from rashomon.spec.cells import as_text, split_parts
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import Corpus, Predictions, Split
from rashomon.tasks import Task

ROUNDING = 0.005
"""How far each class's probability may be off in their sum, as when they are written with two decimals."""

_PROBABILITY_COLUMN = re.compile(r"probability[_ ](.+)", re.IGNORECASE)


def split_as_csv(corpus: Corpus, split: Split, task: Task) -> str:
    """`id`, `text`, `annotator` and `label`, then any context and the parts of a text of several columns."""
    rows = split.rows
    labels = "" if split.targets is None else label_cells(task.names(split.targets))
    table = rows[["id", "text", "annotator"]].assign(label=labels)
    if (rows["context"] != "").any():
        table["context"] = rows["context"]
    if len(corpus.text_columns) > 1:
        parts = pd.DataFrame([split_parts(text) for text in rows["text"]])
        parts = parts.reindex(columns=range(len(corpus.text_columns))).fillna("")
        for position, name in enumerate(corpus.text_columns):
            table[name] = parts[position]
    return as_text(table).to_csv(index=False)


@dataclass(frozen=True, eq=False)
class PredictedRun:
    """One table of predictions."""

    origin: str
    predictions: Mapping[str, Predictions]
    """For each held-out split that it covers, in the order of the split's rows."""

    @property
    def has_probabilities(self) -> bool:
        return all(split.probabilities is not None for split in self.predictions.values())

    @property
    def content(self) -> bytes:
        """Equal for two runs that say just the same."""
        arrays = [(split.decisions, split.probabilities) for split in self.predictions.values()]
        return b"".join(array.tobytes() for pair in arrays for array in pair if array is not None)


def read_runs(
    sources: Sequence[Path | Frame], corpus: Corpus, task: Task, separator: str | None = None
) -> list[PredictedRun]:
    """The seeds of one model. `separator` is the recipe's, between the labels of a multi-label cell."""
    runs = [_read_run(source, number, corpus, task, separator) for number, source in enumerate(sources, 1)]
    first = runs[0]
    earlier: dict[object, PredictedRun] = {}
    for source, run in zip(sources, runs, strict=True):
        if list(run.predictions) != list(first.predictions):
            raise UserError(
                f"{run.origin} has the rows of {' and '.join(run.predictions)}, and {first.origin} those of "
                f"{' and '.join(first.predictions)}. Each table is one seed, so put all of a seed's "
                "predictions into one table, and give every seed the same splits."
            )
        if run.has_probabilities != first.has_probabilities:
            raise UserError(
                f"Only one of {first.origin} and {run.origin} has probabilities. "
                "Give them for every seed, or for none."
            )
        # Two seeds can agree on every label, but not on every probability.
        identity = source.resolve() if isinstance(source, Path) else id(source)
        key = run.content if run.has_probabilities else identity
        if key in earlier:
            raise UserError(
                f"{run.origin} repeats {earlier[key].origin}, and would count one seed twice. Leave one out. "
                "A model that involves no chance needs only one table."
            )
        earlier[key] = run
    return runs


def _read_run(
    source: Path | Frame, number: int, corpus: Corpus, task: Task, separator: str | None
) -> PredictedRun:
    columns = Columns(optional=("id", "text", "annotator", "split", PREDICTION), others=True)
    if isinstance(source, Path):
        origin = str(source)
        cells = read_table(source, columns).cells
    else:
        origin = f"Table {number}"
        cells = from_arrow(to_arrow(source), columns, origin).cells
    if cells.empty:
        raise UserError(f"{origin} has no rows. Give it one for each row of test.csv or validation.csv.")

    probabilities = _probabilities(cells, task, origin)
    decisions = _decisions(cells, probabilities, task, separator, origin)
    predictions = {}
    for split, rows in match_rows(cells.apply(unguarded), decisions, corpus, origin).items():
        predictions[split] = Predictions(
            None if probabilities is None else probabilities[rows], decisions[rows]
        )
    return PredictedRun(origin, predictions)


def _probabilities(cells: pd.DataFrame, task: Task, origin: str) -> np.ndarray | None:
    """(n, outputs) float32, if the table has any."""
    known = KnownLabels(task.labels)
    columns: dict[int, str] = {}
    for column in cells.columns:
        match = _PROBABILITY_COLUMN.fullmatch(column)
        if not match:
            continue
        output = known.output(match[1])
        if output is None:
            raise UserError(
                f"{origin}: the column {column!r} names no label of this version. "
                f"{nearest(match[1], task.labels)}"
            )
        if output in columns:
            raise UserError(f"{origin}: {columns[output]!r} and {column!r} are of one label. Remove one.")
        columns[output] = column
    if not columns:
        return None

    probabilities = np.zeros((len(cells), len(task.labels)))
    for output, label in enumerate(task.labels):
        if output not in columns:
            raise UserError(
                f"{origin} has no column {PROBABILITY_PREFIX + label!r}. "
                f"Give a probability for every label, or only the column {PREDICTION!r}."
            )
        column = cells[columns[output]]
        values = numbers(column)
        refuse(
            column, ~values.between(0, 1), f"{column.name!r} holds {{}}. Write a probability, from 0 to 1."
        )
        probabilities[:, output] = values

    if not task.has_thresholds:
        totals = pd.Series(probabilities.sum(axis=1), cells.index)
        allowed = min(ROUNDING * len(task.labels), 0.1) + 1e-9
        problem = "the probabilities add up to {}. A row has one class, so they must add up to 1."
        refuse(totals.round(4), (totals - 1).abs() > allowed, problem)
        probabilities /= totals.to_numpy()[:, None]
    return probabilities.astype(np.float32)


def _decisions(
    cells: pd.DataFrame, probabilities: np.ndarray | None, task: Task, separator: str | None, origin: str
) -> np.ndarray:
    """(n, outputs) float32. A stated prediction stands, since the model may have thresholds of its own."""
    if PREDICTION not in cells:
        if probabilities is None:
            raise UserError(
                f"{origin} has no column {PREDICTION!r}, and no {PROBABILITY_PREFIX}LABEL columns. "
                f"Put the model's answers under one of those names. Its columns are {list(cells)[:20]}."
            )
        return task.decide(probabilities)

    stated = KnownLabels(task.labels).read(cells[PREDICTION], task.has_thresholds, separator)
    if task.has_thresholds and probabilities is not None:
        # ValueEval'24 also scores the direction of a value that is called absent, which no label states.
        if_all_absent = task.decide(probabilities, thresholds=np.inf)
        return np.maximum(stated, if_all_absent)
    return stated
