"""A decision threshold for each label, fitted on validation."""

from dataclasses import dataclass

import numpy as np

from rashomon.tasks.task import Task

FOLDS = 5
MIN_POSITIVES = 3
"""With fewer, a label keeps 0.5: one badly ranked positive would have it predicted nearly everywhere."""


def fit_thresholds(task: Task, targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(scored labels,): the threshold on the task's evidence that maximises each label's F1."""
    ranking = _rank(task, targets, probabilities)
    return _best_thresholds(ranking.evidence, ranking.gold)


def cross_fitted_decisions(
    task: Task, targets: np.ndarray, probabilities: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Decide each row with thresholds fitted on other groups, so that its own label cannot flatter it."""
    if not task.has_thresholds:
        return task.decide(probabilities)
    group_numbers = np.unique(groups, return_inverse=True)[1]
    row_folds = (group_numbers % FOLDS).astype(np.int8)
    # Sorting is most of the work, so it is done once, and each fold is then taken out of the sorted rows.
    ranking = _rank(task, targets, probabilities)
    ranked_folds = row_folds[ranking.rows]
    labels = len(task.scored_labels)
    fold_thresholds = []
    for fold in range(FOLDS):
        elsewhere = ranked_folds != fold
        evidence = ranking.evidence[elsewhere].reshape(labels, -1)
        gold = ranking.gold[elsewhere].reshape(labels, -1)
        fold_thresholds.append(_best_thresholds(evidence, gold))
    return task.decide(probabilities, np.array(fold_thresholds)[row_folds])


@dataclass(frozen=True, eq=False)
class _Ranking:
    """For each label, the rows by falling evidence. Each array is (scored labels, n)."""

    rows: np.ndarray
    evidence: np.ndarray
    gold: np.ndarray


def _rank(task: Task, targets: np.ndarray, probabilities: np.ndarray) -> _Ranking:
    evidence = np.ascontiguousarray(task.evidence(probabilities).T)
    gold = task.present(targets).T
    rows = np.argsort(-evidence, axis=1)
    return _Ranking(rows, np.take_along_axis(evidence, rows, axis=1), np.take_along_axis(gold, rows, axis=1))


def _best_thresholds(evidence: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Halfway between the last row worth predicting and the next. Of equally good ones, the highest."""
    labels, rows = evidence.shape
    if not rows:
        return np.full(labels, 0.5)
    # Column k holds what predicting the first k + 1 rows would give.
    hits = gold.cumsum(axis=1, dtype=np.int32)
    positives = hits[:, -1]
    f1 = 2 * hits / (np.arange(1, rows + 1) + positives[:, None])
    tied_with_next = evidence[:, :-1] == evidence[:, 1:]
    f1[:, :-1][tied_with_next] = 0  # No threshold can part rows of equal evidence.

    each_label, last_predicted = np.arange(labels), f1.argmax(axis=1)
    padded = np.pad(evidence.astype(np.float64), ((0, 0), (0, 1)))  # After the last row comes 0.
    halfway = (padded[each_label, last_predicted] + padded[each_label, last_predicted + 1]) / 2
    return np.where(positives >= MIN_POSITIVES, halfway, 0.5)
