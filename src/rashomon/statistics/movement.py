"""Which rows of a map moved by more than seeds move them. Arrays are (seeds, measures, rows)."""

import math
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from rashomon.statistics.multiplicity import benjamini_hochberg
from rashomon.statistics.seed_test import MIN_SEEDS, variance_of_mean

MIN_DEALS, MAX_DEALS = 256, 2048
RESOLUTION = 1e-3
"""Changes well under this are not findings, however steady."""
BLOCK = 32


def q_values(a: np.ndarray, b: np.ndarray, alpha: float) -> np.ndarray:
    """For each row, the least false-discovery rate at which it counts as moved.

    The null distribution comes from dealing whole seeds to the two sides at random. That keeps the skew of
    bounded measures, the ties of correctness, and the shift that a seed gives all rows at once.
    """
    if min(len(a), len(b)) < MIN_SEEDS:
        return np.ones(a.shape[2])
    a, b = sorted(
        (a, b), key=lambda side: (len(side), side.sum(axis=2).tolist())
    )  # Swapping changes nothing.
    pooled = np.concatenate([a, b], dtype=np.float32)
    pooled -= pooled.mean(axis=0)
    # No deal changes this scale. Its floor keeps rows that happen to be steady from outranking large changes.
    variance = pooled.var(axis=0)
    pooled /= np.sqrt(variance + np.median(variance, axis=1, keepdims=True) / 4 + RESOLUTION**2)

    def statistics(deals: np.ndarray) -> np.ndarray:
        return np.abs(np.tensordot(deals, pooled, 1)).max(axis=1)

    deals = _deals(len(a), len(b), int(np.clip(10 / alpha, MIN_DEALS, MAX_DEALS)))
    observed = statistics(deals[:1])[0]
    order = np.argsort(observed)
    bars, reached = observed[order] - 1e-4, np.zeros(len(order))  # A tie counts, whatever the rounding.
    for start in range(0, len(deals), BLOCK):
        null = np.sort(statistics(deals[start : start + BLOCK]), axis=None)
        reached[order] += len(null) - np.searchsorted(null, bars)
    return benjamini_hochberg(reached / (len(deals) * len(order)))


def seed_noise(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each measure, the size of change that seeds alone would give one row in twenty."""
    errors = np.sqrt(variance_of_mean(a)[0] + variance_of_mean(b)[0])
    grid = (np.arange(200) + 0.5) / 200
    typical = np.quantile(errors, grid, axis=1, method="inverted_cdf")
    return np.quantile(typical[:, None] * ndtri(0.5 + grid / 2)[:, None], 0.95, axis=(0, 1))


def _deals(a: int, b: int, most: int) -> np.ndarray:
    """(deals, seeds): 1 for the seeds dealt to the first side. The true deal comes first."""
    if math.comb(a + b, a) <= most:
        hands = combinations(range(a + b), a)
        return np.array([np.isin(np.arange(a + b), hand) for hand in hands], np.float32)
    deals = np.tile(np.arange(a + b) < a, (most, 1)).astype(np.float32)
    deals[1:] = np.random.default_rng(0).permuted(deals[1:], axis=1)
    return deals
