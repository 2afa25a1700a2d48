"""What reading finds: counts to report, and faults to refuse with their file and line."""

from dataclasses import dataclass, field

import pandas as pd

from rashomon.spec.errors import UserError


@dataclass
class Findings:
    counts: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, count: int, what: str) -> None:
        self.counts[name] = int(count)
        if count:
            self.notes.append(f"{what}: {count:,}.")

    def leave_out(self, rows: pd.DataFrame, unwanted: pd.Series, name: str, what: str) -> pd.DataFrame:
        self.add(name, unwanted.sum(), f"{what} (first at {place(unwanted)})" if unwanted.any() else what)
        return rows[~unwanted.to_numpy()]


def place(marked: pd.Series) -> str:
    """Where the first marked row stands, from the index that `read_table` gives."""
    *_, source, number = marked.index[marked.to_numpy().argmax()]
    return f"{source} {number}"


def refuse(cells: pd.Series, faulty: pd.Series, problem: str) -> None:
    """Raise for the first faulty cell, if there is one. It replaces `{}` in `problem`."""
    if faulty.any():
        cell = str(cells.iloc[faulty.to_numpy().argmax()])
        others = f" Rows like it: {faulty.sum() - 1:,} more." if faulty.sum() > 1 else ""
        raise UserError(f"{place(faulty)}: {problem.replace('{}', repr(cell[:80]), 1)}{others}")
