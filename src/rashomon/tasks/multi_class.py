"""One class for each row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from rashomon.spec.records import ONE_CLASS_KINDS, TaskKind
from rashomon.tasks import confusion
from rashomon.tasks.confusion import GOLD, HITS, PREDICTED, label_counts
from rashomon.tasks.loss import Loss
from rashomon.tasks.metric import Metric, ratio
from rashomon.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

KINDS = ONE_CLASS_KINDS


class MultiClass(Task):
    kind: ClassVar[TaskKind] = "multi_class"
    default_loss = "cross_entropy"
    has_thresholds = False

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        return self.one_hot(probabilities.argmax(axis=1))

    def as_decisions(self, values: np.ndarray) -> np.ndarray:
        return self.decide(values)

    def names(self, decisions: np.ndarray) -> list[Any]:
        return np.array(self.labels, dtype=object)[decisions.argmax(axis=1)].tolist()

    def balanced_weights(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(n, 1): every class gets the same total weight."""
        counts = targets[rows].sum(axis=0)
        class_weights = ratio(np.full(len(counts), counts.mean()), counts)
        return targets @ class_weights[:, None]

    def one_hot(self, classes: np.ndarray) -> np.ndarray:
        return np.eye(len(self.labels), dtype=np.float32)[classes]


def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return -(weights * targets * logits.log_softmax(dim=1)).sum() / weights.sum()


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """Over the classes that are gold or predicted for some row, as scikit-learn has it."""
    occurs = counts[..., PREDICTED, :] + counts[..., GOLD, :] > 0
    return confusion.mean_over_labels(confusion.f1(counts), occurs)


def accuracy(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., HITS, :].sum(axis=-1), counts[..., GOLD, :].sum(axis=-1))


LOSSES = (Loss("cross_entropy", KINDS, cross_entropy),)
METRICS = (
    Metric("f1", KINDS, label_counts, macro_f1),
    Metric("accuracy", KINDS, label_counts, accuracy),
)
