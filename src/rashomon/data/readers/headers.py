"""Finding a table's header, and the wanted columns in it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from rashomon.spec.errors import UserError, nearest

SEARCHED_ROWS = 30


@dataclass(frozen=True)
class Columns:
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    others: bool = False
    """Also keep every other column, under the file's own name for it."""

    def positions(self, header: Sequence[str], origin: object) -> dict[str, int]:
        """Where each wanted name stands. An exact match beats one that ignores case and spaces."""
        header = [" ".join(name.split()) for name in header]
        found: dict[str, int] = {}
        for name in (*self.required, *self.optional, *(header if self.others else ())):
            places = [index for index, other in enumerate(header) if other == name]
            places = places or [index for index, other in enumerate(header) if fold(other) == fold(name)]
            if name and len(places) > 1:
                raise UserError(f"{origin} has {len(places)} columns named {name!r}. Rename all but one.")
            if not places and name in self.required:
                raise UserError(
                    f"{origin} has no column {name!r}. {nearest(name, [other[:40] for other in header])} "
                    "A recipe names its columns under `data`; a file with no header needs data.columns."
                )
            asked = name in self.required or name in self.optional
            if name and places and (asked or places[0] not in found.values()):
                found[name] = places[0]
        return found

    def header_among(self, rows: Sequence[Sequence[str]]) -> tuple[tuple[int, ...], int]:
        """The likeliest header's merit and index: the first row with the most wanted names."""
        names = {fold(name) for name in (*self.required, *self.optional)}
        merits = [
            (
                len(names.intersection(map(fold, row))),
                min(2, sum(bool(cell.strip()) for cell in row)),
                sum(len(later) == len(row) for later in rows[index:]),
            )
            for index, row in enumerate(rows)
        ]
        best = max(merits, default=(0, 0, 0))
        return best, merits.index(best) if merits else 0


def fold(name: str) -> str:
    """A column's name without its case, or its choice of spaces, hyphens and underscores."""
    return " ".join(re.sub("[-_]", " ", unicodedata.normalize("NFKC", name)).casefold().split())
