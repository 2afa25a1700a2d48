"""What reading finds: counts to report, and faults to refuse with their file and line."""

import numpy as np
import pandas as pd

from rashomon.spec.errors import UserError


class Findings:
    """Collects what happened to the rows, as counts for the run's log and as sentences for people."""

    def __init__(self) -> None:
        self.counts: dict[str, float] = {}
        self._sentences: dict[str, str] = {}
        self._descriptions: dict[str, str] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._sentences.values())

    def note(self, sentence: str) -> None:
        self._sentences[sentence] = sentence

    def add(self, name: str, count: int, description: str) -> None:
        """Add to a count, which several files may share. It gets a note unless it is zero."""
        self.counts[name] = self.counts.get(name, 0) + int(count)
        if count:
            first_description = self._descriptions.setdefault(name, description)
            self._sentences[name] = f"{first_description}: {self.counts[name]:,}."

    def leave_out(
        self, rows: pd.DataFrame, unwanted: pd.Series | np.ndarray, name: str, description: str
    ) -> pd.DataFrame:
        """The rows without the unwanted ones, which are counted."""
        marks = np.asarray(unwanted)
        if not marks.any():
            self.add(name, 0, description)
            return rows
        self.add(name, marks.sum(), f"{description} (first at {place(rows.index, marks)})")
        return rows[~marks]


def half_a_character(origin: object, error: UnicodeEncodeError) -> UserError:
    """JSON can spell one half of a surrogate pair, as in a cut emoji, which no column of text can hold."""
    return UserError(f"{origin}: {error.object[:80]!r} holds half a character. Remove it.")


def place(index: pd.Index, marked: pd.Series | np.ndarray) -> str:
    """Where the first marked row stands, such as `a.csv, line 7`, from the index that `read_table` gives."""
    *_, source, number = index[int(np.asarray(marked).argmax())]
    return f"{source} {number}"


def refuse(cells: pd.Series, faulty: pd.Series | np.ndarray, problem: str) -> None:
    """Raise a UserError for the first faulty cell, if there is one. The cell replaces `{}` in `problem`."""
    marks = np.asarray(faulty)
    if not marks.any():
        return
    cell = str(cells.iloc[int(marks.argmax())])
    message = f"{place(cells.index, marks)}: {problem.replace('{}', repr(cell[:80]), 1)}"
    others = int(marks.sum()) - 1
    if others == 1:
        message += " One more row has the same problem."
    elif others > 1:
        message += f" Another {others:,} rows have the same problem."
    raise UserError(message)
