"""One column of label names as targets: which spellings are one label, and in what order labels stand."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from rashomon.data.findings import Findings, refuse
from rashomon.data.limits import MAX_LABELS, MAX_TARGETS, require_at_most
from rashomon.data.readers.nesting import cell_text, flat_items, parse_nested
from rashomon.spec.cells import LOOKALIKES
from rashomon.spec.errors import UserError, nearest

MOST_FRACTIONAL_CLASSES = 20
"""A column with more distinct numbers than this, not all of them whole, holds scores."""

_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0*|,00?)?(?:[eE]\+00?)?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MISSING = re.compile(r"#?n/?a|<na>|nan|null|#[a-z/0]+[!?]", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0"}


def label_key(name: str) -> str:
    """What the spellings of one label share.

    >>> [label_key(name) for name in ("2.0", "TRUE", " Rude")]
    ['2', '1', 'rude']
    """
    key = plain_spelling(unicodedata.normalize("NFKC", name)).casefold()
    return _TRUTH.get(key, key)


def plain_spelling(name: str) -> str:
    """A label as it is shown: with single spaces, and a whole number without decimals."""
    name = " ".join(name.translate(LOOKALIKES).replace("\u2212", "-").split())
    whole = _WHOLE.fullmatch(name)
    return whole[1] if whole else name


def is_among(cells: pd.Series, values: Iterable[str]) -> np.ndarray:
    """(rows,) booleans: the cell is one of the values, in any spelling."""
    keys = set(map(label_key, values))
    codes, distinct = pd.factorize(cells)
    return np.array([label_key(cell) in keys for cell in distinct.tolist()], dtype=bool)[codes]


def numbers(cells: pd.Series) -> pd.Series:
    """Cells as float64, and NaN where there is no number. A comma is a decimal mark, and `yes` is 1."""
    words = _TRUTH | {"yes": "1", "no": "0"}
    codes, distinct = pd.factorize(cells)
    values = [_number(words.get(cell.lower(), cell)) for cell in distinct.tolist()]
    return pd.Series(np.array(values, dtype=float)[codes], cells.index)


def require_few_labels(labels: int, rows: int, column: object) -> None:
    cure = f"Check that {column!r} holds classes, not free text. A score needs data.bins."
    require_at_most(MAX_LABELS, labels, "labels", cure)
    require_at_most(MAX_TARGETS, labels * rows, "rows times labels", "Use fewer of either.")


@dataclass(frozen=True, eq=False)
class NamedCells:
    """A column of labels. Few of its cells differ, so each distinct cell is read once."""

    cells: pd.Series
    codes: np.ndarray
    """(rows,): which distinct cell each row has."""
    names: list[list[str]]
    """The label names in each distinct cell."""

    @classmethod
    def read(cls, cells: pd.Series, separator: str | None) -> "NamedCells":
        """A cell holds one name, or with a separator any number of them."""
        codes, distinct = pd.factorize(cells)
        return cls(cells, codes, [_names_in(cell, separator) for cell in distinct.tolist()])

    def counts(self) -> dict[str, int]:
        """The rows that have each name, commonest first."""
        counts: dict[str, int] = {}
        for names, rows in zip(self.names, np.bincount(self.codes).tolist(), strict=True):
            for name in names:
                counts[name] = counts.get(name, 0) + rows
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    def refuse(self, name: str, problem: str) -> None:
        has_name = np.array([name in names for names in self.names])
        refuse(self.cells, has_name[self.codes], problem)

    def renamed(self, new_names: Mapping[str, str]) -> "NamedCells":
        """With each label under the name that `data.label_names` gives it."""
        by_key = {label_key(old): new for old, new in new_names.items()}
        renaming = {name: by_key.get(label_key(name)) for name in self.counts()}
        for name, new in renaming.items():
            if new is None:
                self.refuse(
                    name,
                    f"data.label_names has no name for the label {name!r}. A list or a file names the labels "
                    "0, 1 and so on; for others write a mapping, such as {1: rude, 2: polite}. If it means "
                    "that there is no label, list it in data.no_label.",
                )
        names = [[renaming[name] or name for name in names] for names in self.names]
        return NamedCells(self.cells, self.codes, names)

    def found_labels(self) -> tuple[str, ...]:
        """Each label in its commonest spelling: numbers in their order, or else words alphabetically."""
        commonest_first = list(self.counts())
        self._refuse_scores(commonest_first)
        spellings = {label_key(name): plain_spelling(name) for name in reversed(commonest_first)}
        require_few_labels(len(spellings), len(self.cells), self.cells.name)
        for name in _doubtful(commonest_first):
            self.refuse(
                name,
                f"{name!r} may be no label. Mend the cell, or list it in data.no_label, or list all the "
                "labels in data.classes.",
            )
        if all(map(_NUMBER.fullmatch, spellings)):
            return in_numeric_order(list(spellings))
        return tuple(sorted(spellings.values(), key=str.casefold))

    def targets(self, labels: Sequence[str], findings: Findings) -> np.ndarray:
        """(rows, labels) float32, with 1 for each of a row's labels."""
        require_few_labels(len(labels), len(self.cells), self.cells.name)
        # A label that is listed as it is spelled wins over one that differs in case.
        by_key = {label_key(label): output for output, label in enumerate(labels)}
        by_spelling = {label: output for output, label in enumerate(labels)}
        outputs = {}
        respelled = {}
        for name, rows in self.counts().items():
            if plain_spelling(name) in by_spelling:
                outputs[name] = by_spelling[plain_spelling(name)]
            elif label_key(name) in by_key:
                outputs[name] = by_key[label_key(name)]
                if not _NUMBER.fullmatch(label_key(name)):
                    respelled[name] = rows
            else:
                hint = "If it means that there is no label, list it in data.no_label."
                if not _NUMBER.fullmatch(label_key(name)):
                    hint = f"{nearest(name, labels)} {hint}"
                self.refuse(name, f"the label {name!r} is not in data.classes. {hint}")
        examples = ", ".join(map(repr, list(respelled)[:5]))
        description = f"Labels merged with one in another case ({examples})"
        findings.add("labels_respelled", sum(respelled.values()), description)

        distinct_targets = np.zeros((len(self.names), len(labels)), dtype=np.float32)
        for code, names in enumerate(self.names):
            distinct_targets[code, [outputs[name] for name in names]] = 1
        return distinct_targets[self.codes]

    def _refuse_scores(self, names: Sequence[str]) -> None:
        values = np.array([_number(name) for name in names])
        values = np.unique(values[np.isfinite(values)])
        is_mostly_numbers = 2 * len(values) > len(names)
        has_fractions = (values % 1 != 0).any()
        are_many = len(values) > MOST_FRACTIONAL_CLASSES or len(values) > max(5, len(self.cells) / 2)
        if is_mostly_numbers and has_fractions and are_many:
            low, high = np.quantile(values, [1 / 3, 2 / 3])
            raise UserError(
                f"{self.cells.name!r} holds scores, not classes: it has {len(values):,} different numbers, "
                f"from {values[0]:g} to {values[-1]:g}. Cut them into classes with data.bins, such as "
                f"[{low:.3g}, {high:.3g}]. If each number is a class, list them in data.classes."
            )


