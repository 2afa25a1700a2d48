"""ValueEval'24's labels: a sentence may refer to a human value, as attained or as constrained.

Outputs come in pairs, `X attained` and then `X constrained`. Their sum says whether the value is present,
which is the task's first subtask. The larger says in which direction, which is the second.
"""

import numpy as np

from rashomon.spec.records import Selection, TaskKind
from rashomon.tasks import confusion
from rashomon.tasks.confusion import GOLD
from rashomon.tasks.metric import Answers, Metric
from rashomon.tasks.multi_label import MultiLabel, official_f1
from rashomon.tasks.task import Task

KINDS: tuple[TaskKind, ...] = ("attained_constrained",)
ATTAINED, CONSTRAINED = range(2)


class AttainedConstrained(MultiLabel):
    kind = "attained_constrained"

    @property
    def scored_labels(self) -> tuple[str, ...]:
        return tuple(label.removesuffix(" attained") for label in self.labels[ATTAINED::2])

    def evidence(self, values: np.ndarray) -> np.ndarray:
        attained, constrained = _directions(values)
        return attained + constrained

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        # The organisers' evaluator thresholds the sum at 0.5, and reads a direction even from a value that we
        # call absent. So the likelier direction gets 1 if the value is present and 0.25 if not; the other, 0.
        strength = np.where(self.evidence(probabilities) >= thresholds, 1.0, 0.25)
        attained, constrained = _directions(probabilities)
        decisions = np.zeros(probabilities.shape, dtype=np.float32)
        decisions[:, ATTAINED::2] = np.where(attained >= constrained, strength, 0)
        decisions[:, CONSTRAINED::2] = np.where(attained >= constrained, 0, strength)
        return decisions

    def weak_labels(self, answers: Answers, threshold: float) -> list[Selection]:
        """A direction that is found far less often than the other; else both, if the value's F1 is low."""
        recalls = confusion.recall(direction_counts(self, answers).sum(axis=0))  # (directions, values)
        low_f1 = {weak.label: weak.reason for weak in super().weak_labels(answers, threshold)}
        chosen = []
        for index, value in enumerate(self.scored_labels):
            outputs = self.labels[2 * index : 2 * index + 2]
            recall = recalls[:, index]
            if recall.max() > 0 and recall.min() <= recall.max() / 2:
                reason = f"recall {recall.min():.3f} is at most half the other direction's {recall.max():.3f}"
                chosen.append(Selection(outputs[recall.argmin()], reason))
            elif value in low_f1:
                chosen += [Selection(output, low_f1[value]) for output in outputs]
        return chosen


def _directions(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The attained and the constrained outputs, each (n, values)."""
    return values[:, ATTAINED::2], values[:, CONSTRAINED::2]


def direction_counts(task: Task, answers: Answers) -> np.ndarray:
    """(n, directions, 3, values): confusion counts of the direction, wherever the value is gold."""
    targets, decisions = answers.targets.clip(0, 1), answers.decisions.clip(0, 1)
    is_gold = task.present(targets)

    def leanings(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A tie counts for both directions, as it does in the organisers' evaluator."""
        attained, constrained = _directions(values)
        return is_gold & (attained >= constrained), is_gold & (constrained >= attained)

    gold, predicted = leanings(targets), leanings(decisions)
    return np.stack([confusion.count(gold[way], predicted[way]) for way in (ATTAINED, CONSTRAINED)], axis=1)


def pooled_f1(counts: np.ndarray) -> np.ndarray:
    """One F1 from the counts of all directions of all values, leaving out those that are never gold."""
    occurs = counts[..., [GOLD], :] > 0
    pooled = (counts * occurs).sum(axis=-3).sum(axis=-1, keepdims=True)  # (..., 3, 1)
    return confusion.f1(pooled)[..., 0]


def attained_f1(counts: np.ndarray) -> np.ndarray:
    return official_f1(counts[..., ATTAINED, :, :])


def constrained_f1(counts: np.ndarray) -> np.ndarray:
    return official_f1(counts[..., CONSTRAINED, :, :])


METRICS = (
    Metric("subtask2_f1", KINDS, direction_counts, pooled_f1),
    Metric("subtask2_attained_f1", KINDS, direction_counts, attained_f1),
    Metric("subtask2_constrained_f1", KINDS, direction_counts, constrained_f1),
)
