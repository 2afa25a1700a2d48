"""A decision threshold for each label, fitted on validation."""

import numpy as np

from rashomon.analysis.tasks import Task

FOLDS = 5
MIN_POSITIVES = 3
"""With fewer, a label keeps 0.5: one badly ranked positive would have it predicted nearly everywhere."""


def fit_thresholds(task: Task, targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(scored labels,): the threshold on the task's evidence that maximises each label's F1."""
    evidence, gold, _ = _ranked(task, targets, probabilities)
    return _best_cuts(evidence, gold)


def cross_fitted_decisions(
    task: Task, targets: np.ndarray, probabilities: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Decide each row with thresholds fitted on other groups, so that its own label cannot flatter it."""
    if not task.has_thresholds:
        return task.decide(probabilities)
    folds = (np.unique(groups, return_inverse=True)[1] % FOLDS).astype(np.int8)
    evidence, gold, order = _ranked(task, targets, probabilities)
    ranked_folds, thresholds = folds[order], []
    for fold in range(FOLDS):
        others = np.flatnonzero(ranked_folds != fold).reshape(len(evidence), -1)
        thresholds.append(_best_cuts(evidence.take(others), gold.take(others)))
    return task.decide(probabilities, np.array(thresholds)[folds])


def _ranked(task: Task, targets: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, ...]:
    """Evidence, gold and row number, each (scored labels, n), by falling evidence."""
    evidence, gold = task.evidence(probabilities).T, task.present(targets).T
    order = np.argsort(-np.ascontiguousarray(evidence), axis=1)
    return np.take_along_axis(evidence, order, axis=1), np.take_along_axis(gold, order, axis=1), order


def _best_cuts(evidence: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Halfway between the last row worth predicting and the next. Of equal cuts, the highest."""
    labels, rows = evidence.shape
    if not rows:
        return np.full(labels, 0.5)
    hits = gold.cumsum(axis=1, dtype=np.int32)
    half_f1 = hits / (np.arange(1, rows + 1) + hits[:, -1:])
    half_f1[:, :-1] *= evidence[:, :-1] > evidence[:, 1:]  # No threshold parts equal evidence.
    label, cut = np.arange(labels), half_f1.argmax(axis=1)
    below = np.where(cut + 1 < rows, evidence[label, (cut + 1) % rows], 0).astype(np.float64)
    return np.where(hits[:, -1] >= MIN_POSITIVES, (evidence[label, cut] + below) / 2, 0.5)
