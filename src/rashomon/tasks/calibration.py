"""Scores for the probabilities themselves, rather than for the decisions made from them."""

import numpy as np

from rashomon.tasks import multi_class, multi_label
from rashomon.tasks.metric import Answers, Metric, ratio, weighted_mean, weighted_terms
from rashomon.tasks.task import Task

KINDS = (*multi_class.KINDS, *multi_label.KINDS)
BINS = 10
LEAST_PROBABILITY = 1e-7
"""About what float32 can tell from certainty. It keeps one wrong, certain answer from costing infinity."""


def cross_entropy_terms(task: Task, answers: Answers) -> np.ndarray:
    """How surprising each rating is, in nats. Where a row may have several labels, their surprises add."""
    probabilities = answers.distributions.astype(np.float64).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    surprise = -answers.targets * np.log(probabilities)
    if task.has_thresholds:
        surprise -= (1 - answers.targets) * np.log1p(-probabilities)
    return weighted_terms(surprise.sum(axis=1))


def forecasts(task: Task, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """What the model staked, and whether it came true, each (n, forecasts of a row).

    With one class a row, the one forecast is that of the likeliest class. Otherwise each label has its own.
    """
    if task.has_thresholds:
        return answers.distributions, answers.targets
    likeliest = answers.distributions.argmax(axis=1, keepdims=True)
    confidence = np.take_along_axis(answers.distributions, likeliest, axis=1)
    return confidence, np.take_along_axis(answers.targets, likeliest, axis=1)


def equal_count_bins(confidence: np.ndarray) -> np.ndarray:
    """Each forecast's bin, from 0. Equal forecasts share a bin, so the order of rows does not matter."""
    edges = np.quantile(confidence, np.arange(1, BINS) / BINS)
    return np.searchsorted(edges, confidence)


def calibration_terms(task: Task, answers: Answers) -> np.ndarray:
    """(n, BINS + 1): a row's overconfidence in each bin, and then its number of forecasts."""
    confidence, outcome = forecasts(task, answers)
    terms = np.zeros((len(confidence), BINS + 1))
    rows = np.arange(len(confidence))[:, None]
    np.add.at(terms, (rows, equal_count_bins(confidence)), confidence - outcome)
    terms[:, BINS] = confidence.shape[1]
    return terms


def calibration_error(sums: np.ndarray) -> np.ndarray:
    return ratio(np.abs(sums[..., :BINS]).sum(axis=-1), sums[..., BINS])


METRICS = (
    Metric(
        "cross_entropy",
        KINDS,
        cross_entropy_terms,
        weighted_mean,
        higher_is_better=False,
        unit="nats",
        needs_probabilities=True,
    ),
    Metric(
        "calibration_error",
        KINDS,
        calibration_terms,
        calibration_error,
        higher_is_better=False,
        needs_probabilities=True,
    ),
)
