"""The Multi-Bootstrap (Sellam et al., 2022): seeds and groups of examples, resampled together."""

import math
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rashomon.statistics.seed_test import DECIMALS

MIN_GROUPS = 10
"""Resampling fewer says nothing about other texts."""
MIN_DRAWS, MAX_DRAWS = 2_000, 20_000
CHUNK_DRAWS, CHUNK_NUMBERS = 128, 8_000_000

Scorer = Callable[[np.ndarray], np.ndarray]
"""From summed counts (..., kinds, labels) to scores (..., outcomes)."""


@dataclass(frozen=True, eq=False)
class Tally:
    """One model's counts, summed within each group."""

    matrix: sparse.csc_array
    """(seeds * kinds * labels, groups). Whole numbers, so sums are exact in any order."""
    totals: np.ndarray
    """(seeds, kinds, labels)."""


@dataclass(frozen=True, eq=False)
class Resampling:
    """One outcome's differences, B minus A."""

    draws: np.ndarray
    text_variance: float
    """The part of their variance that no number of seeds would remove."""

    @property
    def p_value(self) -> float:
        rarer_side = min(np.count_nonzero(self.draws <= 0), np.count_nonzero(self.draws >= 0))
        return min(1.0, 2 * (int(rarer_side) + 1) / (len(self.draws) + 1))

    def interval(self, alpha: float) -> tuple[float, float]:
        """The percentile interval, which leaves out 0 exactly when the p value is at most alpha."""
        ordered, tail = np.sort(self.draws), max(int(alpha / 2 * (len(self.draws) + 1)), 1)
        return float(ordered[tail - 1]), float(ordered[-tail])


def draws_for(family: int, alpha: float) -> int:
    """Enough that the least p value is half of Holm's strictest level."""
    return min(max(math.ceil(4 * family / alpha), MIN_DRAWS), MAX_DRAWS)


def tally(counts: Iterable[np.ndarray], groups: np.ndarray) -> Tally:
    """From each seed's (n, kinds, labels) booleans, and each row's group as a number from 0."""
    blocks, totals = [], []
    for seed in counts:
        row, column = np.divmod(np.flatnonzero(seed), seed[0].size)
        entries = np.ones(len(row), np.float32), (column.astype(np.int32), groups[row].astype(np.int32))
        blocks.append(sparse.csr_array(entries, shape=(seed[0].size, groups.max() + 1)))
        totals.append(np.bincount(column, minlength=seed[0].size).reshape(seed.shape[1:]))
    return Tally(sparse.vstack(blocks).tocsc(), np.array(totals))


def multi_bootstrap(a: Tally, b: Tally, score: Scorer, draws: int) -> list[Resampling]:
    """Each draw scores both models on the same groups, and averages a resample of each one's seeds."""
    groups, texts = a.matrix.shape[1], np.random.default_rng(0)
    chunk = int(np.clip(CHUNK_NUMBERS // max(*a.matrix.shape, *b.matrix.shape), 1, CHUNK_DRAWS))
    models = [_Model(side, score, draws) for side in (a, b)]
    both, texts_only = np.empty((2, draws, models[0].observed.shape[1]))
    for start in range(0, draws, chunk):
        these = slice(start, min(start + chunk, draws))
        weights = np.ascontiguousarray(_resample(texts, these.stop - start, groups).T)
        (a_both, a_texts), (b_both, b_texts) = (model.means(weights, these) for model in models)
        both[these], texts_only[these] = b_both - a_both, b_texts - a_texts
    floor = (texts_only.var(axis=0) - (models[0].scatter + models[1].scatter) / draws).clip(min=0)
    return [Resampling(*outcome) for outcome in zip(both.round(DECIMALS).T, floor.tolist(), strict=True)]


class _Model:
    def __init__(self, counts: Tally, score: Scorer, draws: int) -> None:
        self.counts, self.score, self.observed = counts, score, score(counts.totals)
        # Seeded by the model's own counts, so that it gets the same draws whether it is A or B.
        rng = np.random.default_rng([zlib.crc32(counts.totals.tobytes()), 1])
        self.seed_weights = _resample(rng, draws, len(counts.totals)).astype(np.float64)
        self.scatter = np.zeros(self.observed.shape[1])
        """Summed over draws: the variance that seeds' disagreement on single texts adds to their mean."""

    def means(self, weights: np.ndarray, draws: slice) -> tuple[np.ndarray, np.ndarray]:
        """(draws, outcomes), over resampled seeds and over all seeds, given (groups, draws) weights."""
        totals = (self.counts.matrix @ weights).T.reshape(-1, *self.counts.totals.shape)
        scores, seeds = self.score(totals.astype(np.float64)), len(self.observed)
        self.scatter += (scores - self.observed).var(axis=1).sum(axis=0) / max(seeds - 1, 1)
        return np.einsum("ds,dso->do", self.seed_weights[draws], scores) / seeds, scores.mean(axis=1)


def _resample(rng: np.random.Generator, draws: int, size: int) -> np.ndarray:
    """(draws, size): how often each item is taken when `size` are drawn with replacement."""
    taken = np.empty((draws, size), np.float32)
    for row, items in zip(taken, rng.integers(size, size=(draws, size)), strict=True):
        row[:] = np.bincount(items, minlength=size)
    return taken