def in_numeric_order(labels: Sequence[str]) -> tuple[str, ...]:
    """Sorted if all are numbers, and otherwise as they are."""
    if not all(map(_NUMBER.fullmatch, labels)):
        return tuple(labels)
    return tuple(sorted(labels, key=lambda label: (float(label), label)))


def scale_steps(labels: Sequence[str], findings: Findings) -> tuple[str, ...]:
    """Numbers in their order, with the steps between them that nobody chose, so that distances are right.

    >>> scale_steps(["1", "2", "5"], Findings()), scale_steps(["0", "25", "75"], Findings())
    (('1', '2', '3', '4', '5'), ('0', '25', '50', '75'))
    """
    cure = "List the steps in data.classes, from the lowest to the highest."
    if not all(map(_NUMBER.fullmatch, labels)):
        raise UserError(f"data.ordinal needs the order of the labels {', '.join(labels[:10])}. {cure}")
    chosen = {Fraction(label): label for label in reversed(labels)}
    if len(chosen) < 2:
        return tuple(labels)
    lowest = min(chosen)
    span = max(chosen) - lowest
    denominator = math.lcm(*(value.denominator for value in chosen))
    common_step = Fraction(math.gcd(*(int((value - lowest) * denominator) for value in chosen)), denominator)
    for step in (Fraction(1), common_step) if denominator == 1 else (common_step,):
        count = int(span / step) + 1
        if count <= 2 * len(chosen):
            values = [lowest + step * number for number in range(count)]
            steps = tuple(chosen.get(value) or cell_text(float(value)) for value in values)
            added = ", ".join([label for label in steps if label not in labels][:10])
            findings.add("steps_not_chosen", count - len(chosen), f"Steps that nobody chose, kept ({added})")
            return steps
    raise UserError(
        f"The labels {', '.join(labels[:10])} are not evenly spaced, as the steps of a scale are. {cure} "
        "If one means that there is no label, list it in data.no_label."
    )


def _number(text: str) -> float:
    try:
        return float(unicodedata.normalize("NFKC", text).replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return np.nan


def _names_in(cell: str, separator: str | None) -> list[str]:
    if separator is None:
        return [cell] if cell else []
    nested = parse_nested(cell)
    if isinstance(nested, dict) and len(nested) == 1:
        [nested] = nested.values()  # Label Studio writes several choices as {"choices": [...]}.
    if isinstance(nested, list):
        parts = [cell_text(item) for item in flat_items(nested)]
    elif cell.startswith("[") and cell.endswith("]"):
        parts = [part.strip(" '\"") for part in cell[1:-1].split(separator)]
    else:
        parts = cell.split(separator)
    return [part.strip() for part in parts if part.strip()]


def _doubtful(names: Sequence[str]) -> list[str]:
    """Marks for a missing value, and words among labels that are mostly numbers."""
    written_as_numbers = {label_key(name) for name in names if _NUMBER.fullmatch(plain_spelling(name))}
    words = {label_key(name) for name in names if not _NUMBER.fullmatch(label_key(name))}
    strays = words if len(words) < len(written_as_numbers) else set()
    return [name for name in names if label_key(name) in strays or _MISSING.fullmatch(name)]
