"""The `table`, `mhs` and `lewidi` formats, read into one row for each rating."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from rashomon.data.findings import Findings, refuse
from rashomon.data.readers import hub, lewidi
from rashomon.data.readers.headers import Columns, fold, missing_column
from rashomon.data.readers.nesting import MOST_LISTED_KEYS, nested_column, nested_keys
from rashomon.data.readers.tables import Table, from_arrow, read_table
from rashomon.data.reshaping import (
    ANNOTATOR,
    columns_before_reshaping,
    holds_responses,
    note_absent_values,
    reshape,
)
from rashomon.data.splits import given_splits, split_name
from rashomon.spec.cells import join_parts, tidy, tidy_names
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import SLICE_PREFIX, SPLITS, TaskKind

LABEL_PREFIX = "label:"
PREVIEW_ROWS = 20_000

_HUB_ID = re.compile(r"[\w-][\w.-]*(/[\w.-]+)?")
_DEFAULTS: dict[str, dict[str, object]] = {
    "table": {"label": "label"},
    "mhs": {"label": "hatespeech", "annotator": "annotator_id", "group": "comment_id", "min_ratings": 20},
    "lewidi": {"label": "label", "annotator": "annotator", "id": "id", "group": "item"},
}


@dataclass(frozen=True, eq=False)
class Source:
    """All that was read, before any row is left out for its text, annotator or label."""

    rows: pd.DataFrame
    """`ROW_COLUMNS`, the slices, `split` ("" where none is given), and the label columns after
    `LABEL_PREFIX`. The index ends in each row's file and line."""
    task: TaskKind | None = None
    """Where the format fixes it."""
    text_columns: tuple[str, ...] = ()


def with_defaults(data: Data) -> Data:
    """The section with its format's own column names where it gives none."""
    defaults = _DEFAULTS.get(data.format, {})
    if data.wide:
        defaults = {"annotator": ANNOTATOR} | defaults
    return data.model_copy(
        update={key: value for key, value in defaults.items() if getattr(data, key) is None}
    )


def read_source(data: Data, findings: Findings, most_rows: int | None = None) -> Source:
    """Read and reshape the tables of a section that has its defaults."""
    labels = data.label_columns
    if not labels or len({*labels} - {*data.text_columns}) < len(labels):
        raise UserError("data.label must name one column or more, each once, and not the column of texts.")
    if data.responses and not any(holds_responses(name, data) for name in labels):
        raise UserError(
            "data.responses must name the column of labels, or one that it is nested in. "
            f"The labels are in {labels[0]!r}."
        )
    for name in data.wide or ():
        if name not in _named_columns(data):
            raise UserError(
                f"data.wide makes the column {name!r}, which no other key names. "
                "Name it in data.label, data.annotator or data.slices, or remove it."
            )
    if data.format == "lewidi":
        data = _with_lewidi_parts(data)

    tables = _read_tables(data, *_columns_to_read(data), findings, most_rows)
    count_tables(list(tables.values()), findings)
    note_absent_values([table.cells for table in tables.values()], data, findings)
    rows = pd.concat({split: _ratings(table.cells, split, data, findings) for split, table in tables.items()})
    findings.counts["rows_read"] = sum(len(table.cells) for table in tables.values())
    for role, column in (("id", data.id), ("group", data.group)):
        if column:
            is_missing = (rows[role] == "") & (rows["text"] != "")
            refuse(rows[role], is_missing, f"{column!r} is empty. Fill it in.")
    return Source(rows, text_columns=data.text_columns)


def preview(data: Data, rows: int = PREVIEW_ROWS) -> pd.DataFrame:
    """The first rows of the training table, reshaped, with all its columns and their nested keys.

    Args:
        data: Only its path and the keys that say how to read and reshape need to be right.
        rows: How many of the file's rows to read.
    """
    # Asking for the default `text` would hide the file's own spelling of it.
    return _preview(data, [name for name in _named_columns(data) if name != "text"], rows)


def unused_columns(data: Data, rows: int = PREVIEW_ROWS) -> pd.DataFrame:
    """The columns of `preview` that the recipe does not use. A fixed layout has none."""
    data = with_defaults(data)
    if data.format not in ("table", "mhs"):
        return pd.DataFrame()
    named = _named_columns(data)
    cells = _preview(data, named, rows)
    used = [f"{fold(name)}." for name in named]

    def is_used(column: str) -> bool:
        """Also where it is nested in a column that is used, or the other way round."""
        own = f"{fold(column)}."
        return any(own.startswith(other) or other.startswith(own) for other in used)

    return cells[[column for column in cells if not is_used(column)]]


