"""From logits to decisions and scores. Thresholds come from validation alone."""

from dataclasses import dataclass

import numpy as np

from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Predictions
from rashomon.tasks.scoring import score_splits
from rashomon.tasks.thresholds import cross_fitted_decisions, fit_thresholds
from rashomon.training.setup import Setup
from rashomon.training.steps.step import Step


@dataclass(frozen=True, eq=False)
class Evaluation:
    thresholds: list[float]
    predictions: dict[str, Predictions]
    metrics: dict[str, float]
    collapse: str | None
    """How the model collapsed on validation, if it did."""


def validate(setup: Setup, recipe: Recipe, logits: np.ndarray) -> tuple[Predictions, dict[str, float]]:
    """No row is decided by thresholds that it helped to fit, since these scores make choices."""
    task, split = setup.task, setup.corpus.splits["validation"]
    assert split.targets is not None
    probabilities = task.probabilities(logits)
    if recipe.train.thresholds and task.has_thresholds:
        decisions = cross_fitted_decisions(task, split.targets, probabilities, split.rows["group"].to_numpy())
    else:
        decisions = task.decide(probabilities)
    return Predictions(probabilities, decisions), task.score(split.targets, decisions)


def evaluate(step: Step, recipe: Recipe) -> Evaluation:
    setup, task, corpus = step.setup, step.setup.task, step.setup.corpus
    validation, _ = validate(setup, recipe, step.exact_logits(setup.inputs["validation"]))
    predictions, thresholds = {"validation": validation}, np.full(len(task.scored_labels), 0.5)
    if fitted := recipe.train.thresholds and task.has_thresholds:
        targets = corpus.splits["validation"].targets
        assert targets is not None
        thresholds = fit_thresholds(task, targets, validation.probabilities)
    if "test" in corpus.splits:
        probabilities = task.probabilities(step.exact_logits(setup.inputs["test"]))
        predictions["test"] = Predictions(probabilities, task.decide(probabilities, thresholds))
    metrics = score_splits(corpus, predictions)
    # What the fitting was worth, and what the served thresholds score on the rows that they were fitted on.
    others = [
        ("validation", "refit", thresholds),
        *((split, "at_half", np.array(0.5)) for split in predictions),
    ]
    for split, name, cuts in others if fitted else ():
        if (targets := corpus.splits[split].targets) is not None:
            scores = task.score(targets, task.decide(predictions[split].probabilities, cuts))
            metrics |= {f"{split}_{name}/{metric}": value for metric, value in scores.items()}
    return Evaluation(thresholds.tolist(), predictions, metrics, task.collapse(validation.decisions))
