"""From logits to decisions and scores. Thresholds come from validation alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rashomon.models.adaptation import fits_new_annotators, with_new_annotators
from rashomon.models.devices import fp32_products
from rashomon.models.inference import predict_logits, text_vectors
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus, Predictions
from rashomon.tasks import Answers, Task
from rashomon.tasks.scoring import score_splits, under
from rashomon.tasks.thresholds import cross_fitted_decisions, fit_thresholds
from rashomon.training.schedule import label_weights
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.step import Step

RATINGS_GIVEN = (0, 5, 10, 20)
"""A model that can fit new annotators is scored after this many ratings from each."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    thresholds: list[float]
    predictions: dict[str, Predictions]
    metrics: dict[str, float]
    collapse: str | None
    """How the model collapsed on validation, if it did."""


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
    if setup.adaptation is not None and fits_new_annotators(step.model):
        with fp32_products(tf32=False):
            metrics |= _scores_after_adapting(step, recipe, rows, thresholds)
    return Evaluation(thresholds.tolist(), predictions, metrics, task.collapse(validation.decisions))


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


def _scores_after_adapting(
    step: Step, recipe: Recipe, rows: np.ndarray, thresholds: np.ndarray
) -> dict[str, float]:
    """`SPLIT_after_N/METRIC`: the held-out scores once each new annotator is fitted to N of their ratings."""
    setup = step.setup
    task = setup.task(recipe)
    given = setup.corpus.adaptation
    assert given is not None and given.targets is not None and setup.adaptation is not None
    given_vectors = text_vectors(step.model, setup.adaptation)[setup.adaptation.sequence]
    rating_numbers = given.rows.groupby("annotator").cumcount().to_numpy()
    weights = label_weights(setup, recipe, rows)
    encoded = {
        name: replace(inputs, vectors=text_vectors(step.model, inputs))
        for name, inputs in setup.inputs.items()
        if name != "train" and setup.corpus.splits[name].targets is not None
    }

    scores: dict[str, float] = {}
    for count in RATINGS_GIVEN:
        model = step.model
        used = rating_numbers < count
        if used.any():
            model = with_new_annotators(
                model, given.rows["annotator"][used], given_vectors[used], given.targets[used], weights
            )
        for name, inputs in encoded.items():
            split = setup.corpus.splits[name]
            annotators = model.config.annotator_indices(split.rows["annotator"])
            logits = predict_logits(model, replace(inputs, annotator=annotators))
            if name == "validation":
                predictions = _validation_predictions(setup, recipe, logits)
            else:
                predictions = _predictions(task, logits, thresholds)
            scores |= under(f"{name}_after_{count}", task.score(Answers.on(split, predictions)))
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
