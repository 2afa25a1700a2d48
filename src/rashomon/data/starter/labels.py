"""Which columns hold the labels, and what kind of label they are."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.labels import label_key, numbers
from rashomon.data.starter.columns import MOST_CLASSES, Column, are_alike
from rashomon.data.starter.draft import Draft
from rashomon.spec.errors import UserError

LABEL_WORDS = {"label", "class", "gold", "choice", "hatespeech"}
"""A column with such a name holds the labels."""
_TASK_WORDS = {"sentiment", "rating", "emotion", "stance", "intent", "polarity", "target", "annotation"}
"""So does one with such a name, unless there is one of the former."""
_HINTS = {"category", "score", "answer", "tag", "topic", "type", "star"}
"""These put a column first among the choices, but settle nothing: they may describe the text as well."""
_SCALE_WORDS = {"rating", "score", "star", "severity", "likert", "grade", "level", "intensity"}
_MOST_STEPS = 11


@dataclass(frozen=True)
class _Reading:
    """One way to get labels from the table."""

    columns: Sequence[Column]
    reason: str
    rank: int = 0
    """How strongly its name says "label": 3, 2 and 1 for the three sets of words above."""
    keys: dict[str, Any] = field(default_factory=dict)
    is_doubtful: bool = False
    """Not to be settled on, even if it is the only one."""

    @property
    def choice(self) -> dict[str, Any]:
        names = [column.name for column in self.columns]
        return {"label": names[0] if len(names) == 1 else names, **self.keys}


def find_labels(
    draft: Draft, free: dict[str, Column], texts: pd.Series, annotators: pd.Series | None
) -> None:
    if "label" in draft.settled:
        if column := free.pop(draft.settled["label"], None):
            _settle_kind(draft, column, texts)
        return

    readings = _readings(_candidates(list(free.values()), texts, annotators))
    readings = [_as_one_object(reading, free) for reading in readings]
    if not readings:
        raise UserError(
            f"No column of {draft.training_file} looks like labels, with 2 to {MOST_CLASSES} values that "
            "recur. Name that column `label`."
        )
    readings.sort(key=lambda reading: -reading.rank)
    best = readings[0]
    has_rival = len(readings) > 1 and (best.rank < 2 or readings[1].rank == best.rank)
    if has_rival or best.is_doubtful:
        draft.doubt("label", "the labels can be read in several ways", [each.choice for each in readings])
        chosen = [column for reading in readings if len(reading.columns) > 1 for column in reading.columns]
    else:
        for key, value in best.choice.items():
            draft.settle(key, value, best.reason if key == "label" else "")
        if len(best.columns) == 1 and not best.keys:
            _settle_kind(draft, best.columns[0], texts)
        chosen = [c for c in free.values() if c in best.columns or _family(c) == best.choice["label"]]
    for column in chosen:
        free.pop(column.name, None)


def _rank(column: Column) -> int:
    words = [word for word in column.words if word not in ("id", "name", "text")]
    for rank, vocabulary in ((3, LABEL_WORDS), (2, _TASK_WORDS), (1, _HINTS)):
        if words and words[-1] in vocabulary:
            # `label` itself comes before `predicted_label` and `label_text`.
            return 4 if column.words == ["label"] and column.name.isalpha() else rank
    return 0


def _candidates(columns: Sequence[Column], texts: pd.Series, annotators: pd.Series | None) -> list[Column]:
    candidates = []
    for column in columns:
        is_row_id = column.last_word == "id" and len(column.distinct) > len(column.cells) / 2
        is_named = _rank(column) >= 2 and len(column.distinct) > 1 and not is_row_id
        could_be = column.has_few_values or _separator(column) or (_rank(column) and column.is_numeric)
        holds_objects = column.distinct.str.match(r'\[*\{"').all()
        if not holds_objects and (is_named or (could_be and not column.is_bookkeeping)):
            candidates.append(column)

    if annotators is not None:
        # What never changes for an annotator is a trait of theirs.
        candidates = [c for c in candidates if _rank(c) >= 3 or not c.is_constant_within(annotators)]
    if annotators is not None and texts.duplicated().mean() >= 0.25:
        # What all of a text's annotators share describes the text, or sums their ratings up.
        personal = [column for column in candidates if not column.is_constant_within(texts)]
        is_summary = any(_rank(column) >= 2 for column in personal)
        named = [] if is_summary else [column for column in candidates if _rank(column) >= 3]
        rare_labels = [column for column in candidates if column.is_binary and _family(column)]
        if personal:
            candidates = [c for c in candidates if c in personal or c in named or c in rare_labels]
    return [column for column in candidates if not _is_named_by_another(column, candidates)]


def _is_named_by_another(column: Column, candidates: Sequence[Column]) -> bool:
    """Whether another column has words for this one's numbers, or for runs of them."""
    if not column.is_numeric or column.is_binary or _rank(column) >= 3:
        return False
    order = np.argsort(numbers(column.cells).to_numpy(), kind="stable")
    for other in candidates:
        if not other.is_numeric and other.has_few_values and other.is_constant_within(column.cells):
            in_order = other.cells.to_numpy()[order]
            if (in_order[1:] != in_order[:-1]).sum() < len(other.distinct):
                return True
    return False


