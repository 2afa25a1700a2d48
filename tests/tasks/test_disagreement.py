"""LeWiDi's scores, against worked values, SciPy, and trying every prediction."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from rashomon.tasks import Answers, make_task
from rashomon.tasks.disagreement import median_cumulative_shares, median_shares

SCALE = make_task("ordinal", ("low", "middle", "high"))
ONE_HOT = np.eye(3)


def test_each_text_counts_once_however_many_ratings_it_has():
    gold, predicted, texts = [0, 0, 2, 1], [0, 1, 0, 1], np.array([7, 7, 7, 3])
    scores = SCALE.score(Answers(ONE_HOT[gold], ONE_HOT[predicted], texts=texts))
    assert scores["error_rate"] == pytest.approx((2 / 3 + 0) / 2)
    assert scores["absolute_distance"] == pytest.approx((1 / 3 + 0) / 2)
    assert scores["manhattan"] == pytest.approx((2 / 3 + 0) / 2)
    assert scores["wasserstein"] == pytest.approx(wasserstein_distance(gold[:3], predicted[:3]) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_no_shares_have_a_smaller_expected_distance_than_the_median_ones(seed):
    annotators = 4
    probabilities = np.random.default_rng(seed).dirichlet([0.7] * 3, annotators)
    outcomes = np.array(list(product(range(3), repeat=annotators)))
    chances = probabilities[np.arange(annotators), outcomes].prod(axis=1)
    shares = ONE_HOT[outcomes].mean(axis=1)
    one_text = np.zeros(annotators, dtype=int)

    def expected_distance(prediction, observed):
        return chances @ np.abs(observed - prediction).sum(axis=1)

    for predict, observed in ((median_shares, shares), (median_cumulative_shares, shares.cumsum(axis=1))):
        (ours,) = predict(probabilities, one_text)
        least = min(expected_distance(candidate, observed) for candidate in observed)
        assert expected_distance(ours, observed) == pytest.approx(least)


def test_a_texts_shares_do_not_depend_on_other_texts_or_on_the_order_of_rows():
    rng = np.random.default_rng(0)
    texts = rng.permutation(np.repeat(np.arange(6), [1, 2, 2, 5, 3, 5]))
    probabilities = rng.dirichlet([1] * 3, len(texts))
    for predict in (median_shares, median_cumulative_shares):
        alone = [predict(probabilities[texts == text], texts[texts == text] * 0)[0] for text in range(6)]
        np.testing.assert_allclose(predict(probabilities, texts), alone)


@pytest.mark.parametrize(("headline", "answer"), [(None, "middle"), ("error_rate", "low"), ("f1", "low")])
def test_an_ordinal_model_answers_with_the_class_that_its_headline_rewards(headline, answer):
    task = make_task("ordinal", SCALE.labels, headline)
    assert task.names(task.decide(np.array([[0.4, 0.25, 0.35]]))) == [answer]


def test_scores_for_disagreement_are_left_out_where_no_text_has_two_ratings():
    scores = make_task("multi_class", "abc").score(Answers(ONE_HOT, ONE_HOT, texts=np.arange(3)))
    assert list(scores) == ["f1", "accuracy"]
