import numpy as np
import pytest
from scipy import stats

from rashomon.statistics.paper import paper_test, probability_of_winning

BELL = stats.norm.ppf(np.linspace(0.05, 0.95, 10))


def test_normal_scores_get_scipys_t_test_with_an_unrounded_interval_and_a_signed_effect():
    a, b = 0.6 + 0.002 * BELL, 0.597 + 0.002 * BELL[1:-1]
    found, expected = paper_test(a, b, 0.05), stats.ttest_ind(b, a)
    assert (found.name, found.p_value) == ("t-test", pytest.approx(expected.pvalue))
    assert 2 * found.margin == pytest.approx(np.ptp(expected.confidence_interval()))
    assert found.effect_size == pytest.approx(expected.statistic * np.sqrt(1 / 10 + 1 / 8))


@pytest.mark.parametrize(
    ("b", "reason"),
    [
        (np.append(0.61 + 0.002 * BELL[1:], 0.3), "not_normal"),
        (0.61 + 0.05 * BELL, "unequal_variance"),
        (np.full(10, 0.7), "one_constant"),
        (np.array([0.61, 0.62, 0.63]), "few_seeds"),
    ],
)
def test_other_scores_get_scipys_mann_whitney_and_the_reason(b, reason):
    a = 0.6 + 0.002 * BELL
    found, expected = paper_test(a, b, 0.05), stats.mannwhitneyu(b, a)
    assert (found.name, found.reason) == ("mann-whitney", reason)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.effect_size == pytest.approx(2 * expected.statistic / (len(a) * len(b)) - 1)


def test_a_tie_between_two_seeds_counts_as_half_a_win():
    assert probability_of_winning(np.array([0.5, 0.7]), np.array([0.7, 0.8])) == 3.5 / 4
