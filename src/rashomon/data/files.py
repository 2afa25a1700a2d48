"""Opening a user's file, with errors that name it."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from rashomon.data.limits import MAX_BYTES, MAX_WORKBOOK_BYTES, require_at_most
from rashomon.spec.errors import UserError


def suffix(path: Path) -> str:
    """The file's type, whatever its case and compression."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is a folder; name a file." if path.is_dir() else f"There is no file {path}.")
    limit = MAX_WORKBOOK_BYTES if suffix(path) == ".xlsx" else MAX_BYTES
    require_at_most(limit, path.stat().st_size, f"bytes in {path}", "Save the columns you need as Parquet.")


def text_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The file's lines, each ending in a line feed however it was saved."""
    try:
        with _open(path, encoding, "strict") as file:
            yield from file
    except UnicodeDecodeError as error:
        line = 1
        if "BOM" not in error.reason:
            with _open(path, encoding, "replace") as file:
                line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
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
    for number, line in enumerate(text_lines(path, encoding), 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"{path}, line {number}: not a JSON object. Write one whole object on each line.")
        yield number, record


def _open(path: Path, encoding: str, errors: str) -> TextIO:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8", "utf_8") else encoding
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=codec, errors=errors)
    return path.open(encoding=codec, errors=errors)
