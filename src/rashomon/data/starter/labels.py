"""Which columns hold the labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.labels import label_key, numbers
from rashomon.data.limits import MAX_LABELS
from rashomon.data.starter.columns import MOST_CLASSES, Column, are_alike, words_of
from rashomon.data.starter.draft import Draft
from rashomon.data.starter.label_cells import find_missing_marks, list_keys, separator, settle_numbers
from rashomon.spec.errors import UserError

LABEL_WORDS = {"label", "class", "gold", "choice", "hatespeech"}
_TASK_WORDS = {"sentiment", "rating", "emotion", "stance", "intent", "polarity"}
_TASK_NAMES = {"target", "annotation", "accept"}
"""These count only as a whole name: `who_target` is something else."""
_HINT_WORDS = {"category", "score", "answer", "tag", "topic", "type", "star"}
_TRUTH_WORDS = {"gold", "true", "correct", "corrected", "human", "final", "majority"}
_MACHINE_WORDS = {"pred", "predicted", "prediction", "model", "auto", "gpt", "chatgpt", "llm", "bert"}
_MACHINE_WORDS |= {"suggested", "suggestion", "silver", "pseudo", "weak"}


class _Naming(IntEnum):
    """How strongly a column's name says that it holds the labels."""

    NONE = 0
    HINT = 1
    """As `category` does. It comes first among the choices, but may as well describe the text."""
    TASK = 2
    """As `sentiment` does. From here on, the one strongest name settles the matter."""
    LABEL_WORD = 3
    """As `tone_label` does."""
    EXACT = 4
    """As `label` and `gold_label` do."""


@dataclass(frozen=True)
class _Reading:
    """One way to get labels from the table."""

    keys: dict[str, Any]
    """The keys of `data` that express it, `label` first."""
    columns: Sequence[Column]
    reason: str
    naming: _Naming = _Naming.NONE
    is_doubtful: bool = False
    """Not to be settled on, even if it is the only one."""


def find_labels(
    draft: Draft, free: dict[str, Column], texts: pd.Series, annotators: pd.Series | None
) -> None:
    if "label" in draft.settled:  # Reshaping made the column.
        readings = [_one_column(free[draft.settled["label"]])]
    else:
        candidates = _without_traits_and_summaries(
            list(filter(_could_be_labels, free.values())), texts, annotators
        )
        candidates = [column for column in candidates if not _has_words_elsewhere(column, candidates)]
        readings = sorted(_readings(candidates, free), key=lambda reading: -reading.naming)
    if not readings:
        raise UserError(
            f"No column of {draft.training_file} looks like labels, with 2 to {MOST_CLASSES} values that "
            "recur. Name that column `label`."
        )

    best, *others = readings
    has_rival = bool(others) and (best.naming < _Naming.TASK or others[0].naming == best.naming)
    if has_rival or best.is_doubtful:
        draft.doubt("label", "the labels can be read in several ways", [each.keys for each in readings])
    else:
        readings = [best]
        for key, value in best.keys.items():
            if key not in draft.settled:
                draft.settle(key, value, best.reason if key == "label" else "guessed from the cells")
        if list(best.keys) == ["label"] and len(best.columns) == 1:
            find_missing_marks(draft, best.columns[0])
            if best.columns[0].is_numeric:
                settle_numbers(draft, best.columns[0], texts)
    for reading in readings:
        for column in reading.columns:
            free.pop(column.name, None)


def _naming(column: Column) -> _Naming:
    if column.name.lower() in ("label", "labels"):
        return _Naming.EXACT
    words = [word for word in column.words if word not in ("id", "name", "text")] or [""]
    last = words[-1]
    if last not in LABEL_WORDS | _TASK_WORDS and " ".join(words) not in _TASK_NAMES:
        return _Naming.HINT if last in _HINT_WORDS else _Naming.NONE

    # A model's guesses are named like labels. So are the answers to a crowd's few test questions.
    if _MACHINE_WORDS.intersection(words) or column.filled < 0.5:
        return _Naming.HINT
    if last == "class":
        # The word has everyday meanings too, as in `travel_class`, or a shop's `Class Name`.
        own_words = set(words_of(column.name.rpartition(".")[2])) - {"class", "id", "name"}
        return _Naming.TASK if own_words <= _TRUTH_WORDS | _TASK_WORDS | _TASK_NAMES else _Naming.HINT
    if last == "label" and len(words) == 2 and words[0] in _TRUTH_WORDS:
        return _Naming.EXACT
    return _Naming.LABEL_WORD if last in LABEL_WORDS else _Naming.TASK


def _could_be_labels(column: Column) -> bool:
    values = len(column.distinct)
    recur = values <= len(column.cells) / 2
    if values < 2 or column.holds_objects:
        return False
    if _naming(column) >= _Naming.TASK:
        return recur or column.last_word != "id"  # `annotation_id` numbers the rows.
    if column.is_bookkeeping:
        return False
    if _naming(column) == _Naming.HINT and (column.is_numeric or (recur and values <= MAX_LABELS)):
        return True
    return column.has_few_values or separator(column) is not None


