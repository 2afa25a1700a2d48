"""What stands out on two data maps: rows that moved more than seeds move them, and doubtful labels."""

import math
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from rashomon.statistics.verdict import MIN_SEEDS, variance_of_mean

MIN_PERMUTATIONS = 256
MAX_PERMUTATIONS = 2048
PERMUTATIONS_AT_A_TIME = 32
RESOLUTION = 1e-3
"""Changes well under this are not findings, however steady."""
DOUBTFUL_SHARE = 0.1


def movement_q_values(a: np.ndarray, b: np.ndarray, alpha: float) -> np.ndarray:
    """For each row of (seeds, measures, rows) arrays, the least false-discovery rate at which it moved.

    This is a permutation test: whole seeds are reassigned to the two models at random. That keeps the skew of
    bounded measures, the ties of correctness, and the shift that a seed gives all rows at once.
    """
    rows = a.shape[2]
    if min(len(a), len(b)) < MIN_SEEDS:
        return np.ones(rows)

    from scipy.stats import false_discovery_control  # Half a second to import.

    # One order for the two models, so that swapping them changes nothing.
    first, second = sorted((a, b), key=lambda side: (len(side), side.sum(axis=2).tolist()))
    pooled = np.concatenate([first, second], dtype=np.float32)
    pooled -= pooled.mean(axis=0)
    # No permutation changes this scale. Its floor keeps rows that happen to be steady from outranking others.
    variance = pooled.var(axis=0)
    pooled /= np.sqrt(variance + np.median(variance, axis=1, keepdims=True) / 4 + RESOLUTION**2)

    def largest_change(assignments: np.ndarray) -> np.ndarray:
        """(assignments, rows): the largest of a row's standardised changes, over the measures."""
        return np.abs(np.tensordot(assignments, pooled, 1)).max(axis=1)

    most = int(np.clip(10 / alpha, MIN_PERMUTATIONS, MAX_PERMUTATIONS))
    assignments = _assignments(len(first), len(second), most)
    observed = largest_change(assignments[:1])[0]
    order = np.argsort(observed)
    bars = observed[order] - 1e-4  # A tie counts, whatever the rounding.
    as_large = np.zeros(rows)
    for start in range(0, len(assignments), PERMUTATIONS_AT_A_TIME):
        by_chance = np.sort(largest_change(assignments[start : start + PERMUTATIONS_AT_A_TIME]), axis=None)
        as_large[order] += len(by_chance) - np.searchsorted(by_chance, bars)
    return np.asarray(false_discovery_control(as_large / (len(assignments) * rows)))


def seed_noise(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each measure of (seeds, measures, rows) arrays, the change that seeds give one row in twenty."""
    errors = np.sqrt(variance_of_mean(a)[0] + variance_of_mean(b)[0])  # (measures, rows)
    # A chance change is a row's error times a normal deviate. Cross 200 typical values of each.
    shares = (np.arange(200) + 0.5) / 200
    typical_errors = np.quantile(errors, shares, axis=1, method="inverted_cdf")  # (200, measures)
    deviates = ndtri(0.5 + shares / 2)
    changes = typical_errors[:, None, :] * deviates[None, :, None]
    return np.quantile(changes, 0.95, axis=(0, 1))


def doubtful_labels(confidence: np.ndarray, correctness: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which gold labels every model gets wrong in most epochs, and trusts far less than others of their kind.

    Models are unsure of all examples of a rare label, so each is judged only against those of its own label.

    Args:
        confidence: (models, gold labels), the mean probability over epochs.
        correctness: (models, gold labels), the share of epochs in which it was predicted.
        labels: (gold labels,) whole numbers that say which label each one is.
    """
    least_trusted = np.zeros(confidence.shape, bool)
    for label in np.unique(labels):
        own = confidence[:, labels == label]
        least_trusted[:, labels == label] = own < np.quantile(own, DOUBTFUL_SHARE, axis=1, keepdims=True)
    return np.asarray((least_trusted & (correctness < 0.5)).all(axis=0))


def _assignments(first: int, second: int, most: int) -> np.ndarray:
    """(assignments, seeds): 1 for the seeds that go to the first model. The true assignment comes first."""
    seeds = np.arange(first + second)
    if math.comb(len(seeds), first) <= most:
        return np.array([np.isin(seeds, chosen) for chosen in combinations(seeds, first)], np.float32)
    assignments = np.tile(seeds < first, (most, 1)).astype(np.float32)
    assignments[1:] = np.random.default_rng(0).permuted(assignments[1:], axis=1)
    return assignments
