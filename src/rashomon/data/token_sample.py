"""Rows that stand for a large split when its token lengths are described.

Tokenising is most of the time that a large corpus takes to check. The longest texts are the ones that may
be truncated, so they are all taken, and the others are sampled.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rashomon.spec.records import Split

MOST_TEXTS = 20_000
"""A split with more is sampled."""
LONGEST_TEXTS = 3_000
SAMPLED_TEXTS = 5_000


@dataclass(frozen=True, eq=False)
class Stratum:
    split: Split
    weight: float
    """How many of the whole split's rows each of these stands for."""


def token_sample(split: Split) -> list[Stratum]:
    """The split itself, or else a seeded sample of its shorter texts and then all of its longest."""
    text_of_row, texts = pd.factorize(split.rows["text"])
    if len(texts) <= MOST_TEXTS:
        return [Stratum(split, 1)]
    by_length = np.argsort(texts.str.len(), kind="stable")
    shorter = by_length[:-LONGEST_TEXTS]
    is_longest = np.isin(text_of_row, by_length[-LONGEST_TEXTS:])
    is_sampled = np.isin(text_of_row, np.random.default_rng(0).choice(shorter, SAMPLED_TEXTS, replace=False))
    return [
        Stratum(_some_rows(split, is_sampled), weight=(~is_longest).sum() / is_sampled.sum()),
        Stratum(_some_rows(split, is_longest), weight=1),
    ]


def _some_rows(split: Split, chosen: np.ndarray) -> Split:
    targets = None if split.targets is None else split.targets[chosen]
    return Split(split.rows[chosen].reset_index(drop=True), targets, split.fingerprint)
