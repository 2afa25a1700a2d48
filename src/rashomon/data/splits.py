"""Dividing rows between splits. Only their content and the seed decide, never their order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rashomon.data.findings import refuse
from rashomon.data.grouping import joined_groups
from rashomon.data.identity import stable_hash
from rashomon.data.labels import label_key
from rashomon.data.seen import one_form, text_numbers
from rashomon.spec.errors import UserError
from rashomon.spec.records import SPLITS

ADAPTATION = "adaptation"
"""Stands in for a split, for a held-out annotator's rating that a model may adapt to."""
UNUSED = "unused"
"""Stands in for a split, for a rating whose annotator and text are in different splits."""

_ALIASES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


def split_name(name: str) -> str | None:
    """The split that a name such as `Dev` stands for, if any."""
    name = _ALIASES.get(name.lower(), name.lower())
    return name if name in SPLITS else None


def given_splits(cells: pd.Series, split_values: Mapping[Any, Sequence[str]] | None = None) -> pd.Series:
    """Each row's split from a column, whose values are the splits' names unless `split_values` lists them."""
    listed: dict[str, str] = {}
    for split, values in (split_values or {}).items():
        for value in values:
            if listed.setdefault(label_key(value), split) != split:
                raise UserError(f"data.split_values puts {value!r} in two splits. Keep it in one.")
    names = cells.map({cell: listed.get(label_key(cell)) or split_name(cell) for cell in cells.unique()})
    problem = (
        "{} is not a split. Write train, validation or test, or say in data.split_values which split it "
        "belongs to, or leave its rows out with data.drop."
    )
    refuse(cells, names.isna(), problem)
    return names.astype("str")


def divide(
    rows: pd.DataFrame, targets: np.ndarray, by_annotator: bool, ratios: Sequence[float], seed: int
) -> np.ndarray:
    """(rows,): each row's split.

    Args:
        rows: With the columns `text`, `annotator` and `group`.
        targets: (rows, labels), by which each split gets every label where that is possible.
        by_annotator: Divide each annotator's texts on their own, instead of whole joined groups.
        ratios: The relative sizes of the splits. With two, there is no test split.
        seed: Seeds the shuffle.
    """
    # A unit is what stays together, and a stratum is a set of units that is divided on its own.
    strata = rows["annotator"] if by_annotator else pd.Series("", rows.index)
    units = one_form(rows["text"]) if by_annotator else joined_groups(rows)
    draws = seeded_draws(seed, strata, units)
    split_numbers = _deal(draws, strata, ratios, seed)
    unit_numbers = pd.factorize(draws, sort=True)[0]
    return np.array(SPLITS, dtype=object)[_with_every_label(split_numbers, unit_numbers, targets > 0)]


def hold_out_annotators(
    rows: pd.DataFrame, text_splits: np.ndarray, ratios: Sequence[float], seed: int
) -> np.ndarray:
    """(rows,): each row's split, once annotators are divided as well as texts.

    A rating is in a split if both its text and its annotator are. A held-out annotator's ratings of
    training texts are for `ADAPTATION`, and all others are `UNUSED`.
    """
    if not (text_splits == "test").any():
        ratios = ratios[:2]
    people = rows["annotator"]
    if people.nunique() < len(ratios):
        raise UserError(
            f"data.split: new_annotators needs an annotator for each of the {len(ratios)} splits, and the "
            f"data has {people.nunique()}. Use `split: text`."
        )
    draws = seeded_draws(seed, pd.Series("annotators", rows.index), people)
    split_numbers = _deal(draws, pd.Series("", rows.index), ratios, seed)
    # With three or four people, rounding can leave a split without anybody.
    person_numbers = pd.factorize(draws, sort=True)[0]
    for number in range(len(ratios)):
        if not (split_numbers == number).any():
            people_in_split = np.bincount(split_numbers[np.unique(person_numbers, return_index=True)[1]])
            spare_person = person_numbers[split_numbers == people_in_split.argmax()].max()
            split_numbers[person_numbers == spare_person] = number
    annotator_splits = np.array(SPLITS, dtype=object)[split_numbers]

    splits = np.where(annotator_splits == text_splits, text_splits, UNUSED)
    # Given splits may share a text, so a training text can be a held-out one too.
    texts = text_numbers(rows["text"])
    is_held_out_text = np.isin(texts, texts[text_splits != "train"])
    splits[(annotator_splits != "train") & ~is_held_out_text] = ADAPTATION
    return splits


