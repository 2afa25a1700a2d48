import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rashomon.comparison.significance import Trial, differences, measure
from rashomon.statistics.bootstrap import draws_for
from rashomon.statistics.multiplicity import benjamini_hochberg, holm
from rashomon.statistics.seed_test import seed_test
from rashomon.tasks import make_task

TASK = make_task("multi_class", ("a", "b"))
BELL = stats.norm.ppf(np.linspace(0.05, 0.95, 10))


def accuracy(a_right, b_right, groups=None):
    """From (seeds, rows) booleans."""
    rows = len(a_right[0])
    a, b = (list(np.eye(2)[np.asarray(right, int)]) for right in (a_right, b_right))
    trial = Trial(TASK, np.eye(2)[np.ones(rows, int)], np.arange(rows) if groups is None else groups, a, b)
    [outcome] = measure(trial, lambda counts: trial.scores(counts)["accuracy"][..., None], 2000)
    return outcome


def judged(a_right, b_right):
    return differences({"accuracy": accuracy(a_right, b_right)}, 0.05)["accuracy"]


def coins(rate, seeds, rows=400, seed=0):
    return np.random.default_rng(seed).random((seeds, rows)) < rate


def test_normal_scores_get_scipys_t_test_with_an_unrounded_interval_and_a_signed_effect():
    a, b = 0.6 + 0.002 * BELL, 0.597 + 0.002 * BELL[1:-1]
    found, expected = seed_test(a, b, 0.05), stats.ttest_ind(b, a)
    assert (found.name, found.p_value) == ("t-test", pytest.approx(expected.pvalue))
    assert 2 * found.margin == pytest.approx(np.ptp(expected.confidence_interval()))
    assert found.effect_size == pytest.approx(expected.statistic * np.sqrt(1 / 10 + 1 / 8))


@pytest.mark.parametrize(
    ("b", "why"),
    [
        (np.append(0.61 + 0.002 * BELL[1:], 0.3), "Shapiro"),
        (0.61 + 0.05 * BELL, "Levene"),
        (np.full(10, 0.7), "same for every seed"),
        (np.array([0.61, 0.62, 0.63]), "fewer than 4"),
    ],
)
def test_other_scores_get_scipys_mann_whitney_and_the_reason(b, why):
    a = 0.6 + 0.002 * BELL
    found, expected = seed_test(a, b, 0.05), stats.mannwhitneyu(b, a)
    assert (found.name, found.p_value) == ("mann-whitney", pytest.approx(expected.pvalue))
    assert found.effect_size == pytest.approx(2 * expected.statistic / (len(a) * len(b)) - 1)
    assert why in found.why


def test_holm_gives_the_textbook_values():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_q_values_are_scipys(p):
    assert benjamini_hochberg(np.array(p)) == pytest.approx(stats.false_discovery_control(p))


def test_there_are_enough_draws_for_holm_to_reject_one_of_38_labels():
    assert 38 * 2 / (draws_for(38, 0.05) + 1) < 0.05


def test_with_steady_seeds_the_bootstrap_has_the_variance_of_a_paired_mean():
    a, b = coins(0.6, 2)
    resampling = accuracy([a] * 4, [b] * 4).resampling
    expected = np.var(b.astype(int) - a) / 400
    assert (resampling.draws.var(), resampling.text_variance) == pytest.approx((expected, expected), rel=0.1)


def test_with_like_texts_the_bootstrap_has_the_variance_of_a_mean_of_seeds():
    b = np.repeat([[True], [False]] * 4, 50, axis=1)
    resampling = accuracy(np.ones((8, 50)), b).resampling
    assert (resampling.draws.var(), resampling.text_variance) == pytest.approx((0.25 / 8, 0), rel=0.1)


def test_repeating_each_texts_rating_adds_no_certainty():
    a, b = coins(0.6, 4), coins(0.6, 4, seed=1)
    repeated = accuracy(a.repeat(5, axis=1), b.repeat(5, axis=1), np.arange(400).repeat(5))
    assert repeated.resampling.draws.std() == pytest.approx(accuracy(a, b).resampling.draws.std(), rel=0.1)


def test_a_steady_lead_on_a_few_texts_convinces_the_papers_test_but_not_the_verdict():
    a, b = np.arange(400) < 240, np.isin(np.arange(400), range(30, 274))  # B loses 30 texts and wins 34.
    found = judged([a] * 10, [b] * 10)
    assert found.difference == pytest.approx(0.01) and found.p_value < 0.001
    assert (found.verdict, found.seeds_needed) == ("inconclusive", None)


@pytest.mark.parametrize(("a_seeds", "b_seeds"), [(1, 1), (1, 10), (10, 2), (3, 3)])
def test_too_few_seeds_give_no_verdict_however_large_the_gain(a_seeds, b_seeds):
    found = judged([coins(0.3, 1)[0]] * a_seeds, [coins(0.9, 1)[0]] * b_seeds)
    assert (found.verdict, found.seeds_needed, found.probability_b_wins) == ("inconclusive", 4, 1)
    assert "at least 4 a side" in found.statement and "nan" not in repr(found)


def test_unequal_numbers_of_seeds_can_give_a_verdict():
    assert judged(coins(0.6, 4), coins(0.8, 9, seed=1)).verdict == "better"


def test_identical_constant_scores_are_called_identical():
    found = judged(np.ones((5, 50)), np.ones((5, 50)))
    assert (found.verdict, found.p_value, found.probability_b_wins) == ("inconclusive", 1, 0.5)
    assert "identical" in found.statement


def test_a_handful_of_texts_gives_no_verdict():
    found = judged(np.zeros((10, 5)), np.ones((10, 5)))
    assert (found.verdict, found.interval) == ("inconclusive", None)


def test_when_seeds_are_the_noise_power_is_the_t_tests():
    def model(mean):
        return np.arange(4000) < np.round(4000 * (mean + 0.05 * BELL / BELL.std(ddof=1)))[:, None]

    found = judged(model(0.6), model(0.625))
    # Cohen's tables: ten a side find d = 1.32 four times in five, and d = 0.5 takes 64.
    assert found.detectable == pytest.approx(1.32 * 0.05, rel=0.03)
    assert 64 <= found.seeds_needed <= 72
