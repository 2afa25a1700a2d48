"""Opening a user's file, with errors that name it."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO
from zipfile import BadZipFile, ZipFile

from rashomon.data.limits import (
    MAX_BYTES,
    MAX_EXPANSION,
    MAX_LINE_CHARACTERS,
    MAX_ROWS,
    MAX_WORKBOOK_BYTES,
    SMALL_UNPACKED_BYTES,
    require_at_most,
    too_many,
)
from rashomon.spec.errors import UserError


def suffix(path: Path) -> str:
    """The file's type, whatever its case and compression."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    """Refuse a file that is missing or too large, before any time is spent on its rows."""
    if not path.is_file():
        raise UserError(f"{path} is a folder; name a file." if path.is_dir() else f"There is no file {path}.")
    limit = MAX_WORKBOOK_BYTES if suffix(path) == ".xlsx" else MAX_BYTES
    require_at_most(limit, path.stat().st_size, f"bytes in {path}", "Save the columns you need as Parquet.")
    # A damaged file is left to its reader, which says what is wrong with it.
    with suppress(OSError, EOFError, zlib.error, BadZipFile):
        if path.suffix.lower() == ".gz":
            _check_gzip(path)
        elif path.suffix.lower() == ".xlsx":
            _check_workbook(path)


def unpacked_limit(path: Path, always_allowed: int = SMALL_UNPACKED_BYTES) -> int:
    """The most bytes that a compressed file may unpack to."""
    return min(MAX_BYTES, max(always_allowed, MAX_EXPANSION * path.stat().st_size))


def _check_gzip(path: Path) -> None:
    """By unpacking it, since a .gz file states its size only modulo 4 GB."""
    limit = unpacked_limit(path)
    unpacked = 0
    with gzip.open(path) as file:
        while block := file.read(2**20):
            unpacked += len(block)
            if unpacked > limit:
                cure = "If it is the right file, unpack it and keep the rows and columns you need."
                raise too_many(limit, f"bytes in {path} once it is unpacked", cure)


def _check_workbook(path: Path) -> None:
    """The stated sizes can be trusted, since `zipfile` reads no further than they say."""
    with ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = unpacked_limit(path, MAX_WORKBOOK_BYTES)
    require_at_most(limit, unpacked, f"bytes in {path} once it is unpacked", "Save the table as .csv.")


def text_lines(path: Path, encoding: str = "utf-8", longest: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    """The file's lines, each ending in a line feed however it was saved."""
    try:
        yield from _lines(path, encoding, "strict", longest)
    except UnicodeDecodeError as error:
        line = 1
        if "BOM" not in error.reason:
            lines = _lines(path, encoding, "replace", longest)
            line = next((number for number, text in enumerate(lines, 1) if "\ufffd" in text), 1)
        raise UserError(
            f"{path}, line {line}: not {encoding} text. Save the file as UTF-8, or name its encoding "
            "(such as cp1252 or utf-16) in a recipe's data.encoding."
        ) from None
    except LookupError:
        raise UserError(f"data.encoding {encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}.") from None


def json_lines(path: Path, encoding: str = "utf-8") -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON Lines file, with its line."""
    blank = 0
    for number, line in enumerate(text_lines(path, encoding), 1):
        if line.isspace():
            blank += 1
            if blank > MAX_ROWS:
                raise too_many(MAX_ROWS, f"blank lines in {path}", "Remove them.")
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"{path}, line {number}: not a JSON object. Write one whole object on each line.")
        yield number, record


def json_document(path: Path, encoding: str = "utf-8") -> Any:
    """The one JSON value that a file holds. None if it holds several objects, as JSON Lines does."""

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # `json` would keep the last, and lose a whole example if the keys are ids.
        content = dict(pairs)
        if len(content) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{path} has the key {key!r} twice in one object. Rename or remove one.")
        return content

    text = "".join(text_lines(path, encoding, longest=MAX_BYTES))  # Often all on one line.
    if not text.strip():
        raise UserError(f"{path} is empty. It needs a record for each example.")
    is_object = text.lstrip().startswith("{")
    try:
        return json.loads(text, object_pairs_hook=unique_keys if is_object else None)
    except json.JSONDecodeError as error:
        if is_object and error.msg == "Extra data":
            return None
        raise UserError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Mend it there. JSON allows no comments, and no comma before a closing bracket."
        ) from None
    except (ValueError, RecursionError):
        raise UserError(f"{path} is nested too deeply, or has too long a number, to be read.") from None


def _lines(path: Path, encoding: str, errors: str, longest: int) -> Iterator[str]:
    """A line that is too long is refused before all of it is in memory."""
    with _open(path, encoding, errors) as file:
        read_line = partial(file.readline, longest + 1)
        for number, line in enumerate(iter(read_line, ""), 1):
            if len(line) > longest and not line.endswith("\n"):
                cure = "Write each row on a line of its own."
                raise too_many(longest, f"characters in {path}, line {number}", cure)
            yield line


def _open(path: Path, encoding: str, errors: str) -> TextIO:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8", "utf_8") else encoding
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=codec, errors=errors)
    return path.open(encoding=codec, errors=errors)
