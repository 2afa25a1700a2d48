"""The three tasks. Each knows its losses, decoding, metrics and gold confidence.

Scores are functions of counts that add over examples, with any leading axes, so that one split, one
annotator and ten thousand bootstrap draws all share the same arithmetic.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rashomon.spec.errors import UserError, nearest
from rashomon.spec.recipe import Loss
from rashomon.spec.records import Dynamics, Selection, TaskKind

Scores = dict[str, np.ndarray]


@dataclass(frozen=True)
class Task(ABC):
    labels: tuple[str, ...]

    losses: ClassVar[tuple[Loss, ...]] = ("bce+f1", "bce", "f1")
    """The losses that suit the task, the default first."""
    has_thresholds: ClassVar[bool] = True

    @property
    def scored_labels(self) -> tuple[str, ...]:
        """What per-label scores and thresholds refer to."""
        return self.labels

    @property
    def metrics(self) -> list[str]:
        blank = np.zeros((1, len(self.labels)))
        return list(self.score(blank, blank))

    def loss(self, asked: Loss | None) -> Loss:
        if asked is not None and asked not in self.losses:
            raise UserError(
                f"train.loss {asked!r} does not suit these labels. Use {' or '.join(self.losses)}."
            )
        return asked or self.losses[0]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """(n, scored labels): what a threshold is applied to."""
        return values

    def present(self, values: np.ndarray) -> np.ndarray:
        """(n, scored labels) booleans, from targets or decisions."""
        return self.evidence(values) >= 0.5

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        return (probabilities >= thresholds).astype(np.float32)

    def as_decisions(self, values: np.ndarray) -> np.ndarray:
        """Someone else's probabilities or decisions, as they are scored."""
        return values

    def names(self, decisions: np.ndarray) -> list[Any]:
        """Each row's labels, as `predict` gives them."""
        labels = np.array(self.labels, dtype=object)
        return [labels[row].tolist() for row in decisions >= 0.5]

    def counts(self, targets: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """(n, kinds, scored labels) booleans. The first kinds are hits, predicted and gold."""
        gold, predicted = self.present(targets), self.present(decisions)
        return np.stack([gold & predicted, predicted, gold], axis=1)

    @abstractmethod
    def scores(self, counts: np.ndarray) -> Scores:
        """Metrics from summed counts (..., kinds, scored labels). `f1` is the headline, and comes first."""

    def label_scores(self, counts: np.ndarray) -> Scores:
        """Precision, recall and F1 of each scored label."""
        hits, predicted, gold = (counts[..., kind, :] for kind in range(3))
        return {
            "f1": _ratio(2 * hits, predicted + gold),
            "precision": _ratio(hits, predicted),
            "recall": _ratio(hits, gold),
        }

    def score(self, targets: np.ndarray, decisions: np.ndarray) -> dict[str, float]:
        totals = self.counts(targets, decisions).sum(axis=0)
        return {name: float(value) for name, value in self.scores(totals).items()}

    def agreement(self, targets: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """(n,): the F1 of each row's labels, 1 where both have none. With one label a row, accuracy."""
        hits, predicted, gold = self.counts(targets, decisions)[:, :3].sum(axis=2).T
        return np.where(predicted + gold > 0, _ratio(2 * hits, predicted + gold), 1)

    def require_metric(self, metric: str) -> None:
        if metric not in self.metrics:
            raise UserError(
                f"There is no metric {metric!r} for these labels. {nearest(metric, self.metrics)}"
            )

    def dynamics(self, logits: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> Dynamics:
        """One epoch's record. `logits[i]` belongs to `targets[rows[i]]`; every row occurs at least once."""
        probabilities = self.probabilities(logits)
        predicted = self.decide(probabilities) >= 0.5
        # A last column stands for "no label".
        probabilities = np.column_stack([probabilities, 1 - probabilities.max(axis=1)])
        predicted = np.column_stack([predicted, ~predicted.any(axis=1)])
        gold = np.column_stack([targets > 0, ~(targets > 0).any(axis=1)])
        row, column = np.nonzero(gold)
        visit, visited_column = np.nonzero(gold[rows])
        cell = np.searchsorted(row * gold.shape[1] + column, rows[visit] * gold.shape[1] + visited_column)
        probability, correct = (
            (np.bincount(cell, values[visit, visited_column]) / np.bincount(cell)).astype(np.float32)
            for values in (probabilities, predicted)
        )
        label = np.where(column == len(self.labels), -1, column)
        return Dynamics(row.astype(np.int32), label.astype(np.int16), probability, correct)

    def collapse(self, decisions: np.ndarray) -> str | None:
        """How the model collapsed, if it gives every row the same answer."""
        predicted = self.present(decisions)
        if not predicted.any():
            return "predicts no label for any example"
        if len(predicted) > 1 and (predicted == predicted[0]).all():
            names = [name for name, on in zip(self.scored_labels, predicted[0], strict=True) if on]
            return f"predicts {', '.join(map(repr, names))} for every example"
        return None

    def weak_labels(self, targets: np.ndarray, decisions: np.ndarray, threshold: float) -> list[Selection]:
        """The outputs to upsample, from a pilot's validation decisions."""
        counts = self.counts(targets, decisions).sum(axis=0)
        f1 = self.label_scores(counts)["f1"]
        return [
            Selection(name, f"F1 {f1[index]:.3f} is at most {threshold:.3g}")
            for index, name in enumerate(self.scored_labels)
            if f1[index] <= threshold
        ]


class MultiClass(Task):
    losses = ("cross_entropy",)
    has_thresholds = False

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        return np.eye(len(self.labels), dtype=np.float32)[probabilities.argmax(axis=1)]

    def as_decisions(self, values: np.ndarray) -> np.ndarray:
        return self.decide(values)

    def names(self, decisions: np.ndarray) -> list[Any]:
        return np.array(self.labels, dtype=object)[decisions.argmax(axis=1)].tolist()

    def scores(self, counts: np.ndarray) -> Scores:
        hits, predicted, gold = (counts[..., kind, :] for kind in range(3))
        return {
            "f1": _mean(self.label_scores(counts)["f1"], where=predicted + gold > 0),
            "accuracy": _ratio(hits.sum(axis=-1), gold.sum(axis=-1)),
        }


class MultiLabel(Task):
    def scores(self, counts: np.ndarray) -> Scores:
        macro_f1 = _mean(self.label_scores(counts)["f1"], where=counts[..., 2, :] > 0)
        return self._official(counts) | {"macro_f1": macro_f1}

    def _official(self, counts: np.ndarray) -> Scores:
        """ValueEval's score: the harmonic mean of macro precision and recall, over labels that occur."""
        by_label, occurs = self.label_scores(counts), counts[..., 2, :] > 0
        precision, recall = _mean(by_label["precision"], occurs), _mean(by_label["recall"], occurs)
        f1 = _ratio(2 * precision * recall, precision + recall)
        return {"f1": f1, "precision": precision, "recall": recall}


class AttainedConstrained(MultiLabel):
    """Outputs come in pairs. Their sum says whether a value is present; the larger, in which direction."""

    @property
    def scored_labels(self) -> tuple[str, ...]:
        return tuple(label.removesuffix(" attained") for label in self.labels[::2])

    def evidence(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0::2] + values[:, 1::2]

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        # The evaluator thresholds the sum at 0.5, and reads a direction even from a value that we call
        # absent. So the likelier direction gets 1 if the value is present and 0.25 if not; the other, 0.
        strength = np.where(self.evidence(probabilities) >= thresholds, 1.0, 0.25)
        attained = probabilities[:, 0::2] >= probabilities[:, 1::2]
        pairs = np.stack([strength * attained, strength * ~attained], axis=2)
        return pairs.reshape(probabilities.shape).astype(np.float32)

    def counts(self, targets: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """Kinds 0-2 are subtask 1's; 3-5 count `attained` and 6-8 `constrained` where the value is gold."""
        targets, decisions = targets.clip(0, 1), decisions.clip(0, 1)
        scored = self.present(targets)
        kinds = [super().counts(targets, decisions)]
        for this, other in ((0, 1), (1, 0)):
            gold, predicted = (scored & (x[:, this::2] >= x[:, other::2]) for x in (targets, decisions))
            kinds.append(np.stack([gold & predicted, predicted, gold], axis=1))
        return np.concatenate(kinds, axis=1)

    def scores(self, counts: np.ndarray) -> Scores:
        attained, constrained = counts[..., 3:6, :], counts[..., 6:9, :]
        both = np.concatenate([attained, constrained], axis=-1)
        pooled = (both * (both[..., 2:, :] > 0)).sum(axis=-1, keepdims=True)
        return super().scores(counts) | {
            "subtask2_f1": self.label_scores(pooled)["f1"][..., 0],
            "subtask2_attained_f1": self._official(attained)["f1"],
            "subtask2_constrained_f1": self._official(constrained)["f1"],
        }

    def weak_labels(self, targets: np.ndarray, decisions: np.ndarray, threshold: float) -> list[Selection]:
        counts = self.counts(targets, decisions).sum(axis=0)
        recalls = self.label_scores(counts[3:].reshape(2, 3, -1))["recall"]  # (direction, value)
        low_f1 = {weak.label: weak.reason for weak in super().weak_labels(targets, decisions, threshold)}
        chosen = []
        for index, value in enumerate(self.scored_labels):
            pair, recall = self.labels[2 * index : 2 * index + 2], recalls[:, index]
            if recall.max() > 0 and recall.min() <= recall.max() / 2:
                reason = f"recall {recall.min():.3f} is at most half the other direction's {recall.max():.3f}"
                chosen.append(Selection(pair[recall.argmin()], reason))
            elif value in low_f1:
                chosen += [Selection(label, low_f1[value]) for label in pair]
        return chosen


def make_task(kind: TaskKind, labels: tuple[str, ...]) -> Task:
    tasks: dict[TaskKind, type[MultiClass | MultiLabel]] = {
        "multi_class": MultiClass,
        "multi_label": MultiLabel,
        "attained_constrained": AttainedConstrained,
    }
    return tasks[kind](labels)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def _mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    return _ratio((values * where).sum(axis=-1), where.sum(axis=-1))
