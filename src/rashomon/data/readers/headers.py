"""Finding a table's header, and the columns to read in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rashomon.spec.errors import UserError, nearest

SEARCHED_ROWS = 30
"""The header must be among a file's first rows."""
UNNAMED_PREFIX = "Unnamed: "


class Location(NamedTuple):
    """Where a named column's cells are in a table."""

    position: int
    nested_key: str = ""
    """The rest of a dotted name, which leads into the JSON that the column at `position` holds."""


class Likeness(NamedTuple):
    """How much a row looks like the header. Earlier fields count first."""

    names_found: int = 0
    filled_cells: int = 0
    """Counted up to two, which tells a header from a title."""
    rows_as_wide: int = 0


@dataclass(frozen=True)
class Columns:
    """The columns to read from a table. A name matches whatever its case and spacing."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    others: bool = False
    """Also keep every other column, under the file's own name for it. Repeats are numbered: `note (2)`."""
    unnamed: bool = False
    """With `others`, even keep the columns that have no name. They are called as pandas calls them."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)

    def positions(self, header: Sequence[str], origin: object) -> dict[str, int]:
        """Where each column stands in a header, without looking into nested cells."""
        locations = self.locate(header, origin, nested=False)
        return {name: location.position for name, location in locations.items()}

    def locate(self, header: Sequence[str], origin: object, nested: bool = True) -> dict[str, Location]:
        """Where each column is. A required one that is missing is an error, which names `origin`."""
        header = [" ".join(name.split()) for name in header]
        found: dict[str, Location] = {}
        for name in filter(None, self.names):
            for outer, nested_key in _readings(name) if nested else [(name, "")]:
                position = _position(outer, header, origin)
                if position is not None:
                    found[name] = Location(position, nested_key)
                    break
            if name not in found and name in self.required:
                raise missing_column(name, header, origin)
        if not self.others:
            return found

        occurrences: Counter[str] = Counter()
        taken = set(found.values())
        if self.unnamed:
            header = [name or f"{UNNAMED_PREFIX}{position}" for position, name in enumerate(header)]
        for position, name in enumerate(header):
            occurrences[name] += 1
            if name and Location(position) not in taken:
                unique_name = name if occurrences[name] == 1 else f"{name} ({occurrences[name]})"
                found.setdefault(unique_name, Location(position))
        return dict(sorted(found.items(), key=lambda item: item[1]))

    def folded_names(self) -> set[str]:
        """Every header cell that may match, as `fold` writes it."""
        return {fold(outer) for name in self.names for outer, _ in _readings(name)}

    def find_header(self, rows: Sequence[Sequence[str]]) -> tuple[int, Likeness]:
        """The first row that looks most like a header with these columns, and how much it does."""
        if not rows:
            return 0, Likeness()
        names = self.folded_names()
        likenesses = [
            Likeness(
                names_found=len(names.intersection(map(fold, row))),
                filled_cells=min(2, sum(bool(cell.strip()) for cell in row)),
                rows_as_wide=sum(len(later) == len(row) for later in rows[index:]),
            )
            for index, row in enumerate(rows)
        ]
        best = max(likenesses)
        index = likenesses.index(best)
        if not best.names_found and _looks_like_data(rows[index], rows[index + 1 :]):
            # Where rows omit their last, empty cells, the header is wider than they are.
            widths = [
                len(row) if likeness.filled_cells > 1 else 0
                for row, likeness in zip(rows, likenesses, strict=True)
            ]
            if max(widths) > len(rows[index]):
                index = min(index, widths.index(max(widths)))
        return index, best


def fold(name: str) -> str:
    """A column's name without its case, or its choice of spaces, hyphens and underscores."""
    return " ".join(re.sub("[-_]", " ", unicodedata.normalize("NFKC", name)).casefold().split())


def missing_column(name: str, header: Sequence[str], origin: object) -> UserError:
    return UserError(
        f"{origin} has no column {name!r}. {nearest(name, [other[:60] for other in header])} "
        "A recipe names its columns under `data`; a file with no header needs data.columns."
    )


def _readings(name: str) -> list[tuple[str, str]]:
    """A dotted name as a column and a key inside it, longest column first: `a.b`, then `a` and `b`."""
    parts = name.split(".")
    return [(".".join(parts[:cut]), ".".join(parts[cut:])) for cut in range(len(parts), 0, -1)]


def _position(name: str, header: Sequence[str], origin: object) -> int | None:
    """An exact match beats one that ignores case and spaces."""
    positions = [position for position, other in enumerate(header) if other == name]
    if not positions:
        positions = [position for position, other in enumerate(header) if fold(other) == fold(name)]
    if len(positions) > 1:
        raise UserError(f"{origin} has {len(positions)} columns named {name!r}. Rename all but one.")
    return positions[0] if positions else None


def _looks_like_data(row: Sequence[str], later_rows: Sequence[Sequence[str]]) -> bool:
    """A header is at least as wide as the rows under it, and none of its cells recurs in its column."""
    for later in later_rows:
        shares_a_cell = any(cell.strip() and cell == other for cell, other in zip(row, later, strict=False))
        if len(later) > len(row) or (shares_a_cell and later != row):
            return True
    return False
