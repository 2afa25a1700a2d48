"""One class for each row, where the classes are the steps of a scale, in order."""

import numpy as np

from rashomon.spec.records import TaskKind
from rashomon.tasks.disagreement import mean_over_texts, median_cumulative_shares, observed_shares
from rashomon.tasks.metric import Answers, Metric, weighted_mean
from rashomon.tasks.multi_class import MultiClass
from rashomon.tasks.task import Task

KINDS: tuple[TaskKind, ...] = ("ordinal",)


class Ordinal(MultiClass):
    kind = "ordinal"
    default_metric = "absolute_distance"

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        """Whichever class the headline metric rewards, so that it scores the answers that users get."""
        if self.decision == "median":
            return self.one_hot(median_class(probabilities))
        return super().decide(probabilities)


def median_class(probabilities: np.ndarray) -> np.ndarray:
    """(n,): the class with the least expected distance to the rating."""
    return (probabilities.cumsum(axis=1) >= 0.5).argmax(axis=1)


def absolute_distance_terms(task: Task, answers: Answers) -> np.ndarray:
    """Steps between each rating and the median of its prediction, divided by the number of classes."""
    steps = np.abs(median_class(answers.distributions) - answers.targets.argmax(axis=1))
    return mean_over_texts(steps / len(task.labels), answers.text_numbers)


def wasserstein_terms(task: Task, answers: Answers) -> np.ndarray:
    """The distance between each text's predicted and observed cumulative shares."""
    texts = answers.text_numbers
    predicted = median_cumulative_shares(answers.distributions, texts)
    observed = observed_shares(answers.targets, texts).cumsum(axis=1)
    distances = np.abs(predicted - observed).sum(axis=1)
    return mean_over_texts(distances[texts], texts)


METRICS = (
    Metric(
        "absolute_distance",
        KINDS,
        absolute_distance_terms,
        weighted_mean,
        higher_is_better=False,
        unit="distance",
        best_decision="median",
    ),
    Metric(
        "wasserstein",
        KINDS,
        wasserstein_terms,
        weighted_mean,
        higher_is_better=False,
        unit="distance",
        best_decision="median",
        about_disagreement=True,
    ),
)
