"""Precision, recall and F1, from counts of each label's hits, predictions and gold rows.

`counts` are (..., 3, labels) throughout: those three counts, for each label.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rashomon.tasks.metric import Answers, ratio

if TYPE_CHECKING:
    from rashomon.tasks.task import Task

HITS, PREDICTED, GOLD = range(3)


def count(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(n, 3, labels) booleans, from two arrays of (n, labels) booleans."""
    return np.stack([gold & predicted, predicted, gold], axis=1)


def label_counts(task: Task, answers: Answers) -> np.ndarray:
    """(n, 3, scored labels): the terms of every metric that is built on precision and recall."""
    return count(task.present(answers.targets), task.present(answers.decisions))


def precision(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., HITS, :], counts[..., PREDICTED, :])


def recall(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., HITS, :], counts[..., GOLD, :])


def f1(counts: np.ndarray) -> np.ndarray:
    return ratio(2 * counts[..., HITS, :], counts[..., PREDICTED, :] + counts[..., GOLD, :])


def mean_over_labels(scores: np.ndarray, included: np.ndarray) -> np.ndarray:
    """The mean of (..., labels) scores over the included labels, or 0 if none is."""
    return ratio((scores * included).sum(axis=-1), included.sum(axis=-1))


BY_LABEL = {"f1": f1, "precision": precision, "recall": recall}
"""The scores that a run logs for each label."""
