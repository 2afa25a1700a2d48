"""The texts that `predict` reads, and the file that it writes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.identity import example_ids
from rashomon.data.readers.headers import Columns, fold
from rashomon.data.readers.sources import read_unlabelled, table_rows, with_defaults
from rashomon.data.readers.tables import read_table
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.spec.cells import as_text
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions

_SHEET_ROWS = 1_048_575
_SHEET_CHARACTERS = 32_767


def read_inputs(path: Path, data: Data) -> pd.DataFrame:
    """`ROW_COLUMNS` for every row, in order. ValueEval inputs also keep their own id columns."""
    data = with_defaults(data)
    if path.is_dir() and (edition := EDITIONS.get(data.format)):
        inside = path / "sentences.tsv"
        path = inside if inside.is_file() else edition.files(path, "test")[0]
    rows = input_rows(_cells(path, data), data, path)
    if rows.empty:
        raise UserError(f"{path} has a header and no rows. Add the texts to label.")
    hashed = example_ids(rows["text"].tolist(), rows["annotator"].tolist())
    return rows.assign(id=rows["id"].where(rows["id"] != "", hashed))


def input_columns(data: Data) -> tuple[str, ...]:
    """The columns that a model reads: the recipe's own, then the plain names that stand in for them."""
    edition = EDITIONS.get(data.format)
    names = [*edition.keys, *edition.texts] if edition else []
    names += [data.text, *filter(None, (data.annotator, data.id, data.group)), *_plain_names(data)]
    distinct: dict[str, str] = {}
    for name in names:
        distinct.setdefault(fold(name), name)
    return tuple(distinct.values())


def input_rows(cells: pd.DataFrame, data: Data, origin: str | Path) -> pd.DataFrame:
    """`ROW_COLUMNS` from a table with some of the `input_columns`, be it a file or a request."""
    edition = EDITIONS.get(data.format)
    if edition and any(key in cells for key in edition.keys):
        Columns(edition.keys + edition.texts).positions(cells.columns, origin)
        edition.unique_ids(cells)
        rows = edition.rows(cells, data.context).join(cells[list(edition.keys)])
    elif edition and all(name in cells for name in edition.texts):
        # With no ids, each row stands alone.
        numbers = np.arange(len(cells)).astype(str)
        numbered = cells.assign(**dict.fromkeys(edition.keys, numbers))
        rows = edition.rows(numbered, data.context).assign(id="")
    else:
        text = _column(cells, data, data.text, "text")
        if text is None:
            raise UserError(f"{origin} has no column {data.text!r}. Give the texts that name, or `text`.")
        annotator = _column(cells, data, data.annotator, "annotator")
        rows = table_rows(cells, data.model_copy(update={"text": text, "annotator": annotator}))
    if context := _column(cells, data, None, "context"):
        rows["context"] = cells[context]
    return rows.astype("str").reset_index(drop=True)


def spelled_as_in_training(rows: pd.DataFrame, annotators: Sequence[str]) -> pd.DataFrame:
    """Annotator `7` is `7.0` wherever a program has saved the ids as floats, and the other way round."""
    spellings = {name.removesuffix(".0"): name for name in annotators if re.fullmatch(r"\d+\.0", name)}
    spellings |= {f"{name}.0": name for name in annotators if name.isdecimal()}
    spellings |= {name: name for name in annotators}
    names = rows["annotator"].map(lambda name: spellings.get(name, name))
    return rows.assign(annotator=names.astype("str"))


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


def _plain_names(data: Data) -> list[str]:
    """Those that this model has a use for, unless its recipe gives the name another meaning."""
    has_use = {"text": True, "annotator": data.annotator is not None, "context": data.context > 0}
    taken = {fold(name) for name in (data.text, data.annotator, data.id, data.group) if name}
    return [name for name, used in has_use.items() if used and name not in taken]


def _column(cells: pd.DataFrame, data: Data, own_name: str | None, plain_name: str) -> str | None:
    """The recipe's own column if the table has it, or else the one with the plain name."""
    if own_name in cells:
        return own_name
    return plain_name if plain_name in cells and plain_name in _plain_names(data) else None


def _cells(path: Path, data: Data) -> pd.DataFrame:
    edition = EDITIONS.get(data.format)
    try:
        cells = read_table(path, Columns(optional=input_columns(data)), data.encoding).cells
    except UserError:
        if not data.columns:
            raise
    else:
        is_official = edition is not None and any(name in cells for name in edition.keys + edition.texts)
        if is_official or _column(cells, data, data.text, "text"):
            return cells
    # The file has no header, as in training; or else this raises an error that lists its columns.
    wanted = Columns((data.text,), tuple(filter(None, (data.annotator, data.id, data.group))))
    return read_unlabelled(path, wanted, data, None).cells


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