def count_tables(tables: Sequence[Table], findings: Findings) -> None:
    for table in tables:
        findings.add("lines_skipped", table.skipped, "Titles, blank rows and repeated headers skipped")
        findings.add("short_rows", table.short_rows, "Rows that omit their last cells, read as empty")


def table_rows(cells: pd.DataFrame, data: Data) -> pd.DataFrame:
    """`ROW_COLUMNS` from the columns that the recipe names, where the table has them."""

    def names(column: str | None, otherwise: ExtensionArray) -> ExtensionArray:
        return _names(cells[column]).array if column in cells else otherwise

    # Bare arrays, since pandas would align Series and expand each "" anew, and every request would wait.
    text = join_parts([cells[name] for name in data.text_columns])
    blank = pd.array(pa.repeat("", len(cells)), dtype="str")
    columns = {
        "id": names(data.id, blank),
        "text": text.array,
        "context": blank,
        "annotator": names(data.annotator, blank),
        "group": names(data.group, text.array),
    }
    rows = pd.DataFrame(columns, cells.index)
    if not data.context or data.group not in cells:
        return rows
    if data.annotator not in cells and not data.responses:
        return rows.assign(context=preceding(text, rows["group"], data.context).array)
    # A sentence has a row for each of its ratings, and must not precede itself.
    sentences = rows.drop_duplicates(["group", "text"])
    sentence_of_row = rows.groupby(["group", "text"], sort=False).ngroup().to_numpy()
    contexts = preceding(sentences["text"], sentences["group"], data.context)
    return rows.assign(context=contexts.array[sentence_of_row])


def preceding(texts: pd.Series, documents: pd.Series, count: int) -> pd.Series:
    """The `count` sentences before each in its document, nearest first."""
    context = pd.Series("", texts.index, dtype="str")
    by_document = texts.groupby(documents.to_numpy())
    for distance in range(1, count + 1):
        earlier = by_document.shift(distance)
        if earlier.isna().all():
            break
        context = (context + " " + earlier.fillna("")).str.strip()
    return context


def read_unlabelled(
    path: Path, wanted: Columns, data: Data, sheet: str | None, rows: int | None = None
) -> Table:
    """A table that may lack the label columns, even where `data.columns` lists them."""
    labels = columns_before_reshaping(data.label_columns, data)
    other_columns = [name for name in data.columns or () if name not in labels]
    try:
        table = read_table(path, wanted, data.encoding, sheet, data.columns, rows)
    except UserError:
        if other_columns:
            with suppress(UserError):
                return read_table(path, wanted, data.encoding, sheet, other_columns, rows)
        raise
    if other_columns and table.short_rows == len(table.cells):
        # No row has all the listed columns. The missing ones are the labels, wherever those stand.
        with suppress(UserError):
            return read_table(path, wanted, data.encoding, sheet, other_columns, rows)
    return table


def _named_columns(data: Data) -> tuple[str, ...]:
    """Every column that a key names, as it is called after reshaping."""
    single = (data.annotator, data.id, data.group, data.split_column)
    filters = (*(data.keep or ()), *(data.drop or ()))
    names = (*data.text_columns, *filter(None, single), *(data.slices or ()), *filters, *data.label_columns)
    return tuple(dict.fromkeys(names))


def _columns_to_read(data: Data) -> tuple[Columns, Columns]:
    """From a table with labels, and from a test table, which may lack them."""
    names = columns_before_reshaping(_named_columns(data), data)
    labels = columns_before_reshaping(data.label_columns, data)
    made_by_reshaping = (ANNOTATOR,) if ANNOTATOR in names and (data.wide or data.responses) else ()
    required = tuple(name for name in names if name not in made_by_reshaping)
    beside_labels = tuple(name for name in required if name not in labels)
    return Columns(required, made_by_reshaping), Columns(beside_labels, (*made_by_reshaping, *labels))


def _with_lewidi_parts(data: Data) -> Data:
    """By default a text has all the parts that the training file gives it."""
    if data.text != "text":
        return data
    training_items = lewidi.read_items(_files(data)["train"], data.encoding)
    return data.model_copy(update={"text": lewidi.part_names(training_items)})


def _files(data: Data) -> dict[str, Path]:
    """The file of each given split, or a single one under "". Empty for a folder or a Hub id."""
    if not isinstance(data.path, str):
        return {split: Path(path) for split in SPLITS if (path := getattr(data.path, split))}
    path = Path(data.path)
    if data.format == "lewidi":
        return lewidi.split_files(path)
    is_data_set = path.is_dir() or (not path.is_file() and _HUB_ID.fullmatch(data.path))
    return {} if is_data_set else {"": path}