def _without_traits_and_summaries(
    columns: list[Column], texts: pd.Series, annotators: pd.Series | None
) -> list[Column]:
    """A rating depends on both the annotator and the text."""
    if annotators is None:
        return columns
    columns = [
        column
        for column in columns
        if _naming(column) >= _Naming.LABEL_WORD or not column.is_constant_within(annotators)
    ]
    has_several_ratings = texts.duplicated().mean() >= 0.25
    personal = [column for column in columns if not column.is_constant_within(texts)]
    if not has_several_ratings or not personal:
        return columns

    # What all of a text's annotators share describes the text, or sums up their ratings.
    ratings_are_named = any(_naming(column) >= _Naming.TASK for column in personal)
    kept = []
    for column in columns:
        is_only_named_one = _naming(column) >= _Naming.LABEL_WORD and not ratings_are_named
        # A rare label is 0 for nearly every text, which only looks constant.
        may_be_rare_label = column.is_binary and any(
            other.is_binary and _family(other) == _family(column) for other in personal
        )
        if column in personal or is_only_named_one or may_be_rare_label:
            kept.append(column)
    return kept


def _has_words_elsewhere(column: Column, candidates: Sequence[Column]) -> bool:
    """Whether another column names this one's numbers, or runs of them, as `polite` names 15 to 25."""
    if not column.is_numeric or column.is_binary or _naming(column) >= _Naming.LABEL_WORD:
        return False
    order = np.argsort(numbers(column.cells).to_numpy(), kind="stable")
    for other in candidates:
        if not other.is_numeric and other.has_few_values and other.is_constant_within(column.cells):
            words = other.cells.to_numpy()[order]
            runs = 1 + (words[1:] != words[:-1]).sum()
            if runs <= len(other.distinct):
                return True
    return False


def _readings(candidates: Sequence[Column], table: Mapping[str, Column]) -> list[_Reading]:
    """Groups of 0/1 columns, classes before multi-label ones, and then each other column alone."""
    groups = _groups_of_0_and_1(candidates)
    readings = [_columns_of_0_and_1(group, table) for group in groups]
    readings.sort(key=lambda reading: reading.keys.get("label_encoding") != "one_hot")
    alone = [column for column in candidates if not any(column in group for group in groups)]
    if len(groups) == 1 and readings[0].is_doubtful:
        alone += groups[0]
    readings += [_one_column(column) for column in alone]

    # Columns named for people, such as `ann` and `bob`, use the same labels and mostly agree.
    names = [column.name for column in alone]
    if "label" not in table and are_alike(alone) and _agree(alone):
        readings.insert(0, _Reading({"label": "label", "wide": {"label": names}}, alone, reason=""))
    return readings


def _one_column(column: Column) -> _Reading:
    naming = _naming(column)
    reason = "guessed from its name" if naming else "the only column that could hold labels"
    return _Reading({"label": column.name, **list_keys(column)}, [column], reason, naming)


def _family(column: Column) -> str:
    """`type` for `type.racist`, and `is_abuse` for `is_abuse.-1`."""
    mark = next((mark for mark in ".:_" if mark in column.name), None)
    return column.name.rpartition(mark)[0] if mark else ""


def _groups_of_0_and_1(candidates: Sequence[Column]) -> list[list[Column]]:
    """The 0/1 columns by the start of their names, or all together if their names share little."""
    binary = [column for column in candidates if column.is_binary and _naming(column) < _Naming.EXACT]
    by_family = defaultdict(list)
    for column in binary:
        by_family[_family(column)].append(column)
    families = [family for stem, family in by_family.items() if stem and len(family) > 1]
    # One shared word may be chance, as in `toxic`, `insult`, `identity_hate`, `identity_attack`.
    are_deliberate = len(families) > 1 and sum(map(len, families)) >= len(binary) / 2
    if are_deliberate or any(_is_one_hot(family) or _starts_with_label(family) for family in families):
        return families
    return [binary] if len(binary) > 1 else []


def _columns_of_0_and_1(columns: Sequence[Column], table: Mapping[str, Column]) -> _Reading:
    keys: dict[str, Any] = {"label": [column.name for column in columns]}
    used = list(columns)
    outer = _family(columns[0])
    if outer in table and keys["label"] == [name for name in table if name.startswith(f"{outer}.")]:
        # They are all the keys of one object. Read as that, the labels are named by the keys alone.
        keys = {"label": outer, "label_encoding": "multi_hot"}
        used.append(table[outer])
    naming = _Naming.LABEL_WORD if _starts_with_label(columns) else _Naming.NONE
    if _is_one_hot(columns):
        return _Reading(keys | {"label_encoding": "one_hot"}, used, "each row marks exactly one", naming)

    # They may instead be one label among flags such as `is_reply`, or annotators who mostly agree.
    flags = [column for column in columns if column.words[:1] in (["is"], ["has"])]
    has_odd_one = 0 < len(flags) < len(columns) or any(_naming(c) >= _Naming.TASK for c in columns)
    is_doubtful = _agree(columns) or (not naming and (len(columns) == 2 or has_odd_one))
    return _Reading(keys, used, "these hold only 0 and 1, so a text may have several", naming, is_doubtful)


def _starts_with_label(columns: Sequence[Column]) -> bool:
    return all(column.words[:1] in (["label"], ["class"]) for column in columns)


def _is_one_hot(columns: Sequence[Column]) -> bool:
    marks = sum(numbers(column.cells).fillna(0) for column in columns)
    return bool(np.all(marks == 1))


def _agree(columns: Sequence[Column]) -> bool:
    """Whether each column agrees with the first well beyond chance: Cohen's kappa is over 0.3."""
    for column in columns[1:]:
        in_both = (columns[0].cells != "") & (column.cells != "")
        first = columns[0].cells[in_both].map(label_key)
        other = column.cells[in_both].map(label_key)
        by_chance = (first.value_counts(normalize=True) * other.value_counts(normalize=True)).sum()
        beyond_chance = (first == other).mean() - by_chance
        if not beyond_chance > 0.3 * (1 - by_chance):
            return False
    return True
