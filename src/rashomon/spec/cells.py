"""Cells of text: tidied on the way in, and never run as formulas on the way out."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which each cell or header that looks like a formula starts with an apostrophe."""
    guarded = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            guarded.isetitem(position, _guard(frame.iloc[:, position]))
    return guarded.set_axis(_guard(frame.columns.to_series()).tolist(), axis="columns")


def _guard(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    risky = text.str.match(_FORMULA, na=False) & ~text.str.fullmatch(_NUMBER, na=False)
    return cells.astype(object).mask(risky, "'" + text) if risky.any() else cells


def tidy(column: pd.Series) -> pd.Series:
    """The same text however it was typed, for files and for the served model alike."""
    return column.str.replace(r"\r\n?", "\n", regex=True).str.normalize("NFC").str.strip()
