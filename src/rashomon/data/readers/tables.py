"""Any table file as text cells, so that `NA` stays a text and `007` is not 7."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rashomon.data.findings import half_a_character
from rashomon.data.limits import MAX_ROWS, require_at_most, too_many
from rashomon.data.readers.files import json_document, json_lines, require_file, suffix
from rashomon.data.readers.grids import read_delimited, read_workbook
from rashomon.data.readers.headers import Columns, Location, fold, missing_column
from rashomon.data.readers.nesting import cell_text, nested_column, nested_keys
from rashomon.data.readers.parquet import read_parquet
from rashomon.spec.cells import tidy
from rashomon.spec.errors import UserError

NumberedRecords = Iterable[tuple[int | str, Mapping[str, Any]]]

_JSON = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True, eq=False)
class Table:
    cells: pd.DataFrame
    """Trimmed text, "" where empty. The index says where each row stands: ("a.csv, line", 7)."""
    skipped: int = 0
    """Titles, blank rows and repeats of the header."""
    short_rows: int = 0
    """Rows that omit their last cells, which are read as empty."""


def read_table(
    path: Path,
    wanted: Columns,
    encoding: str = "utf-8",
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    rows: int | None = None,
) -> Table:
    """Read a CSV, TSV, JSON, JSON Lines, Parquet or .xlsx file.

    Args:
        path: The file. Its suffix gives its type.
        wanted: The columns to read. They take the names under which they were asked for.
        encoding: Of a text file.
        sheet: Of a workbook. By default, the one that has the columns.
        columns: The names of all the columns, if the file has no header.
        rows: Read only this many of the first rows.
    """
    require_file(path)
    kind = suffix(path)
    if kind in (".xls", ".ods", ".numbers", ".zip"):
        raise UserError(f"{path}: {kind} files cannot be read. Save the table as .xlsx or .csv.")
    if sheet and kind != ".xlsx":
        raise UserError(f"data.subset names a sheet or a Hub configuration, and {path} has none. Remove it.")
    if columns and kind in (".parquet", *_JSON):
        raise UserError(f"{path} names its own columns. Remove data.columns.")

    most_rows = rows or MAX_ROWS + 1  # One row past the limit shows that there are too many.
    if kind == ".parquet":
        return from_arrow(read_parquet(path, wanted, most_rows), wanted, path)
    if kind in _JSON:
        unit, records = _json_records(path, encoding)
        return from_records(islice(records, most_rows), wanted, path, unit)
    if kind == ".xlsx":
        unit = "row"
        grid = read_workbook(path, wanted, sheet, columns, most_rows)
    else:
        unit = "line"
        grid = read_delimited(path, wanted, encoding, columns, most_rows)
    table = _table(grid.cells, grid.locations, wanted, path, unit, grid.numbers)
    return replace(table, skipped=grid.skipped, short_rows=grid.short_rows)


def from_arrow(table: pa.Table, wanted: Columns, origin: str | Path) -> Table:
    """An Arrow table, read as a file would be. Errors call it `origin`."""
    require_at_most(MAX_ROWS, table.num_rows, f"rows in {origin}", "Use a sample of them.")
    locations = wanted.locate(table.column_names, origin)
    cells = {position: _arrow_cells(table.column(position)) for position, _ in locations.values()}
    return _table(cells, locations, wanted, origin, "row", range(1, table.num_rows + 1))


def from_records(records: NumberedRecords, wanted: Columns, origin: str | Path, unit: str) -> Table:
    """Objects, each with the number or id by which an error calls it, as in `line 7`."""
    wanted_names = wanted.folded_names()
    is_wanted: dict[str, bool] = {}
    numbers = []
    kept = []
    for number, record in records:
        if not is_wanted.keys() >= record.keys():
            is_wanted |= {key: wanted.others or fold(key) in wanted_names for key in record}
        numbers.append(number)
        kept.append({key: cell_text(value) for key, value in record.items() if is_wanted[key]})
    header = list(is_wanted)
    locations = wanted.locate(header, origin)
    cells = {
        position: [record.get(header[position], "") for record in kept] for position, _ in locations.values()
    }
    return _table(cells, locations, wanted, origin, unit, numbers)


def _json_records(path: Path, encoding: str) -> tuple[str, NumberedRecords]:
    """What to call one record, and the records. A `.json` file may also hold JSON Lines."""
    content = json_document(path, encoding) if suffix(path) == ".json" else None
    if content and isinstance(content, list) and all(isinstance(record, dict) for record in content):
        return "record", enumerate(content, 1)
    if content and isinstance(content, dict) and all(isinstance(record, dict) for record in content.values()):
        if all(key.isdecimal() for record in content.values() for key in record):
            # As pandas writes a table by default: by column, and then by row.
            content = pd.DataFrame(content, dtype=object).to_dict("index")
        id_column = "key" if any("id" in record for record in content.values()) else "id"
        return "record", ((key, {id_column: key, **record}) for key, record in content.items())
    return "line", json_lines(path, encoding)


def _arrow_cells(column: pa.ChunkedArray) -> Sequence[str]:
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_string(value_type) or pa.types.is_large_string(value_type):
        return column.cast(pa.large_string()).fill_null("").combine_chunks()
    if column.type in (pa.int32(), pa.int64(), pa.float64(), pa.bool_()):
        # Labels and annotators repeat, so each distinct one is written as text once.
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        distinct = pa.array([cell_text(value) for value in encoded.dictionary.to_pylist()], pa.large_string())
        return distinct.take(encoded.indices)
    return [cell_text(value) for value in column.to_pylist()]


def _table(
    cells: Mapping[int, Sequence[str]],
    locations: Mapping[str, Location],
    wanted: Columns,
    origin: str | Path,
    unit: str,
    numbers: Sequence[int | str],
) -> Table:
    """Name and tidy the cells of a file's columns, and take nested keys out of them."""
    if len(numbers) > MAX_ROWS:
        raise too_many(MAX_ROWS, f"rows in {origin}", "Use a sample of them.")
    index = _places(f"{origin}, {unit}", numbers)

    def tidy_column(texts: Sequence[str]) -> pd.Series:
        try:
            array = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
            return tidy(pd.Series(array, index, dtype="str"))
        except UnicodeEncodeError as error:
            raise half_a_character(origin, error) from None

    columns = {}
    for name, (position, nested_key) in locations.items():
        column = tidy_column(cells[position])
        if not nested_key:
            columns[name] = column
        elif (nested_cells := nested_column(column, nested_key)) is not None:
            columns[name] = tidy_column(nested_cells)
        elif name in wanted.required:
            outer = name.removesuffix(f".{nested_key}")
            raise missing_column(name, [outer, *(f"{outer}.{key}" for key in nested_keys(column))], origin)
    return Table(pd.DataFrame({name: column.array for name, column in columns.items()}, index, copy=False))


def _places(file_and_unit: str, numbers: Sequence[int | str]) -> pd.MultiIndex:
    """What `MultiIndex.from_product` gives, without the millisecond that it would add to every request."""
    number_codes, distinct_numbers = pd.Index(numbers).factorize(sort=True)
    file_codes = np.zeros(len(numbers), dtype=np.int8)
    levels = [[file_and_unit], distinct_numbers]
    return pd.MultiIndex(levels, [file_codes, number_codes], verify_integrity=False)
