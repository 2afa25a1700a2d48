"""Whatever a served model is sent, as the rows that a file with the same content would give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rashomon.data.readers.headers import Columns
from rashomon.data.readers.sources import with_defaults
from rashomon.data.readers.tables import from_arrow
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.serving.columns import AnnotatorNames, input_columns, input_rows
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError

ORIGIN = "The request"


def read_request(request: Any, data: Data, annotators: AnnotatorNames) -> pd.DataFrame:
    """`ROW_COLUMNS` for each text, under the request's own index."""
    data = with_defaults(data)
    table = _table(request)
    header = _header(table, bare_column=data.text_columns[0] if len(data.text_columns) == 1 else "text")
    wanted = Columns(optional=input_columns(data))
    edition = EDITIONS.get(data.format)
    text_columns = {"text", *data.text_columns, *(edition.texts if edition else ())}
    columns = {}
    for name, position in wanted.positions(header, ORIGIN).items():
        names_people = name in (data.annotator, "annotator")
        numbered = annotators.by_number if names_people else {}
        values = table.iloc[:, position].tolist()
        if name in text_columns:
            _require_strings(values, name)
        columns[name] = [_cell(value, name, numbered) for value in values]
    try:
        strings = pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
    except UnicodeEncodeError as error:
        raise UserError(f"{error.object[:80]!r} holds half a character. Remove it.") from None
    rows = input_rows(from_arrow(strings, wanted, ORIGIN).cells, data, ORIGIN)
    return annotators.spelled_as_in_training(rows).set_axis(table.index)


def _table(request: Any) -> pd.DataFrame:
    request = _plain(request)
    if isinstance(request, pd.Series):
        request = request.to_frame(0)
    if isinstance(request, Mapping):
        return _table_of_columns({name: _plain(values) for name, values in request.items()})
    if isinstance(request, pd.DataFrame):
        table = request
    elif isinstance(request, list | tuple):
        table = pd.DataFrame(list(request), dtype=object)
    elif isinstance(request, str):
        table = pd.DataFrame([request])
    else:
        raise UserError(f"Send a text, a list of texts or a table, not a {type(request).__name__}.")
    if table.shape == (0, 0):  # An empty list is a column of no texts.
        return table.reindex(columns=[0])
    return table


def _header(table: pd.DataFrame, bare_column: str) -> list[str]:
    """`bare_column` is the name for texts that come without one."""
    names = [str(name) for name in table.columns]
    # pandas names an unnamed column 0, and MLflow's Spark function names it "0".
    return [bare_column] if names == ["0"] else names


def _table_of_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A single value, such as one annotator, holds for every text."""
    if not any(map(pd.api.types.is_list_like, columns.values())):
        return pd.DataFrame([columns], dtype=object)
    try:
        return pd.DataFrame(columns, dtype=object)
    except ValueError:
        raise UserError(
            f"{ORIGIN} has lists of different lengths. Give each a value for every text."
        ) from None


def _plain(value: Any) -> Any:
    """MLflow's server wraps lists, and even single values, in NumPy's types."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray) else value


def _require_strings(texts: list[Any], column: str) -> None:
    """MLflow reads the CSV cell `007` as 7 and `TRUE` as True. The text that was sent is then lost."""
    for text in map(_plain, texts):
        if isinstance(text, int | float) and not pd.isna(text):
            raise UserError(f"A row's {column!r} is {text!r}, not a string. Send texts as JSON strings.")


def _cell(value: Any, column: str, numbered: Mapping[float, str]) -> str:
    value = _plain(value)
    if isinstance(value, str):
        return value
    if pd.api.types.is_list_like(value) or isinstance(value, bytes):
        raise UserError(f"A row's {column!r} is a {type(value).__name__}. Send one string for each row.")
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # One missing value turns a whole column of numbers into floats.
    return numbered.get(value, str(value))
