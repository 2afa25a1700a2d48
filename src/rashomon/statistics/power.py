"""What a comparison could have found, and how many seeds would find what it saw."""

import numpy as np
from scipy.special import ndtri, stdtrit

from rashomon.spec.recipe import MAX_SEEDS
from rashomon.statistics.bootstrap import Resampling
from rashomon.statistics.seed_test import MIN_SEEDS, satterthwaite, variance_of_mean

POWER = 0.8


def detectable(a: np.ndarray, b: np.ndarray, resampling: Resampling, alpha: float) -> float:
    """The smallest true difference that both tests would find four times in five."""
    error, freedom = satterthwaite(variance_of_mean(a), variance_of_mean(b))
    return float(_reach(error, freedom, resampling.draws.std(), alpha))


def seeds_needed(a: np.ndarray, b: np.ndarray, resampling: Resampling, alpha: float) -> int | None:
    """The fewest seeds a side at which the observed difference would be detectable, if any."""
    seeds = np.arange(max(min(len(a), len(b)) + 1, MIN_SEEDS), MAX_SEEDS + 1)
    seed_error = np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / seeds)
    shrinking = max(resampling.draws.var() - resampling.text_variance, 0) * 2 / (1 / len(a) + 1 / len(b))
    bootstrap_error = np.sqrt(resampling.text_variance + shrinking / seeds)
    enough = seeds[_reach(seed_error, 2 * seeds - 2, bootstrap_error, alpha) < abs(b.mean() - a.mean())]
    return int(enough[0]) if len(enough) else None


def _reach(seed_error: np.ndarray, freedom: np.ndarray, error: np.ndarray, alpha: float) -> np.ndarray:
    by_seeds = (stdtrit(freedom, 1 - alpha / 2) + stdtrit(freedom, POWER)) * seed_error
    return np.maximum(by_seeds, (ndtri(1 - alpha / 2) + ndtri(POWER)) * error)