def _family(column: Column) -> str:
    """`type` for `type.racist`, and `is_abuse` for `is_abuse.-1`."""
    mark = next((mark for mark in ".:_" if mark in column.name), None)
    return column.name.rpartition(mark)[0] if mark else ""


def _readings(candidates: Sequence[Column]) -> list[_Reading]:
    binary = [column for column in candidates if column.is_binary and _rank(column) < 4]
    families = defaultdict(list)
    for column in binary:
        families[_family(column)].append(column)
    groups = [family for stem, family in families.items() if stem and len(family) > 1]
    if sum(map(len, groups)) < len(binary) / 2 or (len(groups) == 1 and not _rank(groups[0][0])):
        # The shared words are chance, as in `toxic`, `severe_toxic`, `identity_hate`, `identity_attack`.
        groups = [binary] if len(binary) > 1 and not any(map(_is_one_hot, groups)) else groups

    readings = [_columns_of_0_and_1(group) for group in groups]
    readings.sort(key=lambda reading: "label_encoding" not in reading.keys)
    grouped = [column for group in groups for column in group]
    alone = [column for column in candidates if column not in grouped]
    for reading in list(readings):
        if reading.is_doubtful and len(groups) == 1:
            alone += reading.columns
    readings += [_Reading([column], _reason(column), _rank(column), _list_keys(column)) for column in alone]

    # Columns named for people, such as `alice` and `bob`, use the same labels and mostly agree.
    if len(alone) > 1 and are_alike(alone) and _agree(alone) and not any(c.name == "label" for c in alone):
        stacked = _Reading(
            [Column("label", alone[0].cells)], "", keys={"wide": {"label": [c.name for c in alone]}}
        )
        readings.insert(0, stacked)
    return readings


def _as_one_object(reading: _Reading, columns: Mapping[str, Column]) -> _Reading:
    """0/1 columns that are all the keys of one object are named by their keys alone, if that is read."""
    outer = _family(reading.columns[0])
    keys = [column for name, column in columns.items() if name.startswith(f"{outer}.")]
    if len(reading.columns) < 2 or outer not in columns or keys != list(reading.columns):
        return reading
    return replace(reading, columns=[columns[outer]], keys={"label_encoding": "multi_hot"} | reading.keys)


def _reason(column: Column) -> str:
    return (
        "guessed from its name" if _rank(column) else "the only column with few values that could be labels"
    )


def _columns_of_0_and_1(columns: Sequence[Column]) -> _Reading:
    rank = min(3 if {"label", "class"} & set(column.words[:1]) else 0 for column in columns)
    if _is_one_hot(columns):
        return _Reading(columns, "each row has exactly one 1 in these", rank, {"label_encoding": "one_hot"})
    # Two columns may be a label and a flag, and ones that nearly agree may be annotators.
    has_flags = 0 < sum(column.words[:1] in (["is"], ["has"]) for column in columns) < len(columns)
    is_doubtful = not rank and (len(columns) == 2 or has_flags or _agree(columns))
    is_doubtful = is_doubtful or any(_rank(column) >= 2 for column in columns if not rank)
    return _Reading(
        columns, "these hold only 0 and 1, so a text may have several", rank, is_doubtful=is_doubtful
    )


def _is_one_hot(columns: Sequence[Column]) -> bool:
    ones = sum(numbers(column.cells).fillna(0) for column in columns)
    return bool(np.all(ones == 1))


