"""A shared task's run file, lined up with the gold labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from rashomon.data.findings import refuse
from rashomon.data.labels import numbers
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.tables import read_table
from rashomon.data.readers.valueeval import EDITIONS, Edition
from rashomon.spec.errors import UserError
from rashomon.spec.records import TaskKind

_TRUTH_FILES = ("labels.tsv", "labels-*.tsv", "*/labels.tsv")


def read_run(truth_dir: Path, run_file: Path) -> tuple[TaskKind, tuple[str, ...], np.ndarray, np.ndarray]:
    """The task, its labels, then the gold and the run's values as float64, in the gold file's order."""
    candidates = _truth_files(truth_dir)
    if not candidates:
        raise UserError(
            f"{truth_dir} holds no gold labels. Give a folder with labels.tsv (ValueEval'24) or "
            "labels-*.tsv (ValueEval'23), or the file itself."
        )
    edition = _edition(candidates[0])
    run = edition.read_labels(run_file).cells
    ids = edition.ids(run)
    truths = {path: edition.read_labels(path).cells for path in candidates}
    truth_file = max(truths, key=lambda path: ids.isin(edition.ids(truths[path])).sum())
    truth = truths[truth_file]
    if truth.empty:
        raise UserError(f"{truth_file} has a header and no rows, so there is nothing to score.")
    labels = edition.labels(truth.columns, truth_file)
    run = edition.aligned(run, run_file, truth, truth_file)
    targets = _values(edition.label_cells(truth, labels, truth_file))
    return edition.task, tuple(labels), targets, _values(edition.label_cells(run, labels, run_file))


def _truth_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files under the first of the usual names that any has."""
    if path.is_file():
        return [path]
    for pattern in _TRUTH_FILES:
        if files := sorted(path.glob(pattern)):
            return files
    return []


def _edition(truth_file: Path) -> Edition:
    keys = tuple(edition.keys[0] for edition in EDITIONS.values())
    header = read_table(truth_file, Columns(optional=keys)).cells.columns
    for edition in EDITIONS.values():
        if edition.keys[0] in header:
            return edition
    raise UserError(f"{truth_file} is not a ValueEval labels file: it has no column {' or '.join(keys)}.")


def _values(cells: pd.DataFrame) -> np.ndarray:
    columns = []
    for name, column in cells.items():
        values = numbers(column)
        refuse(column, ~np.isfinite(values), f"column {name!r} holds {{}}. Write a number from 0 to 1.")
        columns.append(values)
    return np.column_stack(columns)
