import numpy as np
import pytest
from scipy import stats

from rashomon.statistics.variance import measure
from rashomon.statistics.verdict import Advice, advise, directions, holm, t_tests
from rashomon.tasks import confusion, weighted_mean, weighted_terms

BELL = stats.norm.ppf(np.linspace(0.05, 0.95, 10))


def means(a, b, texts=None, parts=None):
    """From (seeds, rows) values."""
    texts = np.arange(len(a[0])) if texts is None else texts
    a, b = ([weighted_terms(np.asarray(seed, float)) for seed in side] for side in (a, b))
    return measure(a, b, lambda sums: weighted_mean(sums)[..., None], texts, parts)


def coins(rate, seeds, rows=400, seed=0):
    return np.random.default_rng(seed).random((seeds, rows)) < rate


def like_texts(scores, rows=50):
    """Seeds that differ from each other, on texts that do not."""
    return np.repeat(np.asarray(scores)[:, None], rows, axis=1)


def test_two_single_runs_get_scipys_paired_t_test():
    a, b = np.random.default_rng(0).uniform(size=(2, 60))
    tests, expected = t_tests(means([a], [b + 0.1])), stats.ttest_rel(b + 0.1, a)
    assert tests.p_values == pytest.approx([expected.pvalue])
    assert tests.intervals(0.05)[0] == pytest.approx(expected.confidence_interval())


def test_where_only_seeds_vary_it_is_welchs_t_test():
    a, b = 0.6 + 0.01 * BELL, 0.62 + 0.03 * BELL[2:-2]
    tests, expected = t_tests(means(like_texts(a), like_texts(b))), stats.ttest_ind(b, a, equal_var=False)
    assert tests.p_values == pytest.approx([expected.pvalue])
    assert tests.intervals(0.1)[0] == pytest.approx(expected.confidence_interval(0.9))


def test_a_seeds_luck_on_single_texts_is_counted_once():
    measured = means(coins(0.5, 40, 2000), coins(0.5, 40, 2000, seed=1))
    one_coin_run = 0.25 / 2000
    assert measured.luck_a == pytest.approx([one_coin_run], rel=0.02)
    assert measured.text_variance < 0.1 * 2 * one_coin_run / 40


def test_repeating_each_texts_rating_adds_no_certainty():
    a, b = coins(0.6, 4), coins(0.6, 4, seed=1)
    repeated = means(a.repeat(5, axis=1), b.repeat(5, axis=1), np.arange(400).repeat(5))
    assert t_tests(repeated).error == pytest.approx(t_tests(means(a, b)).error)


def test_each_part_is_measured_as_it_would_be_alone():
    a, b, parts = coins(0.6, 4), coins(0.7, 5, seed=1), np.arange(400) % 3 - 1
    together = t_tests(means(a, b, parts=parts)).p_values
    alone = [t_tests(means(a[:, parts == part], b[:, parts == part])).p_values[0] for part in (0, 1)]
    assert together == pytest.approx(alone, rel=1e-3)


def test_swapping_the_models_changes_the_sign_and_nothing_else():
    a, b = coins(0.6, 4), coins(0.63, 7, seed=1)
    forward, backward = t_tests(means(a, b)), t_tests(means(b, a))
    assert forward.p_values == backward.p_values
    assert (forward.intervals(0.05) == -backward.intervals(0.05)[:, ::-1]).all()


def test_a_label_that_falls_from_95_to_0_on_five_seeds_is_worse_among_twenty():
    rng = np.random.default_rng(0)
    gold = rng.random((400, 20)) < 0.2
    gold[:, 0] = np.arange(400) < 10

    def seeds(found):
        for _ in range(5):
            predicted = gold ^ (rng.random(gold.shape) < 0.05)
            predicted[:, 0] = np.arange(400) < found
            yield confusion.count(gold, predicted)

    measured = measure(seeds(9), seeds(0), confusion.f1, np.arange(400)).resting_on(gold.sum(axis=0))
    tests = t_tests(measured)
    assert measured.a[:, 0] == pytest.approx(18 / 19)
    assert directions(tests.difference, holm(tests.p_values), 0.05).tolist() == [-1] + [0] * 19


def test_a_fall_is_better_where_lower_is_better():
    differences, p_values = np.array([-0.1, 0.1, 0.1]), np.array([0.01, 0.01, 0.2])
    assert directions(differences, p_values, 0.05, sign=-1).tolist() == [1, -1, 0]


@pytest.mark.parametrize(("a_seeds", "b_seeds", "rows"), [(1, 2, 400), (10, 3, 400), (5, 5, 9)])
def test_too_few_seeds_or_texts_are_not_tested(a_seeds, b_seeds, rows):
    assert np.isnan(t_tests(means(coins(0.1, a_seeds, rows), coins(0.9, b_seeds, rows))).p_values).all()


def test_scores_that_never_vary_have_a_p_value_of_1():
    assert t_tests(means(np.ones((5, 50)), np.ones((5, 50)))).p_values == [1]


def test_holm_gives_the_textbook_values_and_ignores_what_was_not_tested():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


def test_when_seeds_are_the_noise_the_advice_is_cohens():
    spread = 0.05 * BELL / BELL.std(ddof=1)
    measured = means(like_texts(0.6 + spread), like_texts(0.625 + spread))
    # Cohen's tables: ten a side find d = 1.32 four times in five, and d = 0.5 takes 64.
    assert t_tests(measured).detectable(0.05) == pytest.approx([1.32 * 0.05], rel=0.01)
    assert advise(measured, 0.05) == Advice(seeds=64)


def test_a_steady_lead_on_a_few_texts_needs_more_texts_and_not_more_seeds():
    a, b = np.arange(400) < 240, np.isin(np.arange(400), range(30, 274))  # B loses 30 texts and wins 34.
    advice = advise(means([a] * 10, [b] * 10), 0.05)
    # McNemar's sample size: (1.96 + 0.84)^2 * 0.16 / 0.01^2.
    assert (advice.seeds, advice.texts) == (None, pytest.approx(12_550, rel=0.05))


def test_where_neither_seeds_nor_texts_would_do_alone_both_are_advised():
    shared = np.random.default_rng(0).normal(0, 0.4, 100)
    b = like_texts(0.01 + 0.05 * BELL, 100) + shared - shared.mean()
    advice = advise(means(like_texts(0.05 * BELL, 100), b), 0.05)
    assert advice.needs_both
    error = np.sqrt(2 * (0.05 * BELL).var(ddof=1) / advice.seeds + shared.var() / advice.texts)
    assert 0.01 / error == pytest.approx(2.8, rel=0.05)