def _agree(columns: Sequence[Column]) -> bool:
    """Whether each column agrees with the first well beyond chance: Cohen's kappa is over 0.3."""
    first = columns[0].cells.map(label_key)
    for column in columns[1:]:
        both = (first != "") & (column.cells != "")
        one, other = first[both], column.cells[both].map(label_key)
        chance = (one.value_counts(normalize=True) * other.value_counts(normalize=True)).sum()
        if not (one == other).mean() - chance > 0.3 * (1 - chance):
            return False
    return True


def _list_keys(column: Column) -> dict[str, Any]:
    """The keys for a column whose cells hold several labels, or a 0/1 vector."""
    vectors = column.distinct.str.fullmatch(r"(?i)\[\s*(([01](\.0*)?|true|false)[,\s]*){2,}\]").all()
    if vectors and column.distinct.str.count(r"(?i)[01](\.0*)?|true|false").nunique() == 1:
        is_one_hot = (column.distinct.str.count(r"(?i)1|true") == 1).all()
        return {"label_encoding": "one_hot" if is_one_hot else "multi_hot"}
    separator = _separator(column)
    return {"label_separator": separator} if separator else {}


def _separator(column: Column) -> str | None:
    """What stands between the labels in a cell, if some cells hold several that recur."""
    if column.is_numeric and not column.distinct.str.fullmatch(r"\d+(,\d+)*").all():
        return None
    is_list = column.distinct.str.fullmatch(r'(?s)\[.*\]|\{"choices":.*\}')
    cells = column.distinct.head(5000)
    for mark in "," if is_list.any() else ";|,":
        joined = cells[cells.str.contains(mark, regex=False) | is_list]
        names = {name.strip(" []'\"") for cell in joined for name in cell.split(mark)}
        recur = 0 < len(names) <= max(MOST_CLASSES, len(column.cells) // 100)
        # A mark inside one class's name is no separator: the parts must also occur alone.
        if recur and (is_list.any() or 2 * len(names & set(column.distinct)) >= len(names)):
            return mark
    return None


def _settle_kind(draft: Draft, column: Column, texts: pd.Series) -> None:
    """Numbers may be classes, the steps of a scale, or scores that need bins."""
    if not column.is_numeric:
        for key, value in _list_keys(column).items():
            draft.settle(key, value, "guessed from the cells")
        return
    scores = numbers(column.cells)
    steps = np.unique(scores.dropna())
    is_whole = all(re.fullmatch(r"-?\d+", value) for value in column.values)
    if not is_whole and len(steps) > _MOST_STEPS:
        halves, thirds = (
            [round(float(cut), 3) for cut in scores.quantile(at).unique()] for at in ([0.5], [1 / 3, 2 / 3])
        )
        reason = f"{column.name!r} holds scores, not classes, so it needs cut points such as these quantiles"
        draft.doubt("bins", reason, [{"bins": halves}, {"bins": thirds, "ordinal": True}])
    elif len(steps) > 2 and (set(column.words) & _SCALE_WORDS or _neighbours_are_confused(scores, texts)):
        draft.settle("ordinal", True, "the numbers look like steps of a scale; remove this if they are not")
        if len(steps) > _MOST_STEPS:
            cuts = [float(cut) for cut in scores.quantile([1 / 3, 2 / 3]).unique()]
            draft.suggest("bins", cuts, f"turns the {len(steps)} steps into a few classes")
    else:
        if len(steps) > 2:
            draft.suggest("ordinal", True, "if the numbers are steps of a scale")
        if steps[0] == -1:
            draft.suggest("no_label", [-1], "if that number marks a row without a label")
        draft.suggest("label_names", "names.txt", "names for the numbers 0, 1 and so on: a file or a list")


def _neighbours_are_confused(scores: pd.Series, texts: pd.Series) -> bool:
    """On a scale, two people who differ on a text are closer than two who differ on different texts."""
    table = pd.DataFrame({"text": texts, "score": scores}).dropna()
    same_text = table.groupby("text")["score"].diff().abs()
    any_text = table["score"].sample(frac=1, random_state=0).diff().abs()
    near, far = same_text[same_text > 0], any_text[any_text > 0]
    return len(near) >= 100 and near.mean() < 0.88 * far.mean()