def _read_file(path: Path, split: str, wanted: Columns, data: Data, most_rows: int | None) -> Table:
    if data.format == "lewidi":
        return lewidi.ratings_table(lewidi.read_items(path, data.encoding)[:most_rows], wanted, path)
    if split == "test":
        return read_unlabelled(path, wanted, data, data.subset, most_rows)
    return read_table(path, wanted, data.encoding, data.subset, data.columns, most_rows)


def _read_tables(
    data: Data, labelled: Columns, for_test: Columns, findings: Findings, most_rows: int | None
) -> dict[str, Table]:
    """The table of each given split, or a single one under ""."""
    files = _files(data)
    if "train" in files and data.split_column:
        raise UserError("data.path gives a file for each split, so remove data.split_column.")
    if files:
        return {
            split: _read_file(path, split, for_test if split == "test" else labelled, data, most_rows)
            for split, path in files.items()
        }

    if data.columns or data.encoding != "utf-8":
        raise UserError(f"data.columns and data.encoding describe files, not the data set {data.path}.")
    own_splits = hub.load_splits(str(data.path), data.subset)
    if len(own_splits) == 1:
        [table] = own_splits.values()
        return {"": from_arrow(table.slice(0, most_rows), labelled, str(data.path))}
    if data.split_column:
        raise UserError(f"{data.path} has its own splits, so remove data.split_column.")
    tables: dict[str, Table] = {}
    for name, table in own_splits.items():
        split = split_name(name)
        if split and split not in tables:
            wanted = for_test if split == "test" else labelled
            tables[split] = from_arrow(table.slice(0, most_rows), wanted, f"{data.path} ({name})")
        else:
            findings.add(f"rows_in_{name}", table.num_rows, f"Rows left out in the further split {name!r}")
    if "train" not in tables:
        raise UserError(f"{data.path} has no split named train, only {', '.join(own_splits)}.")
    return tables


def _ratings(cells: pd.DataFrame, split: str, data: Data, findings: Findings) -> pd.DataFrame:
    """One table as the rows of a `Source`."""
    origin = f"The {split} split" if split else data.path
    label_sources = columns_before_reshaping(data.label_columns, data)
    if any(name in cells for name in label_sources):
        Columns(label_sources).positions(list(cells), origin)  # A test file has all of them, or none.
    cells = reshape(cells, data, findings)
    if data.annotator and data.annotator not in cells:
        raise missing_column(data.annotator, list(cells), origin)

    columns: dict[str, object] = {"split": split}
    if data.split_column:
        columns["split"] = given_splits(cells[data.split_column], data.split_values).array
    for name in data.slices or ():
        columns[SLICE_PREFIX + name] = _names(cells[name]).array
    for name in data.label_columns:
        columns[LABEL_PREFIX + name] = cells[name].array if name in cells else ""
    return table_rows(cells, data).assign(**columns)


def _names(column: pd.Series) -> pd.Series:
    """pandas saves whole numbers as `7.0` once one is missing. If every name looks so, none is meant so."""
    column = tidy_names(column)
    return column.str.removesuffix(".0") if column.str.fullmatch(r"(\d+\.0)?").all() else column


def _preview(data: Data, named: Sequence[str], rows: int) -> pd.DataFrame:
    filters = (*(data.keep or ()), *(data.drop or ()))
    required = columns_before_reshaping((*(data.wide or ()), *filters), data)
    wanted = Columns(required, columns_before_reshaping(named, data), others=True)
    files = _files(data)
    if files:
        table = _read_file(files.get("train") or files[""], "train", wanted, data, rows)
    else:
        tables = _read_tables(data, wanted, Columns(), Findings(), rows)
        table = tables.get("train") or tables[""]

    columns = {}
    for name, cells in table.cells.items():
        columns[name] = cells.array
        keys = nested_keys(cells)
        is_keyed_by_annotator = holds_responses(name, data) and cells.str.startswith("{").any()
        if len(keys) <= MOST_LISTED_KEYS and not is_keyed_by_annotator:
            for key in keys:
                # Half a character cannot be held in a column. Reading the column for real refuses it.
                with suppress(UnicodeEncodeError):
                    columns[f"{name}.{key}"] = tidy(pd.Series(nested_column(cells, key), dtype="str")).array
    with_annotator = data.model_copy(update={"annotator": data.annotator or ANNOTATOR})
    return reshape(pd.DataFrame(columns, table.cells.index), with_annotator, Findings())
