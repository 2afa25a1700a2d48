"""What every kind of label offers: from logits to decisions, and from decisions to scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import Dynamics, Selection, TaskKind
from rashomon.tasks import confusion
from rashomon.tasks.loss import Loss
from rashomon.tasks.metric import Answers, DecisionRule, Metric


def collapse_words(labels: Sequence[str]) -> str:
    """What is said of a model that gives these labels to every row."""
    if not labels:
        return "predicts no label for any example"
    return f"predicts {', '.join(map(repr, labels))} for every example"


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A kind of label, with the names of the labels at hand. `make_task` builds one.

    Arrays are (n, outputs) unless a method says otherwise.
    """

    kind: ClassVar[TaskKind]
    default_loss: ClassVar[str]
    default_metric: ClassVar[str] = "f1"
    has_thresholds: ClassVar[bool]
    """Whether each label is decided on its own, by a threshold, rather than one class for a row."""

    labels: tuple[str, ...]
    """A name for each output."""
    metrics: Mapping[str, Metric]
    losses: Mapping[str, Loss]
    headline_name: str
    stored_decision: DecisionRule | None = None
    """A served model's `decision`. It is stored, since its headline metric may not be registered there."""

    @property
    def headline(self) -> Metric:
        """The metric that picks epochs, trials and the served seed, and gives the verdict."""
        return self.metric(self.headline_name)

    @property
    def decision(self) -> DecisionRule:
        """Which class of a scale to answer with: the one that the headline metric rewards."""
        return self.stored_decision or self.headline.best_decision

    def metric(self, name: str) -> Metric:
        if name not in self.metrics:
            raise UserError(f"There is no metric {name!r} for these labels. {nearest(name, self.metrics)}")
        return self.metrics[name]

    def loss(self, name: str | None) -> Loss:
        """The loss that a recipe names, or the default if it names none."""
        if name is not None and name not in self.losses:
            raise UserError(
                f"train.loss {name!r} does not suit these labels. Use {' or '.join(self.losses)}."
            )
        return self.losses[name or self.default_loss]

    @property
    def scored_labels(self) -> tuple[str, ...]:
        """What per-label scores and thresholds refer to."""
        return self.labels

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        """The model's answers, in the form of targets."""

    @abstractmethod
    def as_decisions(self, values: np.ndarray) -> np.ndarray:
        """Someone else's probabilities or decisions, as they are scored."""

    @abstractmethod
    def names(self, decisions: np.ndarray) -> list[Any]:
        """Each row's label, or list of labels, as `predict` gives them."""

    @abstractmethod
    def balanced_weights(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Weights for the loss of each row of `targets`, under which rare and common labels count alike.

        Labels are counted in `targets[rows]`, so that an upsampled label is not boosted twice.
        """

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """(n, scored labels): what a threshold is applied to."""
        return values

    def present(self, values: np.ndarray) -> np.ndarray:
        """(n, scored labels) booleans: which labels some targets or decisions hold."""
        return self.evidence(values) >= 0.5

    def reported_metrics(self, answers: Answers) -> list[Metric]:
        """The metrics that these answers allow, and that say something about them."""
        reported = []
        for metric in self.metrics.values():
            if metric.needs_probabilities and answers.probabilities is None:
                continue
            if metric is self.headline or not metric.about_disagreement or answers.has_shared_texts:
                reported.append(metric)
        return reported

    def score(self, answers: Answers, metrics: Iterable[Metric] | None = None) -> dict[str, float]:
        """The value of each of `metrics`, by default the reported ones."""
        sums, scores = {}, {}
        for metric in self.reported_metrics(answers) if metrics is None else metrics:
            if metric.terms not in sums:
                sums[metric.terms] = metric.terms(self, answers).sum(axis=0, dtype=np.float64)
            scores[metric.name] = float(metric.value(sums[metric.terms]))
        return scores

    def label_scores(self, answers: Answers) -> dict[str, np.ndarray]:
        """F1, precision and recall, each for every scored label."""
        counts = confusion.label_counts(self, answers).sum(axis=0)
        return {name: score(counts) for name, score in confusion.BY_LABEL.items()}

    def dynamics(self, logits: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> Dynamics:
        """One epoch's record for the data maps: a cell for each gold label of each training row.

        `logits[i]` belongs to `targets[rows[i]]`. Every row is visited at least once. An upsampled row is
        visited several times, and its visits are averaged.
        """
        probabilities = self.probabilities(logits)
        predicted = self.decide(probabilities) >= 0.5
        gold = targets > 0
        # One more column stands for "no label", so that a row without labels has a cell too.
        probabilities = np.column_stack([probabilities, 1 - probabilities.max(axis=1)])
        predicted = np.column_stack([predicted, ~predicted.any(axis=1)])
        gold = np.column_stack([gold, ~gold.any(axis=1)])

        cell_rows, cell_columns = np.nonzero(gold)
        cell_numbers = np.zeros(gold.shape, dtype=np.int32)
        cell_numbers[gold] = np.arange(len(cell_rows))
        visited = gold[rows]  # (visits, columns)
        visited_cells = cell_numbers[rows][visited]
        visits = np.bincount(visited_cells)

        def mean_over_visits(values: np.ndarray) -> np.ndarray:
            return (np.bincount(visited_cells, weights=values[visited]) / visits).astype(np.float32)

        cell_labels = np.where(cell_columns == len(self.labels), -1, cell_columns)
        return Dynamics(
            row=cell_rows.astype(np.int32),
            label=cell_labels.astype(np.int16),
            probability=mean_over_visits(probabilities),
            correct=mean_over_visits(predicted),
        )

    def collapse(self, decisions: np.ndarray) -> str | None:
        """How the model collapsed, if it gives every row the same answer."""
        predicted = self.present(decisions)
        if not predicted.any():
            return collapse_words(())
        if len(predicted) > 1 and (predicted == predicted[0]).all():
            return collapse_words([self.scored_labels[index] for index in np.flatnonzero(predicted[0])])
        return None

    def weak_labels(self, answers: Answers, threshold: float) -> list[Selection]:
        """The outputs to upsample: those whose F1 in a pilot run's answers is at most the threshold."""
        return [
            Selection(label, f"F1 {f1:.3f} is at most {threshold:.3g}")
            for label, f1 in zip(self.scored_labels, self.label_scores(answers)["f1"], strict=True)
            if f1 <= threshold
        ]