def in_sample(units: pd.Series, size: int, seed: int) -> np.ndarray:
    """(rows,) booleans: the row's text or group is among `size` that are drawn at random."""
    draws = seeded_draws(seed, pd.Series("sample", units.index), units)
    return np.isin(draws, np.unique(draws)[:size])


def seeded_draws(seed: int, *columns: pd.Series) -> np.ndarray:
    """(rows,) uint64: a random number that depends only on the seed and on each row's cells."""
    # Rows repeat, so each distinct one is hashed once.
    distinct_row = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column)
        distinct_row = pd.factorize(distinct_row * len(distinct) + codes)[0]
    first_rows = np.unique(distinct_row, return_index=True)[1]
    cells = zip(*(column.iloc[first_rows].tolist() for column in columns), strict=True)
    hashes = b"".join([stable_hash(str(seed), *row) for row in cells])
    return np.frombuffer(hashes, "<u8")[distinct_row]


def _deal(draws: np.ndarray, strata: pd.Series, ratios: Sequence[float], seed: int) -> np.ndarray:
    """(rows,): each row's split by number. Each stratum's units are cut by the ratios, in order of draw."""
    stratum, stratum_names = pd.factorize(strata)
    rank = pd.Series(draws).groupby(stratum).rank(method="dense")
    units_in_stratum = rank.groupby(stratum).transform("max")
    # A random offset rounds without bias, so annotators with one or two ratings fill every split too.
    offset = seeded_draws(seed, pd.Series(stratum_names)) / 2**64
    position = (rank - 1 + offset[stratum]) / units_in_stratum
    bounds = np.cumsum(ratios)[:-1] / sum(ratios)
    return np.searchsorted(bounds, position, side="right")


def _with_every_label(split: np.ndarray, unit: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Moves one unit into a split for each label that it lacks, if the label has a unit for every split.

    `split` and `unit` are a number for each row, units in shuffled order; `present` is (rows, labels).
    """
    splits = np.unique(split)
    if all(present[split == number].any(axis=0).all() for number in splits):
        return split
    sizes = np.bincount(unit)
    has = np.zeros((len(sizes), present.shape[1]), dtype=bool)  # (units, labels)
    row, label = np.nonzero(present)
    has[unit[row], label] = True
    home = np.empty(len(sizes), dtype=int)  # (units,): each unit's split
    home[unit] = split
    # (splits, labels): how many units of each split have each label.
    carriers = np.stack([has[home == number].sum(axis=0) for number in range(len(SPLITS))])
    enough = has.sum(axis=0) >= len(splits)  # (labels,): the label has a unit for every split
    missing_somewhere = (carriers[splits] == 0).any(axis=0)
    useful = np.flatnonzero(has[:, enough & missing_somewhere].any(axis=1))

    def best_move(to: int) -> int | None:
        """The unit to move into a split, or None if no move helps without harm."""
        lacking = enough & (carriers[to] == 0)
        candidates = useful[has[useful][:, lacking].any(axis=1)]
        at_home = carriers[home[candidates]]  # (candidates, labels)
        is_last = has[candidates] & (at_home == 1)
        brings = has[candidates] & lacking
        # The last key decides first: the most labels brought, no rare label taken from its split, the
        # fewest rows, the split that can best spare them, and then the shuffle.
        keys = (
            candidates,
            -(at_home * brings).sum(axis=1),
            sizes[candidates],
            is_last.sum(axis=1),
            -brings.sum(axis=1),
        )
        ranked = np.lexsort(keys)
        harmless = ranked[~(is_last & enough).any(axis=1)[ranked]]
        return int(candidates[harmless[0]]) if len(harmless) else None

    # A move fills a gap and opens none, so this ends. It may also free a unit that an earlier split needs.
    moved = True
    while moved:
        moved = False
        for to in splits:
            while (chosen := best_move(to)) is not None:
                carriers[home[chosen]] -= has[chosen]
                carriers[to] += has[chosen]
                home[chosen] = to
                moved = True
    return home[unit]
