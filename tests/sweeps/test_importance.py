"""Importance, on effects that are planted."""

from dataclasses import replace

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution

from benchmarks.importance import F1, PLANTED, SPACE, simulated_sweep
from rashomon.spec.trials import Trial
from rashomon.sweeps.importance import importances

RANGES = {key: FloatDistribution(-1, 1) for key in "abc"}


def trials_of(scores, **values):
    return [
        Trial(number, "COMPLETE", {key: column[number] for key, column in values.items()}, score, (score,))
        for number, score in enumerate(scores)
    ]


@pytest.mark.parametrize("planted", ["upsampling.factor", "train.learning_rate"])
def test_a_lone_effect_comes_first_in_sweeps_by_the_real_sampler(planted):
    charts = [importances(simulated_sweep(PLANTED[planted], 20, seed), SPACE, F1) for seed in range(10)]
    assert sum(list(chart)[:1] == [planted] for chart in charts) >= 8


def test_shares_are_those_of_the_variance():
    generator = np.random.default_rng(0)
    a, c = generator.uniform(-1, 1, (2, 2000))
    loss = generator.choice(["bce", "f1"], 2000)
    # The variances are 6, 3 and 1: that of a uniform variable's square is 4/45, and a fair coin's 1/4.
    scores = -np.sqrt(6 * 45 / 4) * a**2 + np.sqrt(3 * 4) * (loss == "f1") + generator.normal(size=2000)
    space = {"c": RANGES["c"], "loss": CategoricalDistribution(["bce", "f1"]), "a": RANGES["a"]}
    found = importances(trials_of(scores, a=a, c=c, loss=loss), space, F1)
    assert list(found) == ["a", "loss"]
    assert found == pytest.approx({"a": 0.6, "loss": 0.3}, abs=0.03)


def test_a_parameter_that_only_goes_with_the_cause_gets_no_share():
    a, wobble, c, noise = np.random.default_rng(0).uniform(-1, 1, (4, 40))
    assert list(importances(trials_of(a + noise / 10, a=a, b=a + wobble / 3, c=c), RANGES, F1)) == ["a"]


def test_noise_with_collapsed_trials_seldom_gets_a_chart():
    generator, drawn = np.random.default_rng(0), 0
    for _ in range(200):
        a, b, c = generator.uniform(-1, 1, (3, 20))
        scores = np.where(generator.random(20) < 0.1, 0.2, generator.normal(0.6, 0.01, 20))
        drawn += bool(importances(trials_of(scores, a=a, b=b, c=c), RANGES, F1))
    assert drawn <= 18  # 5% of 200, and 2.5 standard deviations.


def test_nothing_is_said_of_fewer_than_ten_scores_however_plain_the_effect():
    a, b, c = np.random.default_rng(0).uniform(-1, 1, (3, 10))
    *nine, last = trials_of(a, a=a, b=b, c=c)
    assert importances([*nine, last], RANGES, F1) == pytest.approx({"a": 1.0})
    for other in (replace(last, same_as=0), replace(last, state="FAIL", value=None)):
        assert importances([*nine, other], RANGES, F1) is None


def test_equal_scores_and_a_parameter_that_never_changed_explain_nothing():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 12))
    assert importances(trials_of([0.3] * 12, a=a, b=b, c=[0.0] * 12), RANGES, F1) == {}
    assert list(importances(trials_of(a, a=a, b=b, c=[0.0] * 12), RANGES, F1)) == ["a"]
