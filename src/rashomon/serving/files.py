"""The tables that `predict` reads, and the one that it gives back."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from rashomon.data.answers import PREDICTION, PROBABILITY_PREFIX, KnownLabels, label_cells, unguarded
from rashomon.data.findings import Findings, refuse
from rashomon.data.frames import Frame, to_arrow
from rashomon.data.gold import read_gold
from rashomon.data.identity import example_ids
from rashomon.data.readers import lewidi
from rashomon.data.readers.files import json_lines, suffix
from rashomon.data.readers.headers import UNNAMED_PREFIX, Columns, fold
from rashomon.data.readers.sources import read_unlabelled, with_defaults
from rashomon.data.readers.tables import from_arrow, read_table
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.serving.columns import has_texts, input_columns, input_rows
from rashomon.spec.cells import as_text
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions
from rashomon.tasks import Task

LEADING_COLUMNS = ["id", "text", "annotator"]
"""What the tables of `predict` and `export` begin with."""
RENAMED_PREFIX = "input_"
"""Goes before the name of an input column that `predict` needs for an answer of its own."""

_TYPED = (".jsonl", ".ndjson", ".json", ".parquet")
_SHEET_ROWS = 1_048_575
_SHEET_CHARACTERS = 32_767


@dataclass(frozen=True, eq=False)
class InputTable:
    """Each of these tables has a row for each row of the input, in its order."""

    rows: pd.DataFrame
    """`ROW_COLUMNS`, and for ValueEval's files also their id columns."""
    cells: pd.DataFrame
    """All the input's columns as text. Those that the recipe names are spelled as it spells them."""
    own: pd.DataFrame
    """The same under their own names, and with their own types where the input has any."""
    items: Sequence[lewidi.Item] = ()
    """Those of a LeWiDi file, which has a row here for each annotator of each."""
    is_exported: bool = False
    """Whether it is a spreadsheet that begins as ours do."""


def read_inputs(source: Path | Frame, data: Data, further: Sequence[str] = ()) -> InputTable:
    """Every row of a table. `further` names columns to look for besides those that the model reads."""
    data = with_defaults(data)
    wanted = Columns(optional=tuple(dict.fromkeys((*input_columns(data), *further))), others=True)
    items: Sequence[lewidi.Item] = ()
    is_exported = False
    origin: str | Path
    if not isinstance(source, Path):
        origin = "The table"
        table = to_arrow(source)
        cells = from_arrow(table, wanted, origin).cells
        own = source if isinstance(source, pd.DataFrame) else table.to_pandas()
    elif data.format == "lewidi" and (source.is_dir() or suffix(source) == ".json"):
        origin = _test_file(source, data)
        items = lewidi.read_items(origin, data.encoding)
        cells = own = lewidi.ratings_table(items, wanted, origin).cells
    else:
        origin = _test_file(source, data)
        cells, own = _read_file(origin, wanted, data)
        is_exported = suffix(origin) not in _TYPED and list(own)[:3] == LEADING_COLUMNS
    if cells.empty:
        raise UserError(f"{origin} has a header and no rows. Add the texts to label.")

    if is_exported:
        cells = own = cells.apply(unguarded)
    rows = input_rows(cells, data, origin)
    hashed = example_ids(rows["text"].tolist(), rows["annotator"].tolist())
    rows["id"] = rows["id"].where(rows["id"] != "", hashed)
    if isinstance(source, Path):
        own = own.reset_index(drop=True)
    return InputTable(rows, cells, own, items, is_exported)


def _test_file(path: Path, data: Data) -> Path:
    """A shared task's folder stands for the file of its texts to label."""
    if not path.is_dir():
        return path
    if data.format == "lewidi":
        return lewidi.split_files(path).get("test", path)
    if data.format not in EDITIONS:
        return path
    inside = path / "sentences.tsv"
    return inside if inside.is_file() else EDITIONS[data.format].files(path, "test")[0]


