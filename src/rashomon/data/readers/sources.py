"""The `table` and `mhs` formats, read into rows."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rashomon.data.findings import Findings, refuse
from rashomon.data.readers import hub
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.tables import Table, from_arrow, read_table
from rashomon.data.splits import given_splits, split_name
from rashomon.spec.cells import join_parts
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import SLICE_PREFIX, SPLITS, TaskKind

LABEL = "label:"

_HUB_ID = re.compile(r"[\w-][\w.-]*(/[\w.-]+)?")


@dataclass(frozen=True, eq=False)
class Source:
    rows: pd.DataFrame
    """`ROW_COLUMNS`, `split` ("" where none is given), and the label columns after the prefix `LABEL`."""
    task: TaskKind | None
    """Where each label has a column; None where one column holds names."""


def with_defaults(data: Data) -> Data:
    defaults: dict[str, dict[str, object]] = {
        "table": {"label": "label"},
        "mhs": {"label": "hatespeech", "annotator": "annotator_id", "group": "comment_id", "min_ratings": 20},
    }
    unset = {key: value for key, value in defaults.get(data.format, {}).items() if getattr(data, key) is None}
    return data.model_copy(update=unset)


def read_source(data: Data, findings: Findings) -> Source:
    labels = _label_columns(data)
    slices = data.slices or ()
    named = (*data.text_columns, data.annotator, data.id, data.group, data.split_column, *slices)
    others = tuple(filter(None, named))
    if not labels or len({*labels} - {*data.text_columns}) < len(labels):
        raise UserError("data.label must name one column or more, each once, and not the column of texts.")
    tables = _tables(data, Columns((*others, *labels)), Columns(others, labels), findings)
    parts = {}
    for split, table in tables.items():
        if any(label in table.cells for label in labels):
            Columns(labels).positions(table.cells.columns, f"The {split} split")  # All of them, or none.
        cells = table.cells.reindex(columns=list(labels), fill_value="").add_prefix(LABEL)
        cells = cells.join(table.cells[list(slices)].add_prefix(SLICE_PREFIX))
        given = given_splits(table.cells[data.split_column]) if data.split_column else split
        parts[split] = pd.concat([table_rows(table.cells, data), cells], axis="columns").assign(split=given)
    rows = joined(parts, list(tables.values()), findings)
    for column, name in (("id", data.id), ("group", data.group)):
        if name:
            refuse(
                rows[column], (rows[column] == "") & (rows["text"] != ""), f"{name!r} is empty. Fill it in."
            )
    return Source(rows, None if isinstance(data.label, str) else "multi_label")


def joined(parts: dict[str, pd.DataFrame], tables: list[Table], findings: Findings) -> pd.DataFrame:
    rows = pd.concat(parts)
    findings.counts["rows_read"] = len(rows)
    skipped = sum(table.skipped for table in tables)
    findings.add("lines_skipped", skipped, "Titles, blank rows and repeated headers skipped")
    return rows


def table_rows(cells: pd.DataFrame, data: Data) -> pd.DataFrame:
    """`ROW_COLUMNS` from the columns that the recipe names, where the table has them."""
    text = join_parts([cells[name] for name in data.text_columns])
    names = {name: _names(cells[name]) for name in (data.id, data.annotator, data.group) if name in cells}
    rows = pd.DataFrame({"id": names.get(data.id, ""), "text": text, "context": ""})
    rows = rows.assign(annotator=names.get(data.annotator, ""), group=names.get(data.group, text))
    if data.context and data.group in cells:
        # With annotators a sentence has a row for each, and must not precede itself.
        keys = ["group", "text"]
        sentences = rows.drop_duplicates(keys) if data.annotator in cells else rows
        context = preceding(sentences["text"], sentences["group"], data.context).to_numpy()
        rows["context"] = (
            context[rows.groupby(keys, sort=False).ngroup()] if sentences is not rows else context
        )
    return rows


def _names(column: pd.Series) -> pd.Series:
    """pandas saves whole numbers as `7.0` once one is missing. If every name looks so, none is meant so."""
    return column.str.removesuffix(".0") if column.str.fullmatch(r"(\d+\.0)?").all() else column


def preceding(texts: pd.Series, documents: pd.Series, count: int) -> pd.Series:
    """The `count` sentences before each in its document, nearest first."""
    context, by_document = pd.Series("", texts.index, dtype="str"), texts.groupby(documents.to_numpy())
    for distance in range(1, count + 1):
        earlier = by_document.shift(distance)
        if earlier.isna().all():
            break
        context = (context + " " + earlier.fillna("")).str.strip()
    return context


def read_unlabelled(path: Path, wanted: Columns, data: Data, sheet: str | None) -> Table:
    """A table that may lack the label columns, even where `data.columns` lists them."""
    rest = [name for name in data.columns or () if name not in _label_columns(data)]
    try:
        return read_table(path, wanted, data.encoding, sheet, data.columns)
    except UserError:
        with suppress(UserError):
            if rest:
                return read_table(path, wanted, data.encoding, sheet, rest)
        raise


def _label_columns(data: Data) -> tuple[str, ...]:
    return (data.label,) if isinstance(data.label, str) else data.label or ()


def _tables(data: Data, labelled: Columns, test: Columns, findings: Findings) -> dict[str, Table]:
    """The table of each given split, or a single one under ""."""

    def read(path: str, split: str) -> Table:
        if split == "test":
            return read_unlabelled(Path(path), test, data, data.subset)
        return read_table(Path(path), labelled, data.encoding, data.subset, data.columns)

    if not isinstance(data.path, str):
        if data.split_column:
            raise UserError("data.path gives a file for each split, so remove data.split_column.")
        return {split: read(path, split) for split in SPLITS if (path := getattr(data.path, split))}
    path = Path(data.path)
    if path.is_file() or not (path.is_dir() or _HUB_ID.fullmatch(data.path)):
        return {"": read(data.path, "")}
    if data.columns or data.encoding != "utf-8":
        raise UserError(f"data.columns and data.encoding describe files, not the data set {data.path}.")
    splits = hub.load_splits(data.path, data.subset)
    if len(splits) == 1:
        return {"": from_arrow(next(iter(splits.values())), labelled, data.path)}
    if data.split_column:
        raise UserError(f"{data.path} has its own splits, so remove data.split_column.")
    tables: dict[str, Table] = {}
    for name, table in splits.items():
        if (split := split_name(name)) and split not in tables:
            tables[split] = from_arrow(table, test if split == "test" else labelled, f"{data.path} ({name})")
        else:
            findings.add(f"rows_in_{name}", table.num_rows, f"Rows left out in the further split {name!r}")
    if "train" not in tables:
        raise UserError(f"{data.path} has no split named train, only {', '.join(splits)}.")
    return tables
