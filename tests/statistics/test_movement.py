import numpy as np
import pytest
from scipy.special import expit

from rashomon.statistics.maps import movement_q_values, seed_noise


def skewed(rng, seeds, shift=0.0):
    """Measures piled up near 1, with a luck that each seed shares among all its rows."""
    base = np.random.default_rng(0).normal(3, 2, (3, 500))
    return expit(base + shift + rng.normal(0, 0.3, (seeds, 1, 1)) + rng.normal(0, 0.5, (seeds, 3, 500)))


@pytest.mark.parametrize("seeds", [(4, 4), (4, 10), (10, 10)])
def test_seeds_of_one_model_seldom_move_anything_despite_skew_and_shared_luck(seeds):
    rng = np.random.default_rng(1)
    alarms = [(movement_q_values(*(skewed(rng, n) for n in seeds), 0.05) <= 0.05).any() for _ in range(100)]
    assert sum(alarms) <= 10  # A true rate of 5% exceeds this once in a hundred.


def test_rows_that_really_moved_are_found_with_few_false_ones():
    rng, real = np.random.default_rng(2), np.arange(500) < 100
    moved = movement_q_values(skewed(rng, 10), skewed(rng, 10, shift=-2.0 * real), 0.05) <= 0.05
    assert moved[real].mean() > 0.9 and (~real)[moved].mean() < 0.1


def test_noise_is_the_change_that_one_row_in_twenty_exceeds():
    rng = np.random.default_rng(3)
    a, b = rng.normal(0, rng.uniform(0.01, 0.1, 5000), (2, 10, 3, 5000))
    exceeding = np.abs(b.mean(axis=0) - a.mean(axis=0)) > seed_noise(a, b)[:, None]
    assert exceeding.mean() == pytest.approx(0.05, abs=0.01)
