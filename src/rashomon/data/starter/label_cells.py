"""What the cells of a label column are: classes, lists, vectors, steps of a scale, or scores."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.labels import numbers
from rashomon.data.starter.columns import MOST_CLASSES, Column
from rashomon.data.starter.draft import Draft

MOST_STEPS = 11
"""A longer scale is offered bins, and fractions with more values are scores."""

_SCALE_WORDS = {"rating", "score", "star", "severity", "likert", "grade", "level", "intensity"}
_MISSING_MARKS = {"-", "--", "?", "skip", "skipped", "unlabeled", "unlabelled"}
_BIT = r"(?:[01](?:\.0*)?|true|false)"


def list_keys(column: Column) -> dict[str, Any]:
    """The keys for a column whose cells hold several labels, or a 0/1 vector. Empty for any other."""
    cells = column.distinct.str.lower()
    are_vectors = cells.str.fullmatch(rf"\[\s*(?:{_BIT}[,\s]*){{2,}}\]").all()
    if are_vectors and cells.str.count(_BIT).nunique() == 1:
        is_one_hot = (cells.str.count("1|true") == 1).all()
        return {"label_encoding": "one_hot" if is_one_hot else "multi_hot"}
    if column.lists and all(len(items) == 1 for items in column.lists):
        return {"responses": column.name}  # Some tools put even a single class into a list.
    mark = separator(column)
    return {"label_separator": mark} if mark else {}


def separator(column: Column) -> str | None:
    """What stands between the labels in a cell, if some cells hold several that recur."""
    if column.is_numeric and not column.distinct.str.fullmatch(r"\d+(,\d+)*").all():
        return None
    cells = column.distinct.head(5000)
    is_list = cells.str.fullmatch(r'(?s)\[.*\]|\{"choices":.*\}')
    most_labels = max(MOST_CLASSES, len(column.cells) // 100)
    for mark in "," if is_list.any() else ";|,#":
        joined = cells[cells.str.contains(mark, regex=False) | is_list]
        names = listed_labels(joined, mark)
        # A mark inside one class's name is no separator: the parts must also occur alone.
        occur_alone = len(names & set(column.distinct)) >= len(names) / 2
        stands_between = joined.str.strip(f" {mark}").str.contains(mark, regex=False).any()  # Not in `C#`.
        if 0 < len(names) <= most_labels and (is_list.any() or (occur_alone and stands_between)):
            return mark
    return None


def listed_labels(cells: Iterable[str], mark: str) -> set[str]:
    """All the labels that the cells list, with `mark` between them."""
    return {name.strip(" []'\"") for cell in cells for name in cell.split(mark)}


def find_missing_marks(draft: Draft, column: Column) -> None:
    """Some corpora mark a row that has no label, as SNLI does with `-`, or with -1 beside 0, 1 and 2."""
    marks: list[str | int] = [cell for cell in column.distinct if cell.casefold() in _MISSING_MARKS]
    if "+" in column.values:
        return  # `-` is then its opposite.
    # Beside only 0 and 1, or beside -2, the number is more likely a step of a scale.
    if {"-1", "0", "1", "2"} <= column.values and "-2" not in column.values:
        marks.append(-1)
    if marks:
        reason = f"{' and '.join(map(repr, marks))} may be a class, or may mark the rows that have no label"
        draft.doubt("no_label", reason, [{"no_label": marks}, {"no_label": None}])


def settle_numbers(draft: Draft, column: Column, texts: pd.Series) -> None:
    """Numbers may be classes, the steps of a scale, or scores that need bins."""
    scores = numbers(column.cells)
    steps = np.unique(scores.dropna())
    are_whole = all(re.fullmatch(r"-?\d+", value) for value in column.values)
    if not are_whole and len(steps) > MOST_STEPS:
        choices: list[dict[str, Any]] = [
            {"bins": _cut_points(scores, 2)},
            {"bins": _cut_points(scores, 3), "ordinal": True},
        ]
        draft.doubt("bins", f"{column.name!r} holds scores, not classes, so it needs cut points", choices)
        return

    is_named_as_scale = bool(set(column.words) & _SCALE_WORDS)
    if len(steps) > 2 and (is_named_as_scale or _neighbours_are_confused(scores, texts)):
        draft.settle("ordinal", True, "the numbers look like steps of a scale; remove this if they are not")
        if len(steps) > MOST_STEPS:
            draft.suggest("bins", _cut_points(scores, 3), f"turns the {len(steps)} steps into a few classes")
        return

    if len(steps) > 2:
        draft.suggest("ordinal", True, "if the numbers are steps of a scale")
    if steps[0] == -1:
        draft.suggest("no_label", [-1], "if that number marks a row without a label")
    draft.suggest("label_names", "names.txt", "names for the numbers 0, 1 and so on: a file or a list")


def _cut_points(scores: pd.Series, bins: int) -> list[float]:
    """Those that make the bins about equally full."""
    quantiles = scores.quantile(np.arange(1, bins) / bins)
    return sorted({float(f"{cut:.3g}") for cut in quantiles})


def _neighbours_are_confused(scores: pd.Series, texts: pd.Series) -> bool:
    """On a scale, two people who differ on one text are closer than two who differ on different texts."""
    table = pd.DataFrame({"text": texts, "score": scores}).dropna()
    gaps_on_one_text = table.groupby("text")["score"].diff().abs()
    gaps_on_any_texts = table["score"].sample(frac=1, random_state=0).diff().abs()
    near = gaps_on_one_text[gaps_on_one_text > 0]
    far = gaps_on_any_texts[gaps_on_any_texts > 0]
    # Among classes with no order the two means are equal, give or take chance.
    return len(near) >= 100 and near.mean() < 0.88 * far.mean()
