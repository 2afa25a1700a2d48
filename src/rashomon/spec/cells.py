"""Cells of text: tidied on the way in, joined into one text, and never run as formulas on the way out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PART_SEPARATOR = "\u2029"
"""Unicode's paragraph separator. It stands between the parts of a text that has several columns."""
LOOKALIKES = str.maketrans("\u00a0\u2007\u202f\u3000", " " * 4) | {
    0xFF10 + n: ord("0") + n for n in range(10)
}
"""For `str.translate`: non-breaking and ideographic spaces, and full-width digits, to their plain forms."""

# All of Unicode's white space but PART_SEPARATOR, which at either end of a text marks an empty part.
_TRIMMED = "".join(chr(code) for code in range(0x3001) if chr(code).isspace()).replace(PART_SEPARATOR, "")
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def tidy(column: pd.Series) -> pd.Series:
    """The same text however it was typed, for files and for the served model alike.

    Line ends become line feeds, letters take Unicode's composed form, and both ends are trimmed.
    """
    column = column.str.replace("\r\n", "\n").str.replace("\r", "\n")
    # Composing is done cell by cell in Python, and cannot change ASCII text.
    is_ascii = column.str.isascii().fillna(True).to_numpy(dtype=bool)
    if not is_ascii.all():
        column[~is_ascii] = column[~is_ascii].str.normalize("NFC").array
    return column.str.strip(_TRIMMED)


def tidy_names(column: pd.Series) -> pd.Series:
    """Ids as they look: a non-breaking space is a space, and a full-width digit is a digit."""
    if column.str.isascii().all():
        return column
    return column.str.translate(LOOKALIKES)


def join_parts(parts: Sequence[pd.Series]) -> pd.Series:
    """One text for each row of several columns, so that ids and splits count all of them.

    Args:
        parts: Columns of tidy text on one index. A single column is returned as it is.

    >>> import pandas as pd
    >>> texts = join_parts([pd.Series(["Nice day?", ""]), pd.Series(["Lovely.", "Hello."])])
    >>> [split_parts(text) for text in texts]
    [['Nice day?', 'Lovely.'], ['', 'Hello.']]
    """
    if len(parts) == 1:
        return parts[0]
    texts, *later_parts = (part.str.replace(PART_SEPARATOR, "\n").str.strip() for part in parts)
    for part in later_parts:
        texts = texts + PART_SEPARATOR + part
    all_parts_empty = texts == PART_SEPARATOR * len(later_parts)
    return texts.mask(all_parts_empty, "")


def split_parts(text: str) -> list[str]:
    """The parts that `join_parts` joined, empty ones too."""
    return text.split(PART_SEPARATOR)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which each cell or header that looks like a formula starts with an apostrophe."""
    guarded = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            guarded.isetitem(position, _guard(frame.iloc[:, position]))
    return guarded.set_axis(_guard(frame.columns.to_series()).tolist(), axis="columns")


def _guard(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    is_risky = text.str.match(_FORMULA, na=False) & ~text.str.fullmatch(_NUMBER, na=False)
    if not is_risky.any():
        return cells
    return cells.astype(object).mask(is_risky, "'" + text)
