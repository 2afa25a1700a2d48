"""What a column's name and its cells say about it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from rashomon.data.labels import label_key
from rashomon.data.readers.headers import fold
from rashomon.data.readers.nesting import parse_nested
from rashomon.data.splits import split_name

MOST_CLASSES = 50
"""A column with more values than this is not taken for labels, unless its name says so."""

TEXT_WORDS = {"text", "sentence", "comment", "review", "tweet", "message", "content", "body", "utterance"}
TEXT_WORDS |= {"post", "request", "document", "headline", "sms"}
PERSON_WORDS = {"annotator", "rater", "worker", "coder", "labeler", "labeller", "judge", "turk", "turker"}
PERSON_WORDS |= {"participant", "respondent", "contributor"}
VAGUE_PERSON_WORDS = {"user", "reviewer", "subject", "session", "person"}
"""These may as well name a text's author."""
RATING_WORDS = {"rating", "score", "annotation", "vote", "judgment", "judgement", "response", "answer"}

_ENDINGS_OF_NAMES = {"id", "name", "no", "number", "code", "email"}
_BOOKKEEPING_WORDS = {
    "id",
    "uid",
    "guid",
    "index",
    "idx",
    "hash",
    "url",
    "unnamed",
    "parse",
    "total",
    "count",
}
_BOOKKEEPING_WORDS |= {"time", "date", "timestamp", "year", "second", "duration", "at", "by", "turn"}
_BOOKKEEPING_WORDS |= {"status", "fold", "batch", "confidence", "cancelled", "skipped", "unclear", "flag"}
_REFUSALS = {"reject", "rejected", "ignore", "ignored", "discarded", "skipped", "cancelled"}
_NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?"
_DATE_OR_ADDRESS = r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}\b|\w{3} \w{3} \d\d \d\d:|https?://\S+$"


def words_of(name: str) -> list[str]:
    """`WorkerIds2` gives `worker` and `id`: a name's words, with no case, digits or plural."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = re.findall(r"[^\W\d]+", fold(spaced))
    return [re.sub(r"(?<=\w[^siu])s$", "", word) for word in words]


def names_people(name: str, vocabulary: Collection[str] = PERSON_WORDS) -> bool:
    """True of `annotator` and `WorkerId`, and not of `annotator_age` or `targets_a_migrant_worker`."""
    words = words_of(name.rpartition(".")[2])
    if words[-2:] == ["completed", "by"]:
        return True
    while words and words[-1] in _ENDINGS_OF_NAMES:
        words.pop()
    return 1 <= len(words) <= 2 and words[-1].removesuffix("id") in vocabulary


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pd.Series

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)

    @property
    def last_word(self) -> str:
        return self.words[-1] if self.words else ""

    @cached_property
    def distinct(self) -> pd.Series:
        """Its different cells, but for the empty one."""
        return pd.Series(self.cells[self.cells != ""].unique(), dtype="str")

    @cached_property
    def values(self) -> set[str]:
        """The same with one spelling for each, so that `TRUE` and `1.0` are both `1`."""
        return set(map(label_key, self.distinct))

    @cached_property
    def filled(self) -> float:
        return float((self.cells != "").mean())

    def _share(self, pattern: str) -> float:
        """Of the distinct cells, those that start with the pattern."""
        return float(self.distinct.str.match(pattern).mean()) if len(self.distinct) else 0.0

    @cached_property
    def is_numeric(self) -> bool:
        return self._share(f"{_NUMBER}$") == 1

    @cached_property
    def is_binary(self) -> bool:
        return len(self.distinct) <= 6 and bool(self.values) and self.values <= {"0", "1"}

    @cached_property
    def holds_lists(self) -> bool:
        return self._share(r"(?s)\[.*\]$") == 1

    @cached_property
    def holds_objects(self) -> bool:
        """Its keys are then columns of their own."""
        return self._share(r'\[*\{"') == 1

    @cached_property
    def lists(self) -> list[list[Any]] | None:
        """Each row's list, if every cell is empty or a list."""
        if not self.holds_lists:
            return None
        parsed: dict[str, Any] = {cell: parse_nested(cell) for cell in self.distinct} | {"": []}
        lists = [parsed[cell] for cell in self.cells]
        return lists if None not in lists else None

    @cached_property
    def is_prose(self) -> bool:
        """Whether its cells read like sentences, in a script with spaces or without."""
        if (
            len(self.distinct) < 2
            or self.is_numeric
            or self._share(rf'\[.*\]$|\{{"|{_DATE_OR_ADDRESS}') > 0.5
        ):
            return False
        has_words = self.distinct.str.count(" ").mean() >= 2
        is_unspaced = self._share(r".*[^\x00-\u052f]") > 0.5 and self.distinct.str.len().mean() >= 6
        return bool(has_words or is_unspaced)

    @property
    def has_few_values(self) -> bool:
        """From 2 to `MOST_CLASSES`, which recur."""
        most = min(MOST_CLASSES, (self.cells != "").sum() // 2)
        return len(self.distinct) <= 4 * MOST_CLASSES and 1 < len(self.values) <= most

    @property
    def is_bookkeeping(self) -> bool:
        """Ids, times and the like, which are neither texts nor labels."""
        return self.last_word in _BOOKKEEPING_WORDS or self._share(_DATE_OR_ADDRESS) > 0.5

    @property
    def names_splits(self) -> bool:
        return 1 < len(self.distinct) < 10 and all(map(split_name, self.distinct))

    @property
    def refusals(self) -> list[str]:
        """Its values that say that a row was rejected or skipped."""
        if len(self.distinct) > 5:
            return []
        return [cell for cell in self.distinct if cell.casefold() in _REFUSALS]

    def is_constant_within(self, groups: pd.Series) -> bool:
        """Whether it has one value for each text, say, as far as groups with several rows can show."""
        is_filled = (self.cells != "").to_numpy()
        by_group = self.cells[is_filled].groupby(groups.to_numpy()[is_filled]).agg(["size", "nunique"])
        telling = by_group[by_group["size"] > 1]
        # A few exceptions are allowed: people mistype their age, and one text is posted in two places.
        return len(telling) > 1 and (telling["nunique"] == 1).mean() >= 0.98


def profile(cells: pd.DataFrame) -> dict[str, Column]:
    """The columns that hold anything."""
    cells = cells.reset_index(drop=True)
    return {name: Column(name, cells[name]) for name in cells if (cells[name] != "").any()}


def are_alike(family: Sequence[Column]) -> bool:
    """Whether the columns draw on one set of labels."""
    if len(family) < 2 or any(column.is_prose and not column.has_few_values for column in family):
        return False
    stacked = Column("", pd.concat([column.cells for column in family], ignore_index=True))
    widest = max(len(column.distinct) for column in family)
    return stacked.has_few_values and widest > len(stacked.values) / 2


def without_partial_keys(columns: dict[str, Column]) -> dict[str, Column]:
    """Label Studio writes one label plainly and several as an object, whose key misses the former."""
    mixed = [
        f"{name}."
        for name, column in columns.items()
        if column.distinct.str.startswith("{").nunique() == 2  # Some cells are objects, and some are not.
    ]
    return {name: column for name, column in columns.items() if not name.startswith(tuple(mixed))}