def _read_file(path: Path, wanted: Columns, data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `cells` and the `own` columns of an `InputTable`."""
    try:
        cells = read_table(path, replace(wanted, unnamed=True), data.encoding).cells
    except UserError:
        if not data.columns:
            raise
        cells = pd.DataFrame()
    if not has_texts(cells, data):
        # The file has no header, as in training; or else this raises an error that lists its columns.
        required = Columns(data.text_columns, wanted.optional, others=True)
        cells = read_unlabelled(path, required, data, None).cells
        return cells, cells

    if suffix(path) == ".parquet":
        return cells, pq.read_table(path).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    if suffix(path) in (".jsonl", ".ndjson"):
        return cells, pd.DataFrame([record for _, record in json_lines(path, data.encoding)], dtype=object)
    margins = [name for name in cells if name.startswith(UNNAMED_PREFIX) and (cells[name] == "").all()]
    cells = cells.drop(columns=margins)
    spellings = {}
    with suppress(UserError):  # Without a name to look for, the header is not always found.
        header = read_table(path, Columns(others=True), data.encoding, rows=1).cells.columns
        spellings = {fold(name): name for name in header if name not in cells}
    renamed = {name: spellings.get(fold(name), name) for name in wanted.optional}
    return cells, cells.rename(columns=renamed)


def read_ratings(source: Path | Frame, data: Data, task: Task) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of a table with one rating in each, and their targets as (rows, outputs)."""
    if isinstance(source, Path) and source.is_dir():
        # As an input, a shared task's folder means its test split, whose gold labels must not be learned.
        raise UserError(f"{source} is a folder. Name the file that holds the new annotators' ratings.")
    data = with_defaults(data)
    table = read_inputs(source, data, further=(*data.label_columns, "label"))
    cells = table.cells
    texts = table.rows["text"].set_axis(cells.index)  # That index tells each row's file and line.
    refuse(texts, texts == "", "this rating has no text. Fill it in, or remove the row.")

    known = KnownLabels(task.labels)
    has_own_columns = all(name in cells for name in data.label_columns)
    is_encoded = data.bins or data.label_names or data.label_encoding or isinstance(data.label, tuple)
    if has_own_columns and is_encoded and not table.is_exported:
        try:
            return table.rows, _decoded_labels(cells, data, known)
        except UserError:
            if data.label_columns != ("label",):
                raise  # Under that name, the cells may also hold the labels as the model calls them.

    column = data.label_columns[0] if has_own_columns and not is_encoded else "label"
    if column not in cells:
        raise UserError(
            f"The ratings have no column {data.label_columns[0]!r}. Give one rating in each row, with its "
            "text, its annotator and its label. The recipe's `wide` and `responses` do not apply to them."
        )
    return table.rows, known.read(cells[column], task.has_thresholds, data.label_separator)


def _decoded_labels(cells: pd.DataFrame, data: Data, known: KnownLabels) -> np.ndarray:
    """Labels that are written as in the training data, such as scores that the recipe puts into bins."""
    label_cells = cells[list(data.label_columns)]
    gold = read_gold(label_cells, np.zeros(len(cells), dtype=bool), data, Findings())
    refuse(label_cells.iloc[:, 0], gold.unlabelled, "this row has no label. Fill it in, or remove the row.")
    targets = np.zeros((len(cells), len(known.labels)), dtype=np.float32)
    for label, column in zip(gold.labels, gold.targets.T, strict=True):
        output = known.output(label)
        if output is not None:
            targets[:, output] = column
        else:
            refuse(label_cells.iloc[:, 0], column > 0, f"the model has no label {label!r}.")
    return targets


def labelled_table(
    inputs: InputTable, task: Task, predictions: Predictions, unknown_annotator: np.ndarray | None
) -> pd.DataFrame:
    """`LEADING_COLUMNS`, the answers, and then the input's other columns, under the input's own index."""
    answers = pd.DataFrame(predictions.probabilities, columns=list(task.labels)).add_prefix(
        PROBABILITY_PREFIX
    )
    answers.insert(0, PREDICTION, task.names(predictions.decisions))
    answers["unseen_annotator"] = False if unknown_annotator is None else unknown_annotator

    own = inputs.own.reset_index(drop=True)
    for name in answers.columns.intersection(own.columns):
        free_name = RENAMED_PREFIX + name
        while free_name in own:
            free_name = RENAMED_PREFIX + free_name
        own = own.rename(columns={name: free_name})
    leading = [own[name] if name in own else inputs.rows[name] for name in LEADING_COLUMNS]
    others = own.drop(columns=LEADING_COLUMNS, errors="ignore")
    return pd.concat([*leading, answers, others], axis="columns").set_axis(inputs.own.index)


def require_writable(path: Path) -> None:
    """Refuse an output that `write_table` would, before any time is spent on it."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise UserError(f"Cannot write {path}. Name a file that ends in {', '.join(_WRITERS)}.")


def write_table(path: Path, table: pd.DataFrame, label_separator: str | None = None) -> None:
    """Write what `labelled_table` gave, as the type of file that `path` names."""
    require_writable(path)
    kind = path.suffix.lower()
    if kind not in _TYPED:
        table = _flat(table.assign(**{PREDICTION: label_cells(table[PREDICTION].tolist(), label_separator)}))
    write_whole(path, lambda draft: _WRITERS[kind](table, draft))


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """For a spreadsheet: lists, objects and dates become text, and no cell starts a formula."""
    table = table.reset_index(drop=True)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf" and not isinstance(dtype, pd.StringDtype):
            column = to_arrow(table.iloc[:, position].to_frame("cells"))
            table.isetitem(
                position, from_arrow(column, Columns(("cells",)), "The table").cells["cells"].array
            )
    return as_text(table)


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """`write` fills a draft, which then takes the file's place. So it appears whole or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder) / f"draft{path.suffix.lower()}"
            write(draft)
            draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    cure = "Write .csv or .parquet instead."
    longest = max(column.astype("str").str.len().max() for _, column in table.items())
    if len(table) > _SHEET_ROWS or longest > _SHEET_CHARACTERS:
        raise UserError(f"A workbook holds {_SHEET_ROWS:,} rows of {_SHEET_CHARACTERS:,} characters. {cure}")
    try:
        table.to_excel(path, index=False, engine="openpyxl")
    except IllegalCharacterError:
        raise UserError(f"A text has a control character, which a workbook cannot hold. {cure}") from None


def _write_json_lines(table: pd.DataFrame, path: Path) -> None:
    table.to_json(
        path, orient="records", lines=True, force_ascii=False, date_format="iso", double_precision=15
    )


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda table, path: table.to_csv(path, index=False),
    ".tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    ".jsonl": _write_json_lines,
    ".parquet": lambda table, path: pq.write_table(to_arrow(table.reset_index(drop=True)), path),
    ".xlsx": _write_workbook,
}
