"""Rows of cells under a header: CSV and TSV files, and the sheets of workbooks."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any, Literal
from zipfile import BadZipFile

from rashomon.data.limits import MAX_ROWS, too_many
from rashomon.data.readers.files import suffix, text_lines
from rashomon.data.readers.headers import SEARCHED_ROWS, Columns, Location
from rashomon.data.readers.nesting import cell_text
from rashomon.spec.errors import UserError, nearest

NumberedRows = Iterator[tuple[int, list[str]]]

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells that were asked for, as the file has them."""

    locations: dict[str, Location]
    cells: dict[int, list[str]]
    """By their column's position in the file."""
    numbers: list[int]
    """Each row's line, or its row in a sheet."""
    skipped: int
    short_rows: int


class _UnevenRowError(UserError):
    """A row is not as wide as the header."""


def read_delimited(
    path: Path, wanted: Columns, encoding: str, header: Sequence[str] | None, most_rows: int
) -> Grid:
    """A text file with commas, tabs, semicolons or bars. `header` is for a file that has none."""
    csv.field_size_limit(2**31 - 1)
    top = list(islice(text_lines(path, encoding), SEARCHED_ROWS))

    def fit(delimiter: str) -> tuple[int, ...]:
        rows = list(csv.reader(top, delimiter=delimiter, skipinitialspace=True))
        if not header:
            return wanted.find_header(rows)[1]
        return sum(len(row) == len(header) for row in rows), sum(len(row) > 1 for row in rows)

    delimiter = max(",\t;|" if suffix(path) == ".csv" else "\t,;|", key=fit)
    if delimiter == "\t":
        # Many TSV files are not quoted. Where every line is a whole row, no quote may join two of them.
        with suppress(_UnevenRowError):
            return _collect(_one_row_a_line(path, encoding), path, wanted, header, most_rows, "whole lines")
    return _collect(_quoted_rows(path, encoding, delimiter), path, wanted, header, most_rows, "text")


def read_workbook(
    path: Path, wanted: Columns, sheet: str | None, header: Sequence[str] | None, most_rows: int
) -> Grid:
    """The named sheet, or else the one that has the columns."""
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            if sheet and sheet not in book.sheetnames:
                raise UserError(f"{path} has no sheet {sheet!r}. {nearest(sheet, book.sheetnames)}")
            chosen = book[sheet] if sheet else _sheet_with_the_table(book.worksheets, wanted, path)
            return _collect(_sheet_rows(chosen), path, wanted, header, most_rows, "sheet")
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} cannot be read as a workbook; save it again as .xlsx. ({error})") from None


def _sheet_with_the_table(sheets: Sequence[Any], wanted: Columns, path: Path) -> Any:
    fits = []
    for sheet in sheets:
        top = [row for _, row in islice(_sheet_rows(sheet), SEARCHED_ROWS)]
        _, likeness = wanted.find_header(top)
        fits.append((likeness.names_found, likeness.filled_cells))
    best = max(fits)
    likely = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit == best]
    if len(likely) > 1 and any(best):
        raise UserError(
            f"{path}: any of the sheets {', '.join(repr(sheet.title) for sheet in likely)} may be the "
            "table. Name one in a recipe's data.subset, or save it as a file of its own."
        )
    return likely[0]


def _sheet_rows(sheet: Any) -> NumberedRows:
    sheet.reset_dimensions()  # Some programs state a size that would cut the sheet short.
    width = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        width = max(width, len(row))
        yield number, [*map(cell_text, row), *[""] * (width - len(row))]


