"""Small, seeded runs of the worlds that `benchmarks/simulation.py` measures at length."""

import numpy as np
import pytest

from benchmarks.simulation import annotator_findings, plainly_better, simulate, verdicts_of
from benchmarks.worlds import FINDS_MORE, PRECISE, Calibrated, Crowd, People, World, noisy_labels
from rashomon.statistics.annotators import annotator_tests, q_values
from rashomon.statistics.maps import doubtful_labels


@pytest.mark.parametrize(
    "world",
    [
        World("few texts", texts=50),
        World("grouped texts", texts=20, ratings=5, seeds=4),
        World("one run", texts=50, one_run="both", metric="cross_entropy"),
    ],
    ids=lambda world: world.name,
)
def test_equal_models_are_told_apart_about_one_time_in_twenty(world):
    found, _ = verdicts_of(world, simulate(world, 1000, seed=0))
    assert 0.02 < np.mean(found != 0) < 0.07


def test_seeds_that_miss_a_recipes_failed_runs_seldom_win_without_a_caution():
    world = World("skewed", texts=50, seed_noise=0.5, skewed="b")
    batches = simulate(world, 1000, seed=0)
    assert np.mean(verdicts_of(world, batches)[0] > 0) > 0.035
    assert plainly_better(world, batches) <= 0.035


def test_a_model_is_not_called_better_calibrated_only_because_it_is_surer():
    world = Calibrated("calibrated", metric="calibration_error", shares=(0.5, 0.5))
    batches = simulate(world, 100, seed=0)
    assert batches[0].difference.mean() < -0.03  # Noise alone makes B look three points better.
    assert np.mean(verdicts_of(world, batches)[0] > 0) <= 0.035


def test_two_who_lose_on_many_ratings_lead_a_crowd_with_two_ratings_each():
    crowd = Crowd("", (People(2, 300, recall_b=(0.55, 0.55)), People(500, 2), People(30, 30)))
    q = q_values(annotator_tests(crowd.measure(np.random.default_rng(0))).p_values, 0.05)
    assert set(np.argsort(q)[:2]) == {0, 1}
    assert (q[:2] < 0.05).all() and np.isnan(q[2:502]).all()


def test_a_large_gain_on_ten_ratings_is_found_for_many_and_rarely_for_the_wrong_people():
    crowd = Crowd("", (People(20, 10, recall_a=(0.5, 0.5), recall_b=(0.93, 0.93)), People(10, 10)))
    rng = np.random.default_rng(0)
    false, power = np.mean([annotator_findings(crowd, rng) for _ in range(20)], axis=0)
    assert false <= 0.05 and power > 0.45


def test_trading_precision_for_recall_at_equal_f1_seldom_makes_anybody_a_winner_or_loser():
    crowd = Crowd("", (People(50, 30, 0.15, PRECISE, FINDS_MORE),))
    rng = np.random.default_rng(1)
    assert not crowd.truth.any()
    assert np.mean([annotator_findings(crowd, rng)[0] for _ in range(80)]) <= 0.05


def test_planted_wrong_labels_are_found_in_the_commonest_class_as_in_the_rarest():
    confidence, correctness, labels, is_wrong = noisy_labels(np.random.default_rng(1))
    flagged = doubtful_labels(confidence, correctness, labels)
    for label in range(3):
        assert flagged[is_wrong & (labels == label)].mean() > 0.6
        assert flagged[~is_wrong & (labels == label)].mean() < 0.07
