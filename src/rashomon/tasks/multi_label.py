"""Any number of labels for each row, each decided on its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from rashomon.spec.records import TaskKind
from rashomon.tasks import confusion
from rashomon.tasks.confusion import GOLD, label_counts
from rashomon.tasks.loss import Loss
from rashomon.tasks.metric import Metric, ratio
from rashomon.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

KINDS: tuple[TaskKind, ...] = ("multi_label", "attained_constrained")
"""The kinds of label that allow several for a row."""


class MultiLabel(Task):
    kind: ClassVar[TaskKind] = "multi_label"
    default_loss = "bce+f1"
    has_thresholds = True

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))  # The sigmoid, in a form that cannot overflow.

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        return (probabilities >= thresholds).astype(np.float32)

    def as_decisions(self, values: np.ndarray) -> np.ndarray:
        return values

    def names(self, decisions: np.ndarray) -> list[Any]:
        labels = np.array(self.labels, dtype=object)
        return [labels[row].tolist() for row in decisions >= 0.5]

    def balanced_weights(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(n, outputs): for each label, the rows with it get the same total weight as those without."""
        share = targets[rows].mean(axis=0)
        return ratio(targets, 2 * share) + ratio(1 - targets, 2 * (1 - share))


def binary_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    softplus = logits.logaddexp(logits.new_zeros(()))
    return (weights * (softplus - targets * logits)).mean() / weights.mean()


def soft_f1(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """One minus the mean over labels of the batch's F1, with probabilities in place of decisions.

    A label with no gold row in the batch gets no gradient, so at small batches this loss alone over-predicts.
    """
    predicted = weights * logits.sigmoid()
    hits = (predicted * targets).sum(dim=0)
    predicted_and_gold = predicted.sum(dim=0) + (weights * targets).sum(dim=0)
    return 1 - (2 * hits / (predicted_and_gold + 1e-8)).mean()


def both_losses(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return binary_cross_entropy(logits, targets, weights) + soft_f1(logits, targets, weights)


def macro_precision(counts: np.ndarray) -> np.ndarray:
    return _mean_over_gold_labels(confusion.precision(counts), counts)


def macro_recall(counts: np.ndarray) -> np.ndarray:
    return _mean_over_gold_labels(confusion.recall(counts), counts)


def macro_f1(counts: np.ndarray) -> np.ndarray:
    return _mean_over_gold_labels(confusion.f1(counts), counts)


def official_f1(counts: np.ndarray) -> np.ndarray:
    """ValueEval's score: the harmonic mean of macro precision and macro recall."""
    precision, recall = macro_precision(counts), macro_recall(counts)
    return ratio(2 * precision * recall, precision + recall)


def _mean_over_gold_labels(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return confusion.mean_over_labels(scores, included=counts[..., GOLD, :] > 0)


LOSSES = (
    Loss("bce+f1", KINDS, both_losses),
    Loss("bce", KINDS, binary_cross_entropy),
    Loss("f1", KINDS, soft_f1),
)
METRICS = (
    Metric("f1", KINDS, label_counts, official_f1),
    Metric("precision", KINDS, label_counts, macro_precision),
    Metric("recall", KINDS, label_counts, macro_recall),
    Metric("macro_f1", KINDS, label_counts, macro_f1),
)
