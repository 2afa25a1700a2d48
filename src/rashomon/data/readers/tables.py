"""Any table file as text cells, so that `NA` stays a text and `007` is not 7."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rashomon.data.limits import MAX_BYTES, MAX_ROWS, require_at_most, too_many
from rashomon.data.readers.files import json_lines, require_file, suffix, text_lines
from rashomon.data.readers.headers import SEARCHED_ROWS, Columns, fold
from rashomon.spec.cells import tidy
from rashomon.spec.errors import UserError, nearest

Rows = Iterator[tuple[int, Sequence[str]]]

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_SAMPLE = "Use a sample of them."


@dataclass(frozen=True, eq=False)
class Table:
    cells: pd.DataFrame
    """Trimmed text, "" where empty. The index says where each row stands: ("a.csv, line", 7)."""
    skipped: int = 0
    """Titles, blank rows and repeats of the header."""


def read_table(
    path: Path,
    wanted: Columns,
    encoding: str = "utf-8",
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
) -> Table:
    require_file(path)
    kind = suffix(path)
    if kind in (".xls", ".ods", ".numbers", ".zip"):
        raise UserError(f"{path}: {kind} files cannot be read. Save the table as .xlsx or .csv.")
    if sheet and kind != ".xlsx":
        raise UserError(f"data.subset names a sheet or a Hub configuration, and {path} has none. Remove it.")
    if columns and kind in (".parquet", ".jsonl", ".ndjson", ".json"):
        raise UserError(f"{path} names its own columns. Remove data.columns.")
    if kind == ".parquet":
        return _parquet(path, wanted)
    if kind in (".jsonl", ".ndjson", ".json"):
        return _json(path, wanted, encoding)
    if kind == ".xlsx":
        return _workbook(path, wanted, sheet, columns)
    return _delimited(path, wanted, encoding, columns)


def from_arrow(table: pa.Table, wanted: Columns, origin: str | Path) -> Table:
    require_at_most(MAX_ROWS, table.num_rows, f"rows in {origin}", _SAMPLE)
    positions = wanted.positions(table.column_names, origin)
    cells = {name: list(map(_text, table.column(index).to_pylist())) for name, index in positions.items()}
    return Table(_frame(cells, f"{origin}, row", range(1, table.num_rows + 1)))


def _parquet(path: Path, wanted: Columns) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            require_at_most(MAX_ROWS, file.metadata.num_rows, f"rows in {path}", _SAMPLE)
            names = file.schema_arrow.names
            table = file.read([names[index] for index in sorted({*wanted.positions(names, path).values()})])
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet; save it again. ({error})") from None
    return from_arrow(table, wanted, path)


def _json(path: Path, wanted: Columns, encoding: str) -> Table:
    names = {*map(fold, (*wanted.required, *wanted.optional))}
    keys: dict[str, bool] = {}
    lines, records = [], []
    array = _json_array(path, encoding) if suffix(path) == ".json" else []
    for line, record in enumerate(array, 1) if array else json_lines(path, encoding):
        if not keys.keys() >= record.keys():
            keys |= {key: wanted.others or fold(key) in names for key in record}
        lines.append(line)
        records.append({key: _text(value) for key, value in record.items() if keys[key]})
        if len(lines) > MAX_ROWS:
            raise too_many(MAX_ROWS, f"rows in {path}", _SAMPLE)
    header = list(keys)
    cells = {
        name: [record.get(header[index], "") for record in records]
        for name, index in wanted.positions(header, path).items()
    }
    return Table(_frame(cells, f"{path}, {'record' if array else 'line'}", lines))


def _json_array(path: Path, encoding: str) -> list[dict[str, Any]]:
    """The objects of a file that is one array of them; otherwise none, since `.json` may also hold lines."""
    with suppress(ValueError, RecursionError):
        content = json.loads("".join(text_lines(path, encoding, longest=MAX_BYTES)))  # Often one line.
        if isinstance(content, list) and all(isinstance(record, dict) for record in content):
            return content
    return []


def _workbook(path: Path, wanted: Columns, sheet: str | None, columns: Sequence[str] | None) -> Table:
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            if sheet and sheet not in book.sheetnames:
                raise UserError(f"{path} has no sheet {sheet!r}. {nearest(sheet, book.sheetnames)}")
            pages = [book[sheet]] if sheet else book.worksheets
            tops = [[row for _, row in islice(_sheet_rows(page), SEARCHED_ROWS)] for page in pages]
            merits = [wanted.header_among(top)[0][:2] for top in tops]
            likely = [page for page, merit in zip(pages, merits, strict=True) if merit == max(merits)]
            if len(likely) > 1 and any(max(merits)):
                raise UserError(
                    f"{path}: any of the sheets {', '.join(repr(page.title) for page in likely)} may be the "
                    "table. Name one in a recipe's data.subset, or save it as a file of its own."
                )
            return _grid(_sheet_rows(likely[0]), path, "row", wanted, columns)
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} cannot be read as a workbook; save it again as .xlsx. ({error})") from None


def _sheet_rows(page: Any) -> Rows:
    page.reset_dimensions()  # Some programs state a size that would cut the sheet short.
    width = 0
    for number, row in enumerate(page.iter_rows(values_only=True), 1):
        width = max(width, len(row))
        yield number, [*map(_text, row), *[""] * (width - len(row))]


def _delimited(path: Path, wanted: Columns, encoding: str, columns: Sequence[str] | None) -> Table:
    csv.field_size_limit(2**31 - 1)
    top = list(islice(text_lines(path, encoding), SEARCHED_ROWS))

    def merit(delimiter: str) -> tuple[int, ...]:
        rows = list(csv.reader(top, delimiter=delimiter, skipinitialspace=True))
        return (sum(len(row) == len(columns) for row in rows),) if columns else wanted.header_among(rows)[0]

    delimiter = max(",\t;|" if suffix(path) == ".csv" else "\t,;|", key=merit)
    if delimiter == "\t":
        # Many TSV files are not quoted. Where every line is a whole row, no quote may join two of them.
        with suppress(_RaggedError):
            return _grid(_line_rows(path, encoding), path, "line", wanted, columns)
    return _grid(_quoted_rows(path, encoding, delimiter), path, "line", wanted, columns)


def _line_rows(path: Path, encoding: str) -> Rows:
    reader = csv.reader(text_lines(path, encoding), delimiter="\t", quoting=csv.QUOTE_NONE)
    for number, row in enumerate(reader, 1):
        if len(row) == 1 and row[0].startswith('"') and row[0].count('"') % 2:
            raise _RaggedError  # With one column, no row is ever too short to show that a cell goes on.
        yield number, [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in row]


def _quoted_rows(path: Path, encoding: str, delimiter: str) -> Rows:
    reader = csv.reader(text_lines(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if delimiter == "\t" and reader.line_num > line and len(row) > 1 and _holds_rows(row):
                raise csv.Error
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{path}, line {line}: a cell opens a quote and does not end with it. "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from None


def _holds_rows(row: Sequence[str]) -> bool:
    """Whether each line of a row that spans several is as wide as the row."""
    widths = [line.count("\t") + 1 for line in "\t".join(row).split("\n") if line]
    return len(widths) > 1 and set(widths) == {len(row)}


class _RaggedError(UserError):
    """A row is not as wide as the header."""


def _grid(rows: Rows, path: Path, unit: str, wanted: Columns, columns: Sequence[str] | None) -> Table:
    top = list(islice(rows, SEARCHED_ROWS))
    if not any("".join(row).strip() for _, row in top):
        raise UserError(f"{path} is empty. It needs a header, then a row for each example.")
    skipped = 0 if columns else wanted.header_among([row for _, row in top])[1] + 1
    header = list(columns or top[skipped - 1][1])
    while not header[-1].strip():
        header.pop()
    positions, width = wanted.positions(header, path), len(header)
    cells: dict[str, list[str]] = {name: [] for name in positions}
    lines: list[int] = []
    for line, row in chain(top[skipped:], rows):
        # With one column, an empty cell or one that equals the header is a text like any other.
        if not width == len(row) == 1 and (row[:width] == header or not any(map(str.strip, row))):
            skipped += 1
            if skipped > SEARCHED_ROWS + MAX_ROWS:
                raise too_many(MAX_ROWS, f"blank rows and repeated headers in {path}", "Remove them.")
            continue
        # In a sheet, a cell beside the table is a remark. In text, it is the rest of a cell cut in two.
        if len(row) < width or (unit == "line" and len(row) > width and any(map(str.strip, row[width:]))):
            raise _RaggedError(
                f"{path}, {unit} {line}: the table has {width} columns and this row has {len(row)}. "
                "Put quotes around a cell that holds a separator or a line break, or remove the row."
            )
        lines.append(line)
        if len(lines) > MAX_ROWS:
            raise too_many(MAX_ROWS, f"rows in {path}", _SAMPLE)
        for name, index in positions.items():
            cells[name].append(row[index])
    return Table(_frame(cells, f"{path}, {unit}", lines), skipped - (not columns))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _frame(cells: dict[str, list[str]], source: str, numbers: Iterable[int]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([[source], numbers])
    try:
        columns = {name: pd.Series(column, index, dtype="str") for name, column in cells.items()}
    except UnicodeEncodeError as error:
        raise UserError(
            f"{source.rpartition(',')[0]}: {error.object[:80]!r} holds half a character."
        ) from None
    trimmed = {name: tidy(column) for name, column in columns.items()}
    return pd.DataFrame(trimmed, index, dtype="str")
