"""The Parquet tables that Rashomon stores, column by column. docs/formats.md describes them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rashomon.spec.errors import require_format
from rashomon.spec.records import Corpus, Dynamics, Predictions, Split
from rashomon.tracking.runs import Run
from rashomon.tracking.schemas import FORMAT

FORMAT_KEY = b"rashomon.format"
# A table has a column for each label, whose name is one of these followed by the label's.
GOLD = "gold:"
PROBABILITY = "probability:"
DECISION = "decision:"


def log_examples(run: Run, split: str, examples: Split, labels: Sequence[str]) -> None:
    """Every column of the split's rows is kept under its own name, slices included."""
    columns = {str(name): column for name, column in examples.rows.items()}
    _log(run, f"examples/{split}.parquet", columns | _by_label(GOLD, labels, examples.targets))


def read_examples(run: Run, split: str, fingerprint: str) -> Split:
    with run.file(f"examples/{split}.parquet") as file:
        table = _read(file)
    row_columns = [name for name in table.column_names if not name.startswith(GOLD)]
    return Split(table.select(row_columns).to_pandas(), _matrix(table, GOLD), fingerprint)


def log_predictions(run: Run, corpus: Corpus, split: str, predictions: Predictions) -> None:
    columns = {
        "id": corpus.splits[split].rows["id"],
        **_by_label(PROBABILITY, corpus.labels, predictions.probabilities),
        **_by_label(DECISION, corpus.labels, predictions.decisions),
    }
    _log(run, f"predictions/{split}.parquet", columns)


def read_predictions(run: Run, split: str) -> Predictions:
    with run.file(f"predictions/{split}.parquet") as file:
        table = _read(file)
    decisions = _matrix(table, DECISION)
    assert decisions is not None
    return Predictions(probabilities=_matrix(table, PROBABILITY), decisions=decisions)


def has_tables(run: Run, folder: str, splits: Sequence[str]) -> bool:
    """Whether `examples` or `predictions` still holds a table for each of these splits."""
    return {f"{folder}/{split}.parquet" for split in splits} <= run.files_in(folder)


def log_dynamics(run: Run, corpus: Corpus, epoch: int, dynamics: Dynamics) -> None:
    """`epoch` counts from 1, as the curves do."""
    columns = {
        "id": corpus.splits["train"].rows["id"].take(dynamics.row),
        "row": dynamics.row,
        "label": dynamics.label,
        "probability": dynamics.probability,
        "correct": dynamics.correct,
    }
    _log(run, f"dynamics/epoch_{epoch}.parquet", columns)


def dynamics_files(run: Run, epochs: int) -> list[str]:
    """The names of a seed's epoch files, in order. There are none if any of them has been deleted."""
    present = {path.removeprefix("dynamics/") for path in run.files_in("dynamics")}
    # Format 1 counted from 0. A group that was resumed after an upgrade has seeds of both kinds.
    first = 0 if "epoch_0.parquet" in present else 1
    names = [f"epoch_{number}.parquet" for number in range(first, first + epochs)]
    return names if present.issuperset(names) else []


def read_dynamics(run: Run, files: Sequence[str]) -> Iterator[Dynamics]:
    """One epoch at a time, from the files that `dynamics_files` named."""
    if not files:
        return
    with run.file("dynamics") as folder:
        # Every epoch has the same cells.
        cells = _read(folder / files[0], ["row", "label"])
        row = cells["row"].to_numpy()
        label = cells["label"].to_numpy()
        for name in files:
            epoch = _read(folder / name, ["probability", "correct"])
            yield Dynamics(
                row=row,
                label=label,
                probability=epoch["probability"].to_numpy(),
                correct=epoch["correct"].to_numpy(),
            )


def _by_label(prefix: str, labels: Sequence[str], values: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns of (rows, labels) values, or none."""
    if values is None:
        return {}
    return {prefix + label: column for label, column in zip(labels, values.T, strict=True)}


def _matrix(table: pa.Table, prefix: str) -> np.ndarray | None:
    """The inverse of `_by_label`."""
    columns = [table[name].to_numpy() for name in table.column_names if name.startswith(prefix)]
    return np.column_stack(columns) if columns else None


def _log(run: Run, path: str, columns: Mapping[str, pd.Series | np.ndarray]) -> None:
    table = pa.table(dict(columns), metadata={FORMAT_KEY: str(FORMAT)})
    run.log_file(path, partial(pq.write_table, table, compression="zstd", use_dictionary=False))


def _read(file: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(file) as parquet:
        # A table that was saved again by another tool, to blank its texts for example, has no version.
        version = (parquet.metadata.metadata or {}).get(FORMAT_KEY, FORMAT)
        require_format(int(version), FORMAT, f"The table {file.name}")
        # For the two narrow columns of an epoch, threads cost more than they save.
        return parquet.read(columns, use_threads=columns is None)
