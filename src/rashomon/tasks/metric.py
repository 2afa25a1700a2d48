"""What a metric is: numbers that add over rows, and a function of their sums.

Written that way, one piece of arithmetic scores a split, an annotator, a slice and the split without any one
of its texts. In shapes, `n` counts rows and `outputs` the model's outputs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from rashomon.spec.records import Predictions, Split, TaskKind

if TYPE_CHECKING:
    from rashomon.tasks.task import Task

Unit = Literal["percent", "nats", "distance"]
DecisionRule = Literal["likeliest", "median"]


@dataclass(frozen=True, eq=False)
class Answers:
    """What one model said of some rows, beside their gold labels."""

    targets: np.ndarray
    """(n, outputs): the gold labels, one-hot where a row has one class."""
    decisions: np.ndarray
    """(n, outputs): the labels that the model gave, in the same form."""
    probabilities: np.ndarray | None = None
    """(n, outputs), or None for a model that gave only labels."""
    texts: np.ndarray | None = None
    """(n,) whole numbers, equal for the ratings of one text. None if each row is a text of its own."""

    @classmethod
    def on(cls, split: Split, predictions: Predictions) -> Answers:
        """The answers on a split that has gold labels."""
        assert split.targets is not None
        texts = split.rows.groupby(["group", "text", "context"], sort=False).ngroup().to_numpy()
        return cls(split.targets, predictions.decisions, predictions.probabilities, texts)

    def where(self, rows: np.ndarray | slice) -> Answers:
        """The answers for some rows, given as a mask or as positions."""
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        texts = None if self.texts is None else self.texts[rows]
        return Answers(self.targets[rows], self.decisions[rows], probabilities, texts)

    @property
    def distributions(self) -> np.ndarray:
        """The probabilities. A model that gave only labels counts as sure of them."""
        return self.decisions if self.probabilities is None else self.probabilities

    @property
    def text_numbers(self) -> np.ndarray:
        """(n,): each row's text, numbered from 0 with no gaps."""
        if self.texts is None:
            return np.arange(len(self.targets))
        return np.unique(self.texts, return_inverse=True)[1]

    @property
    def has_shared_texts(self) -> bool:
        """Whether any text has several ratings."""
        return self.texts is not None and len(np.unique(self.texts)) < len(self.texts)


@dataclass(frozen=True)
class Metric:
    """A score. `rashomon.tasks.register_metric` shows how to add one."""

    name: str
    kinds: tuple[TaskKind, ...]
    """The kinds of label that it suits."""
    terms: Callable[[Task, Answers], np.ndarray]
    """Gives (n, *shape): what each row adds to the sums. Metrics that share this function share its work."""
    value: Callable[[np.ndarray], np.ndarray]
    """From sums (..., *shape) to scores (...). It must allow any leading axes, and sums of no rows."""
    higher_is_better: bool = True
    unit: Unit = "percent"
    """A `percent` runs from 0 to 1 and is shown times 100. The others are shown as they are."""
    best_decision: DecisionRule = "likeliest"
    """The class that a model of ordinal labels answers with, when this is its headline metric."""
    needs_probabilities: bool = False
    about_disagreement: bool = False
    """If so, it is reported unasked only where some text has several ratings."""

    def key(self, split: str) -> str:
        """Its name in a run, such as `validation/f1`."""
        return f"{split}/{self.name}"

    @property
    def sign(self) -> int:
        """Times this, a larger score is always the better one."""
        return 1 if self.higher_is_better else -1

    def best_of(self, scores: Iterable[float]) -> float:
        return max(scores) if self.higher_is_better else min(scores)

    def best(self, scores: Mapping[int, float]) -> int:
        """The number of the best-scoring seed, epoch or trial; of equals, the lowest."""
        return max(sorted(scores), key=lambda number: self.sign * scores[number])


def weighted_terms(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """(n, 2): the terms of a metric that is the weighted mean of (n,) `values`."""
    return np.column_stack([values * weights, np.broadcast_to(weights, values.shape)])


def weighted_mean(sums: np.ndarray) -> np.ndarray:
    """The value of a metric whose terms come from `weighted_terms`."""
    return ratio(sums[..., 0], sums[..., 1])


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The quotient, with 0 where the bottom is 0."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
