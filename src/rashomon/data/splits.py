"""Dividing rows between splits. Only their content and the seed decide, never their order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rashomon.data.findings import refuse
from rashomon.data.grouping import joined_groups
from rashomon.data.identity import stable_hash
from rashomon.data.seen import one_form
from rashomon.spec.records import SPLITS

_ALIASES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


def split_name(name: str) -> str | None:
    name = _ALIASES.get(name.lower(), name.lower())
    return name if name in SPLITS else None


def given_splits(cells: pd.Series) -> pd.Series:
    names = cells.map({cell: split_name(cell) for cell in cells.unique()})
    refuse(cells, names.isna(), "{} is not a split. Write train, validation or test.")
    return names


def divide(
    rows: pd.DataFrame, targets: np.ndarray, by_annotator: bool, ratios: Sequence[float], seed: int
) -> np.ndarray:
    """Each row's split. A unit stays together: an annotator's ratings of one text, or else a joined group."""
    strata = rows["annotator"] if by_annotator else pd.Series("", rows.index)
    units = one_form(rows["text"]) if by_annotator else joined_groups(rows)
    stratum, names = pd.factorize(strata)
    order = pd.Series(_draws(seed, strata.tolist(), units.tolist()))
    rank = order.groupby(stratum).rank(method="dense")
    # A random offset rounds without bias, so annotators with one or two ratings fill every split too.
    offset = _draws(seed, names.tolist()) / 2**64
    position = (rank - 1 + offset[stratum]) / rank.groupby(stratum).transform("max")
    bounds = np.cumsum(ratios)[:-1] / sum(ratios)
    split = np.searchsorted(bounds, position, side="right")
    unit = pd.factorize(order, sort=True)[0]
    return np.array(SPLITS, dtype=object)[_with_every_label(split, unit, targets > 0)]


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
    home = np.empty(len(sizes), dtype=int)
    home[unit] = split
    carriers = np.stack([has[home == number].sum(axis=0) for number in range(len(SPLITS))])
    enough = has.sum(axis=0) >= len(splits)
    useful = np.flatnonzero(has[:, enough & (carriers[splits] == 0).any(axis=0)].any(axis=1))

    def best_move(to: int) -> int | None:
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


def _draws(seed: int, *columns: list[str]) -> np.ndarray:
    hashes = b"".join(stable_hash(str(seed), *parts) for parts in zip(*columns, strict=True))
    return np.frombuffer(hashes, "<u8")
