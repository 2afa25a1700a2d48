"""From logits to decisions and scores. Thresholds come from validation alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rashomon.models.adaptation import fits_new_annotators
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus, Predictions
from rashomon.tasks import Answers, Task
from rashomon.tasks.scoring import score_splits, under
from rashomon.tasks.thresholds import MIN_POSITIVES, cross_fitted_decisions, fit_thresholds
from rashomon.training.adapting import AdaptedLogits, logits_after_adapting
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.step import Step


@dataclass(frozen=True, eq=False)
class Evaluation:
    thresholds: list[float]
    predictions: dict[str, Predictions]
    metrics: dict[str, float]
    collapse: str | None
    """How the model collapsed on validation, if it did."""
    adapted_thresholds: list[float]
    """For annotators who are fitted later, where validation had such people. Otherwise empty."""


def validation_scores(setup: TrainingSetup, recipe: Recipe, logits: np.ndarray) -> dict[str, float]:
    """An epoch's `validation/METRIC`."""
    answers = Answers.on(setup.corpus.splits["validation"], _validation_predictions(setup, recipe, logits))
    return under("validation", setup.task(recipe).score(answers))


def evaluate(step: Step, recipe: Recipe, rows: np.ndarray) -> Evaluation:
    """The predictions and scores of the weights that the step holds, which were trained on `rows`."""
    setup = step.setup
    corpus = setup.corpus
    task = setup.task(recipe)
    validation = _validation_predictions(setup, recipe, step.exact_logits(setup.inputs["validation"]))
    thresholds = np.full(len(task.scored_labels), 0.5)
    if _fits_thresholds(task, recipe):
        targets = corpus.splits["validation"].targets
        assert targets is not None and validation.probabilities is not None
        thresholds = fit_thresholds(task, targets, validation.probabilities)

    predictions = {"validation": validation}
    if "test" in corpus.splits:
        predictions["test"] = _predictions(task, step.exact_logits(setup.inputs["test"]), thresholds)

    metrics = score_splits(task, corpus, predictions)
    if _fits_thresholds(task, recipe):
        metrics |= _scores_at_other_thresholds(task, corpus, predictions, thresholds)

    adapted_thresholds: list[float] = []
    if setup.adaptation is not None and fits_new_annotators(step.model):
        adapted = logits_after_adapting(step, recipe, rows)
        if _fits_thresholds(task, recipe):
            adapted_thresholds = _adapted_thresholds(task, corpus, adapted).tolist()
        for_fitted = np.array(adapted_thresholds or thresholds)
        metrics |= _scores_after_adapting(setup, recipe, adapted, thresholds, for_fitted)
    collapse = task.collapse(validation.decisions)
    return Evaluation(thresholds.tolist(), predictions, metrics, collapse, adapted_thresholds)


def _fits_thresholds(task: Task, recipe: Recipe) -> bool:
    return recipe.train.thresholds and task.has_thresholds


def _predictions(task: Task, logits: np.ndarray, thresholds: np.ndarray) -> Predictions:
    probabilities = task.probabilities(logits)
    return Predictions(probabilities, task.decide(probabilities, thresholds))


def _validation_predictions(setup: TrainingSetup, recipe: Recipe, logits: np.ndarray) -> Predictions:
    """No row is decided by thresholds that it helped to fit, since these scores make choices."""
    task = setup.task(recipe)
    split = setup.corpus.splits["validation"]
    assert split.targets is not None
    probabilities = task.probabilities(logits)
    if not _fits_thresholds(task, recipe):
        return Predictions(probabilities, task.decide(probabilities))
    groups = split.rows["group"].to_numpy()
    return Predictions(probabilities, cross_fitted_decisions(task, split.targets, probabilities, groups))


def _adapted_thresholds(task: Task, corpus: Corpus, adapted: AdaptedLogits) -> np.ndarray:
    """One set for people who were fitted to any number of ratings.

    Their probabilities spread far wider than the crowd's, on which the other thresholds were fitted.
    """
    targets = corpus.splits["validation"].targets
    assert targets is not None
    logits = [by_split["validation"] for count, by_split in adapted.items() if count > 0]
    # Repeating the rows must not make a label with too few positives look as if it had enough.
    has_enough = task.present(targets).sum(axis=0) >= MIN_POSITIVES
    fitted = fit_thresholds(task, np.tile(targets, (len(logits), 1)), task.probabilities(np.vstack(logits)))
    return np.where(has_enough, fitted, 0.5)


def _scores_after_adapting(
    setup: TrainingSetup,
    recipe: Recipe,
    adapted: AdaptedLogits,
    crowd_thresholds: np.ndarray,
    adapted_thresholds: np.ndarray,
) -> dict[str, float]:
    """`SPLIT_after_N/METRIC`: the held-out scores once each new annotator is fitted to N of their ratings."""
    task = setup.task(recipe)
    scores: dict[str, float] = {}
    for count, by_split in adapted.items():
        for name, logits in by_split.items():
            if name == "validation":
                predictions = _validation_predictions(setup, recipe, logits)
            else:
                predictions = _predictions(task, logits, adapted_thresholds if count else crowd_thresholds)
            answers = Answers.on(setup.corpus.splits[name], predictions)
            scores |= under(f"{name}_after_{count}", task.score(answers))
    return scores


def _scores_at_other_thresholds(
    task: Task, corpus: Corpus, predictions: Mapping[str, Predictions], fitted: np.ndarray
) -> dict[str, float]:
    """What the fitted thresholds score on the rows that they were fitted on, and what 0.5 would score."""

    def score(split: str, thresholds: np.ndarray | float) -> dict[str, float]:
        targets = corpus.splits[split].targets
        probabilities = predictions[split].probabilities
        assert probabilities is not None
        if targets is None:
            return {}
        return task.score(Answers(targets, task.decide(probabilities, thresholds)))

    scores = under("validation_refit", score("validation", fitted))
    for split in predictions:
        scores |= under(f"{split}_at_half", score(split, 0.5))
    return scores