def _one_row_a_line(path: Path, encoding: str) -> NumberedRows:
    reader = csv.reader(text_lines(path, encoding), delimiter="\t", quoting=csv.QUOTE_NONE)
    for number, row in enumerate(reader, 1):
        if len(row) == 1 and row[0].startswith('"') and row[0].count('"') % 2:
            raise _UnevenRowError  # With one column, no row is ever too short to show that a cell goes on.
        yield number, [_unquoted(cell) if cell.startswith('"') else cell for cell in row]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _quoted_rows(path: Path, encoding: str, delimiter: str) -> NumberedRows:
    reader = csv.reader(text_lines(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if delimiter == "\t" and reader.line_num > line and _has_swallowed_rows(row):
                raise csv.Error
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{path}, line {line}: a cell opens a quote and does not end with it. "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from None


def _has_swallowed_rows(row: Sequence[str]) -> bool:
    """Whether each line of a row that spans several is as wide as the row."""
    widths = [line.count("\t") + 1 for line in "\t".join(row).split("\n") if line]
    return len(row) > 1 and len(widths) > 1 and set(widths) == {len(row)}


def _collect(
    rows: NumberedRows,
    path: Path,
    wanted: Columns,
    given_header: Sequence[str] | None,
    most_rows: int,
    kind: Literal["sheet", "text", "whole lines"],
) -> Grid:
    """Find the header, and gather the wanted cells of up to `most_rows` rows under it."""
    top = list(islice(rows, SEARCHED_ROWS))
    if not any("".join(row).strip() for _, row in top):
        raise UserError(f"{path} is empty. It needs a header, then a row for each example.")
    if given_header:
        header = list(given_header)
        skipped = 0
    else:
        skipped, _ = wanted.find_header([row for _, row in top])
        header = top[skipped][1]
        top = top[skipped + 1 :]
    while not header[-1].strip():
        header.pop()
    locations = wanted.locate(header, path)
    width = len(header)
    widths = _WidthCheck(path, width, mode([len(row) for _, row in top] or [width]), kind)

    cells: dict[int, list[str]] = {location.position: [] for location in locations.values()}
    numbers: list[int] = []
    for number, row in chain(top, rows):
        # This loop runs millions of times, so a plain row passes with few tests.
        is_plain = len(row) == width and row[0].strip() and row != header
        if not is_plain:
            # With one column, an empty cell or one that equals the header is a text like any other.
            is_only_cell = width == len(row) == 1
            if not is_only_cell and (row[:width] == header or not any(map(str.strip, row))):
                skipped += 1
                if skipped > SEARCHED_ROWS + MAX_ROWS:
                    raise too_many(MAX_ROWS, f"blank rows and repeated headers in {path}", "Remove them.")
                continue
            if len(row) != width:
                row = widths.fitted(number, row, numbers[-1] if numbers else 0)
        numbers.append(number)
        for position, column in cells.items():
            column.append(row[position])
        if len(numbers) == most_rows:
            break
    return Grid(locations, cells, numbers, skipped, widths.short_rows)


@dataclass
class _WidthCheck:
    """Tells a row that omits its last, empty cells from one that a separator or line break cut in two."""

    path: Path
    width: int
    usual_width: int
    kind: str
    short_rows: int = 0
    _possible_first_half: tuple[int, int] | None = None
    """The line and width of the last short row that ended in the middle of some prose."""

    def fitted(self, number: int, row: list[str], previous_number: int) -> list[str]:
        """A row that is not as wide as the header, with at least as many cells."""
        if self.kind == "sheet":
            return row + [""] * (self.width - len(row))  # A cell beside the table is a remark.
        if len(row) > self.width:
            if any(map(str.strip, row[self.width :])):
                raise self._error(number, len(row))
            return row
        if self.kind == "whole lines" or len(row) == 1:
            raise self._error(number, len(row))
        # The two halves of a row that is cut inside a cell have one cell more than the row.
        first_half_width = self.width + 1 - len(row)
        if self._possible_first_half == (previous_number, first_half_width):
            raise self._error(previous_number, first_half_width)
        if len(row) != self.usual_width and " " in row[-1].strip():
            self._possible_first_half = number, len(row)
        self.short_rows += 1
        return row + [""] * (self.width - len(row))

    def _error(self, number: int, found: int) -> _UnevenRowError:
        return _UnevenRowError(
            f"{self.path}, line {number}: the table has {self.width} columns and this row has {found}. Put "
            "quotes around a cell that holds a separator or a line break, write a separator for each empty "
            "cell, or remove the row."
        )
