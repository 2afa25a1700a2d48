"""Dividing rows between splits. Only their content and the seed decide, never their order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rashomon.data.findings import refuse
from rashomon.data.identity import stable_hash
from rashomon.spec.records import SPLITS

_ALIASES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


def split_name(name: str) -> str | None:
    name = _ALIASES.get(name.lower(), name.lower())
    return name if name in SPLITS else None


def given_splits(cells: pd.Series) -> pd.Series:
    names = cells.map({cell: split_name(cell) for cell in cells.unique()})
    refuse(cells, names.isna(), "{} is not a split. Write train, validation or test.")
    return names


def divide(rows: pd.DataFrame, by_annotator: bool, ratios: Sequence[float], seed: int) -> np.ndarray:
    """Each row's split. An annotator's ratings of one text stay together, or else a group's rows do."""
    strata = rows["annotator"] if by_annotator else pd.Series("", rows.index)
    units = rows["text" if by_annotator else "group"]
    stratum, names = pd.factorize(strata)
    order = pd.Series(_draws(seed, strata.tolist(), units.tolist()))
    rank = order.groupby(stratum).rank(method="dense")
    # A random offset rounds without bias, so annotators with one or two ratings fill every split too.
    offset = _draws(seed, names.tolist()) / 2**64
    position = (rank - 1 + offset[stratum]) / rank.groupby(stratum).transform("max")
    bounds = np.cumsum(ratios)[:-1] / sum(ratios)
    return np.array(SPLITS, dtype=object)[np.searchsorted(bounds, position, side="right")]


def _draws(seed: int, *columns: list[str]) -> np.ndarray:
    hashes = b"".join(stable_hash(str(seed), *parts) for parts in zip(*columns, strict=True))
    return np.frombuffer(hashes, "<u8")
