"""The kinds of label, each with its losses, its way from logits to answers, and its metrics.

A new loss or metric is a file here and a line below. From outside the package, call `register_loss` or
`register_metric` instead.
"""

from collections.abc import Sequence

from rashomon.extensions import load_extensions
from rashomon.spec.records import TaskKind
from rashomon.tasks import attained_constrained, calibration, disagreement, multi_class, multi_label, ordinal
from rashomon.tasks.loss import Loss
from rashomon.tasks.metric import Answers, Metric, weighted_mean, weighted_terms
from rashomon.tasks.task import Task

__all__ = [
    "Answers",
    "Loss",
    "Metric",
    "Task",
    "make_task",
    "register_loss",
    "register_metric",
    "weighted_mean",
    "weighted_terms",
]

TASKS: tuple[type[Task], ...] = (
    multi_class.MultiClass,
    multi_label.MultiLabel,
    attained_constrained.AttainedConstrained,
    ordinal.Ordinal,
)
LOSSES: list[Loss] = [
    *multi_class.LOSSES,
    *multi_label.LOSSES,
]
METRICS: list[Metric] = [
    *multi_class.METRICS,
    *multi_label.METRICS,
    *attained_constrained.METRICS,
    *ordinal.METRICS,
    *disagreement.METRICS,
    *calibration.METRICS,
]


def make_task(kind: TaskKind, labels: Sequence[str], headline: str | None = None) -> Task:
    """The task for some labels.

    Args:
        kind: The kind of label, such as `multi_class`.
        labels: A name for each of the model's outputs.
        headline: The metric that makes choices and gives the verdict; by default the task's own.

    >>> import numpy as np
    >>> task = make_task("multi_class", ["rude", "polite"])
    >>> gold, predicted = np.eye(2)[[0, 1, 1, 0]], np.eye(2)[[0, 1, 1, 1]]
    >>> task.score(Answers(gold, predicted))["accuracy"]
    0.75
    """
    load_extensions()
    task_class = next(known for known in TASKS if known.kind == kind)
    task = task_class(
        labels=tuple(labels),
        metrics={metric.name: metric for metric in METRICS if kind in metric.kinds},
        losses={loss.name: loss for loss in LOSSES if kind in loss.kinds},
        headline_name=headline or task_class.default_metric,
    )
    task.metric(task.headline_name)  # Refuses an unknown name now, before any work.
    return task


def register_metric(metric: Metric) -> None:
    """Make a metric known in this process. Runs then log it, and recipes and policies may name it.

    Args:
        metric: The new metric. Its name must be new to each kind of label that it suits.

    >>> import numpy as np
    >>> def squared_errors(task, answers):
    ...     return weighted_terms(((answers.probabilities - answers.targets) ** 2).sum(axis=1))
    >>> brier = Metric(
    ...     "brier", ("multi_class",), squared_errors, weighted_mean,
    ...     higher_is_better=False, unit="distance", needs_probabilities=True,
    ... )
    >>> register_metric(brier)
    >>> unsure = Answers(targets=np.eye(2), decisions=np.eye(2), probabilities=np.full((2, 2), 0.5))
    >>> make_task("multi_class", ["rude", "polite"]).score(unsure)["brier"]
    0.5
    """
    _require_new_name(metric, METRICS)
    METRICS.append(metric)


def register_loss(loss: Loss) -> None:
    """Make a loss known in this process, so that `train.loss` may name it.

    Args:
        loss: The new loss. Its name must be new to each kind of label that it suits.

    >>> def squared_error(logits, targets, weights):
    ...     return (weights * (logits.softmax(dim=1) - targets) ** 2).sum() / weights.sum()
    >>> register_loss(Loss("squared_error", ("multi_class",), squared_error))
    >>> list(make_task("multi_class", ["rude", "polite"]).losses)
    ['cross_entropy', 'squared_error']
    """
    _require_new_name(loss, LOSSES)
    LOSSES.append(loss)


def _require_new_name(new: Metric | Loss, known: Sequence[Metric | Loss]) -> None:
    """Stored runs refer to metrics and losses by name, so a name must never change its meaning."""
    for other in known:
        if other.name == new.name and set(other.kinds) & set(new.kinds):
            raise ValueError(f"{new.name!r} is already registered for these labels. Choose another name.")
