"""From logits to decisions and scores. Thresholds come from validation alone."""

from dataclasses import dataclass

import numpy as np

from rashomon.analysis.scoring import score_splits
from rashomon.analysis.thresholds import cross_fitted_decisions, fit_thresholds
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Predictions
from rashomon.training.setup import Setup
from rashomon.training.step import Step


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
    setup, task, splits = step.setup, step.setup.task, step.setup.corpus.splits
    validation, _ = validate(setup, recipe, step.exact_logits(setup.inputs["validation"]))
    predictions, metrics = {"validation": validation}, {}
    thresholds = np.full(len(task.scored_labels), 0.5)
    if recipe.train.thresholds and task.has_thresholds:
        targets = splits["validation"].targets
        assert targets is not None
        thresholds = fit_thresholds(task, targets, validation.probabilities)
        refit = task.score(targets, task.decide(validation.probabilities, thresholds))
        metrics |= {f"validation_refit/{name}": value for name, value in refit.items()}
    if "test" in splits:
        probabilities = task.probabilities(step.exact_logits(setup.inputs["test"]))
        predictions["test"] = Predictions(probabilities, task.decide(probabilities, thresholds))
    metrics |= score_splits(setup.corpus, predictions)
    return Evaluation(thresholds.tolist(), predictions, metrics, task.collapse(validation.decisions))
