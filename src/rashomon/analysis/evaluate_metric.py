"""The task metrics as a Hugging Face `evaluate` module, for your own scripts. It needs no network.

Importing `evaluate` takes seconds, so of the commands only `score` imports this.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import datasets
import evaluate
import numpy as np

from rashomon.spec.errors import UserError
from rashomon.spec.records import TaskKind
from rashomon.tasks import Answers, make_task


class TaskMetric(evaluate.Metric):
    """Every score of a task that needs no probabilities.

    An example is a class number, or a row with a number for each label: 0/1 decisions, probabilities, or
    the values of a run file. Where a text has several ratings, give `compute` also `texts`, with an id of
    each rating's text, for the scores of disagreement. `names` chooses among the metrics.

    Args:
        task: The kind of label, such as `multi_class`, `ordinal` or `multi_label`.
        labels: A name for each class or label.
        options: Those of `evaluate.Metric`.

    >>> metric = TaskMetric("multi_class", ["rude", "polite"])
    >>> metric.compute(predictions=[0, 1, 1, 1], references=[0, 1, 1, 0])["accuracy"]
    0.75
    """

    def __init__(self, task: TaskKind, labels: Sequence[str], **options: Any) -> None:
        self.task = make_task(task, tuple(labels))
        options.setdefault("keep_in_memory", True)
        super().__init__(config_name=task, **options)

    def _info(self) -> evaluate.MetricInfo:
        # Floats throughout: an integer feature would cut a probability of 0.9 to 0.
        number = datasets.Value("float64")
        shapes = (datasets.List(number), number)
        features = [
            datasets.Features({"predictions": prediction, "references": reference})
            for prediction, reference in product(shapes, shapes)
        ]
        return evaluate.MetricInfo(description=str(TaskMetric.__doc__), citation="", features=features)

    def _compute(
        self,
        predictions: Sequence[Any],
        references: Sequence[Any],
        texts: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
    ) -> dict[str, float]:
        decisions = self.task.as_decisions(self._rows(predictions))
        text_numbers = None if texts is None else np.unique(texts, return_inverse=True)[1]
        metrics = None if names is None else map(self.task.metric, names)
        return self.task.score(Answers(self._rows(references), decisions, texts=text_numbers), metrics)

    def _rows(self, examples: Sequence[Any]) -> np.ndarray:
        """(n, outputs), with class numbers made one-hot."""
        values = np.array(list(examples))
        outputs = len(self.task.labels)
        if values.ndim == 1 and np.isin(values, np.arange(outputs)).all():
            return np.eye(outputs)[values.astype(int)]
        if values.shape[1:] != (outputs,):
            raise UserError(
                f"Each example must be a class from 0 to {outputs - 1}, or a row of {outputs} numbers."
            )
        return values
