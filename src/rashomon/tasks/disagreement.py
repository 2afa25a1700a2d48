"""Scores for how a text's annotators divide between the classes, as LeWiDi-2025 defines them.

A text's observed shares come from a handful of annotators. The prediction with the least expected distance
to them is therefore the median of the shares that those annotators could give, not their mean.

`texts` is (n,) throughout: each rating's text, numbered from 0 with no gaps.
"""

from collections.abc import Iterator

import numpy as np

from rashomon.tasks.metric import Answers, Metric, weighted_mean, weighted_terms
from rashomon.tasks.multi_class import KINDS
from rashomon.tasks.task import Task


def mean_over_texts(values: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """The terms of a mean of (n,) values in which each text counts once, however many ratings it has."""
    ratings = np.bincount(texts)
    return weighted_terms(values, 1 / ratings[texts])


def observed_shares(targets: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """(texts, classes): the share of each text's ratings that chose each class."""
    ratings = np.bincount(texts)
    votes = np.zeros((len(ratings), targets.shape[1]))
    np.add.at(votes, texts, targets)
    return votes / ratings[:, None]


def median_shares(probabilities: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """(texts, classes): the shares with the least expected Manhattan distance to the observed ones.

    Each class's own median would not add up to 1. So a text's votes are handed out one by one, each to the
    class that is likeliest to get at least one more than it has so far.
    """
    classes = probabilities.shape[1]
    shares = np.zeros((texts.max() + 1, classes))
    for numbers, chances in _by_number_of_ratings(probabilities, texts):
        ratings = chances.shape[1]
        at_least = _chance_of_at_least(chances).reshape(len(numbers), -1)  # (texts, classes * ratings)
        likeliest_votes = np.argsort(-at_least, axis=1, kind="stable")[:, :ratings]
        np.add.at(shares, (numbers[:, None], likeliest_votes // ratings), 1 / ratings)
    return shares


def median_cumulative_shares(probabilities: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """(texts, classes): for each class, the median share of ratings that are at most that class."""
    shares = np.zeros((texts.max() + 1, probabilities.shape[1]))
    for numbers, chances in _by_number_of_ratings(probabilities.cumsum(axis=1).clip(0, 1), texts):
        shares[numbers] = (_chance_of_at_least(chances) >= 0.5).mean(axis=2)
    return shares


def _by_number_of_ratings(values: np.ndarray, texts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Texts with equally many ratings: their numbers, and their rows' values as (texts, ratings, classes)."""
    ratings = np.bincount(texts)
    rows_by_text = np.argsort(texts, kind="stable")
    first_row = ratings.cumsum() - ratings
    for count in np.unique(ratings):
        numbers = np.flatnonzero(ratings == count)
        rows = rows_by_text[first_row[numbers, None] + np.arange(count)]
        yield numbers, values[rows]


def _chance_of_at_least(chances: np.ndarray) -> np.ndarray:
    """From independent chances (texts, ratings, classes) to (texts, classes, ratings).

    Entry `k` of the last axis is the probability that more than `k` of a text's ratings come true.
    """
    texts, ratings, classes = chances.shape
    at_least = np.zeros((texts, classes, ratings + 1))
    at_least[..., 0] = 1
    for rating in range(ratings):
        chance = chances[:, rating, :, None]
        # To reach k, either this rating comes true after k - 1 others, or it does not after k.
        at_least[..., 1:] = chance * at_least[..., :-1] + (1 - chance) * at_least[..., 1:]
    return at_least[..., 1:]


def error_rate_terms(task: Task, answers: Answers) -> np.ndarray:
    """Whether each rating differs from its likeliest class."""
    wrong = answers.distributions.argmax(axis=1) != answers.targets.argmax(axis=1)
    return mean_over_texts(wrong, answers.text_numbers)


def manhattan_terms(task: Task, answers: Answers) -> np.ndarray:
    """The distance between each text's predicted and observed shares."""
    texts = answers.text_numbers
    predicted = median_shares(answers.distributions, texts)
    distances = np.abs(predicted - observed_shares(answers.targets, texts)).sum(axis=1)
    return mean_over_texts(distances[texts], texts)


METRICS = (
    Metric(
        "error_rate", KINDS, error_rate_terms, weighted_mean, higher_is_better=False, about_disagreement=True
    ),
    Metric(
        "manhattan",
        KINDS,
        manhattan_terms,
        weighted_mean,
        higher_is_better=False,
        unit="distance",
        about_disagreement=True,
    ),
)
