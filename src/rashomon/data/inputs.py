"""The texts that `predict` reads, and the file that it writes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.headers import Wanted
from rashomon.data.identity import example_ids
from rashomon.data.sources import read_unlabelled, table_rows, with_defaults
from rashomon.data.tables import read_table
from rashomon.data.valueeval import EDITIONS
from rashomon.spec.cells import as_text
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Data
from rashomon.spec.records import Predictions

_SHEET_ROWS = 1_048_575
_SHEET_CHARACTERS = 32_767


def read_inputs(path: Path, data: Data) -> pd.DataFrame:
    """`ROW_COLUMNS` for every row, in order. ValueEval inputs also keep their own id columns."""
    data = with_defaults(data)
    if edition := EDITIONS.get(data.format):
        if path.is_dir():
            inside = path / "sentences.tsv"
            path = inside if inside.is_file() else edition.files(path, "test")[0]
        names = edition.keys + edition.texts
        cells = read_table(path, Wanted(optional=names), data.encoding).cells
        if any(key in cells for key in edition.keys):
            Wanted(names).positions(cells.columns, path)
            edition.unique_ids(cells)
            rows = edition.rows(cells, data.context).join(cells[list(edition.keys)])
            return _nonempty(rows, path)
    rows = table_rows(_cells(path, data), data)
    hashed = example_ids(rows["text"].tolist(), rows["annotator"].tolist())
    return _nonempty(rows.assign(id=rows["id"].where(rows["id"] != "", hashed)), path)


def require_writable(path: Path) -> None:
    """Refuse an output that `write_predictions` would, before any time is spent on it."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise UserError(f"Cannot write {path}. Name a file that ends in {', '.join(_WRITERS)}.")


def write_predictions(
    path: Path,
    data: Data,
    inputs: pd.DataFrame,
    labels: Sequence[str],
    names: list[Any],
    predictions: Predictions,
    unseen_annotator: np.ndarray | None,
) -> None:
    """A run file for ValueEval inputs and a `.tsv` path; otherwise a table of the type that `path` names."""
    require_writable(path)
    kind, edition = path.suffix.lower(), EDITIONS.get(data.format)
    inputs = inputs.reset_index(drop=True)
    if edition and kind == ".tsv" and edition.keys[0] in inputs:
        run = inputs[list(edition.keys)].join(pd.DataFrame(predictions.decisions, columns=list(labels)))
        # The 2023 evaluator compares cells with the texts "0" and "1".
        return _replace(path, lambda draft: run.to_csv(draft, sep="\t", index=False, float_format="%g"))
    if kind not in (".jsonl", ".parquet"):
        names = [
            name if isinstance(name, str) else (data.label_separator or "; ").join(name) for name in names
        ]
    probabilities = pd.DataFrame(predictions.probabilities, columns=list(labels)).add_prefix("probability_")
    table = inputs[["id", "text", "annotator"]].assign(prediction=pd.Series(names)).join(probabilities)
    table["unseen_annotator"] = False if unseen_annotator is None else unseen_annotator
    return _replace(path, lambda draft: _WRITERS[kind](table, draft))


def _cells(path: Path, data: Data) -> pd.DataFrame:
    wanted = Wanted((data.text,), tuple(filter(None, (data.annotator, data.id, data.group))))
    if data.columns:
        with suppress(UserError):  # A model trained on a file with no header may be given one that has.
            return read_table(path, wanted, data.encoding).cells
    return read_unlabelled(path, wanted, data, None).cells


def _nonempty(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    if rows.empty:
        raise UserError(f"{path} has a header and no rows. Add the texts to label.")
    return rows.astype("str").reset_index(drop=True)


def _replace(path: Path, write: Callable[[Path], object]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            write(draft := Path(folder) / f"draft{path.suffix.lower()}")
            draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    cure = "Write .csv or .parquet instead."
    if len(table) > _SHEET_ROWS or table["text"].str.len().max() >= _SHEET_CHARACTERS:
        raise UserError(f"A workbook holds {_SHEET_ROWS:,} rows of {_SHEET_CHARACTERS:,} characters. {cure}")
    try:
        as_text(table).to_excel(path, index=False, engine="openpyxl")
    except IllegalCharacterError:
        raise UserError(f"A text has a control character, which a workbook cannot hold. {cure}") from None


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda table, path: as_text(table).to_csv(path, index=False),
    ".tsv": lambda table, path: as_text(table).to_csv(path, index=False, sep="\t"),
    ".jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, force_ascii=False),
    ".parquet": lambda table, path: table.to_parquet(path, index=False),
    ".xlsx": _write_workbook,
}
